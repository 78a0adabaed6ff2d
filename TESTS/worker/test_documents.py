"""Documents give their text. One that cannot be read says why, and never passes for one without the answer."""

import importlib.util
import os
import shutil
import zipfile
from email.message import EmailMessage
from pathlib import Path

import openpyxl
import pytest

from support.documents import DOCUMENTS, NOTICE, copy_documents
from worker.helpers.describe import describe_file
from worker.text.editing import replace_text
from worker.text.preview import preview_edits
from worker.text.reading import read_text
from worker.text.search import search_files

WORD = '<w:document xmlns:w="w"><w:body>{}</w:body></w:document>'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hide_packages(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)


def word_file(name, xml, **others):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for part, data in {"word/document.xml": xml, **others}.items():
            archive.writestr(part, data)


@pytest.mark.parametrize("suffix", ["docx", "odt", "pptx", "epub", "html"])
def test_each_format_gives_its_prose_tables_and_footnotes(suffix):
    copy_documents(".", name := f"tenancy.{suffix}")
    text = read_text(name, rendered=True)
    lines = text.split("\n")
    assert NOTICE in lines and "Deposit | 1,100" in lines and "rent of £950 is due" in text
    assert "By standing order" in text and "café" in text and not {"<", "{"} & set(text)
    assert suffix == "html" or search_files("landlord") == [(name, lines.index(NOTICE) + 1, NOTICE)]
    assert "read_text gives" in describe_file(name)


@pytest.mark.parametrize("name", ["tracked.docx", "tracked.odt"])
def test_tracked_deletions_are_left_out(name):
    assert read_text(DOCUMENTS / name) == "Pay within thirty days.\n"


@pytest.mark.parametrize("reader", ["pdftotext", "pypdf"])
def test_a_pdf_is_read_by_what_the_user_has_and_a_scan_says_so(reader, monkeypatch):
    if reader == "pypdf":
        pytest.importorskip("pypdf")
        monkeypatch.setenv("PATH", "")
    elif not shutil.which(reader):
        pytest.skip("needs pdftotext")
    assert NOTICE in " ".join(read_text(DOCUMENTS / "tenancy.pdf").split())
    with pytest.raises(ValueError, match="scan.*OCR"):
        read_text(DOCUMENTS / "scan.pdf")
    Path("cut.pdf").write_bytes((DOCUMENTS / "tenancy.pdf").read_bytes()[:300])
    with pytest.raises(ValueError, match="damaged"):
        read_text("cut.pdf")


def test_a_search_that_could_not_read_a_file_does_not_come_back_empty(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    hide_packages(monkeypatch)
    copy_documents(".", "tenancy.pdf", "tracked.docx")
    Path("~$racked.docx").write_text("a lock")
    with pytest.raises(ValueError, match=r"may be in one that could not: tenancy.pdf \(.*pip install pypdf\)\)$"):
        search_files("landlord")
    assert len(search_files("thirty")) == 1 and "tenancy.pdf: not searched" in capsys.readouterr().err
    assert "cannot be read (reading a PDF needs pdftotext" in describe_file("tenancy.pdf")
    assert search_files("landlord", "*.docx") == []


UNREADABLE = {
    "a.docx": (b"plain words", "damaged"),
    "b.docx": (b"\xd0\xcf\x11\xe0" + bytes(100), "password"),
    "c.doc": (b"\xd0\xcf\x11\xe0", "Save it as docx"),
    "d.epub": (b"", "damaged"),
    "e.odt": ((DOCUMENTS / "tenancy.docx").read_bytes(), "damaged"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_document_says_why(name):
    Path(name).write_bytes(UNREADABLE[name][0])
    with pytest.raises(ValueError, match=f"{name} could not be read: .*{UNREADABLE[name][1]}"):
        read_text(name)


def test_bombs_and_pictures_alone_are_refused():
    word_file("big.docx", b" " * 100_000_001)
    word_file("laughs.docx", '<!DOCTYPE d [<!ENTITY a "aaaa">]>' + WORD.format("<w:t>&a;</w:t>"))
    word_file("photo.docx", WORD.format("<w:p/>"), **{"word/media/image1.png": "x"})
    for name, reason in {"big": "over 100 MB", "laughs": "entities", "photo": "pictures but no text"}.items():
        with pytest.raises(ValueError, match=reason):
            read_text(f"{name}.docx")


def test_a_page_gives_what_is_seen_and_its_source_on_request():
    source = """<meta charset="iso-8859-1"><style>p {}</style><script>if (a<b) hush("</p>")</script>
        <h2>Caf\xe9 &amp; bar</h2><p>Open <b>9</b>\n to <del>4</del>5<br>daily<div hidden><div>no</div>no</div>
        <pre>a\n  b</pre><table><tr><td><p>Tea</p><td>2<sup>1</sup></table><a href="x.html">more</a>"""
    Path("a.html").write_bytes(source.encode("latin-1"))
    assert read_text("a.html", rendered=True) == "## Café & bar\n\nOpen 9 to 5\ndaily\n\na\n  b\n\nTea | 2^1\n\nmore\n"
    assert read_text("a.html") == source
    assert [search_files(words)[0].line for words in ("hush", "Café & bar", "Open 9", "href=")] == [1, 2, 2, 5]


def test_mail_and_workbooks_give_their_text():
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Réservation", "desk@example.org"
    mail.set_content("<p>Check-in at 15 h, près du port</p>", "html", "iso-8859-1", "base64")
    mail.add_attachment(b"x", "application", "pdf", filename="map.pdf")
    Path("a.eml").write_bytes(mail.as_bytes())
    headers = "From: desk@example.org\nSubject: Réservation\nAttached, and not read here: map.pdf"
    assert read_text("a.eml") == f"{headers}\n\nCheck-in at 15 h, près du port\n"
    book = openpyxl.Workbook()
    book.create_sheet("Fees").append(["Parking", 12.5])
    book.save("a.xlsx")
    assert search_files("Parking") == [("a.xlsx", 4, "Parking | 12.5")]


def test_a_document_is_not_edited_as_text():
    copy_documents(".", "tenancy.docx")
    with pytest.raises(ValueError, match="would destroy"):
        replace_text("tenancy.docx", "PK", "x")


def test_an_edit_is_previewed_only_when_that_is_all_the_code_does():
    Path("m.py").write_text(source := "def f():\n    return 1\n")
    code = "path = 'm.py'\nreplace_function(path, 'def f():\\n    return 2')\nappend_line('./m.py', 'f()')"
    assert preview_edits(code)["diff"].endswith(" def f():\n-    return 1\n+    return 2\n+f()")
    for other in (f"{code}\nos.remove('x')", "replace_text('m.py', 'absent', '')", "append_line('new', 'x')", "("):
        assert preview_edits(other) == {}
    assert os.listdir() == ["m.py"] and Path("m.py").read_text() == source
