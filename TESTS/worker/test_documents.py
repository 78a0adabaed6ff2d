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

WORD = '<w:document xmlns:w="w" xmlns:m="m" xmlns:r="r"><w:body>{}</w:body></w:document>'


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
    assert read_text(DOCUMENTS / name) == "Pay within thirty days.\n\n[Left out: 1 tracked deletion]\n"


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
        <i hidden="hidden">no</i>
        <pre>a\n  b</pre><table><tr><td><p>Tea</p><td>2<sup>1</sup></table><a href="x.html">more</a>"""
    Path("a.html").write_bytes(source.encode("latin-1"))
    assert read_text("a.html", rendered=True) == (
        "## Café & bar\n\nOpen 9 to [struck out: 4] 5\ndaily\n\na\n  b\n\nTea | 2^1\n\nmore\n\n"
        "[Left out: 2 hidden passages]\n"
    )
    assert read_text("a.html") == source
    assert [search_files(words)[0].line for words in ("hush", "Café & bar", "Open 9", "href=")] == [1, 2, 2, 6]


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


def filled_lines(path):
    return [line for line in read_text(path, rendered=True).split("\n") if line]


@pytest.mark.parametrize("name", ["lease.docx", "lease.odt"])
def test_what_a_page_shows_by_position_is_spelled_out(name):
    assert filled_lines(DOCUMENTS / name) == [
        *("1. Rent", "1.1 It is 500^1 from the 1st.", "2. Fees", "2.1 Parking is [struck out: 80] 70."),
        *("(a) Cars", "(b) Vans", "Share 10^3+1/2", "☒ Pets ☐ Smoking"),
        *("Item | Item | Cost", "Keys | Door | 15", "Keys | Gate | (merged)"),
        *("Reference L-17", "[Left out: 1 hidden passage, 1 comment]"),
    ]


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def linked(*kinds):
    links = (f'<Relationship Id="{kind}" Type="x/{kind}" Target="{kind}.xml"/>' for kind in kinds)
    return {"word/_rels/document.xml.rels": f"<Relationships>{''.join(links)}</Relationships>"}


UP = '<w:vertAlign w:val="superscript"/>'
FIELD = "<w:r><w:fldChar><w:ffData>{}</w:ffData></w:fldChar></w:r>"
CONTROL = "<w:sdt><w:sdtPr>{}</w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"
HALF = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (run("is ") + run("not ", '<w:vanish w:val="0"/>') + run("due", '<w:strike w:val="false"/>'), "is not due"),
        (run("10") + run("1", UP) + run("2", UP) + run("5"), "10^12 5"),
        (run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'), "CO2"),
        (run("8", '<w:rStyle w:val="Older"/>') + run("0", "<w:dstrike/>") + run(" 70"), "[struck out: 80] 70"),
        (f"<m:oMath><m:r><m:t>3</m:t></m:r>{HALF}</m:oMath>" + run("kg"), "3 1/2 kg"),
        (f"<m:oMath><m:rad><m:deg/><m:e>{HALF}</m:e></m:rad></m:oMath>", "√(1/2)"),
        (FIELD.format('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>') + run("No"), "☐ No"),
        (
            FIELD.format('<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B"/></w:ddList>'),
            "B",
        ),
        (CONTROL.format('<w:checkbox><w:checked w:val="1"/></w:checkbox>', run("x")), "☒"),
        (CONTROL.format("<w:showingPlcHdr/>", run("Your name")), "[not filled in: Your name]"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run("£", '<w:rFonts w:ascii="Symbol"/>'), "☒≤"),
        (run("500") + f'<w:r><w:rPr>{UP}</w:rPr><w:footnoteReference w:id="2"/></w:r>', "500 [Net]"),
    ],
)
def test_the_runs_of_a_word_paragraph(xml, text):
    styles = '<w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
    styles += '<w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>'
    parts = {
        "word/styles.xml": f'<w:styles xmlns:w="w">{styles}</w:styles>',
        "word/footnotes.xml": f'<w:footnotes xmlns:w="w"><w:footnote w:id="2">{run("Net")}</w:footnote></w:footnotes>',
    }
    word_file("a.docx", WORD.format(f"<w:p>{xml}</w:p>"), **parts, **linked("styles", "footnotes"))
    assert read_text("a.docx") == text + "\n"


def test_clauses_are_numbered_by_their_styles_and_lists_may_start_anew():
    def paragraph(properties):
        return f"<w:p><w:pPr>{properties}</w:pPr>{run('x')}</w:p>"

    listed = '<w:numPr><w:numId w:val="{}"/></w:numPr>'.format
    styles = "".join(f'<w:style w:styleId="{key}"><w:pPr>{listed(1)}</w:pPr></w:style>' for key in ("Part", "Clause"))
    numbering = """<w:numbering xmlns:w="w"><w:abstractNum w:abstractNumId="0">
        <w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="Part %1"/></w:lvl>
        <w:lvl w:ilvl="1"><w:start w:val="1"/><w:pStyle w:val="Clause"/><w:isLgl/><w:lvlText w:val="%1.%2"/></w:lvl>
        </w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num></w:numbering>"""
    part, clause = '<w:pStyle w:val="Part"/>', '<w:pStyle w:val="Clause"/>'
    body = "".join(map(paragraph, [part, clause, clause + listed(0), clause, part, clause, listed(2), listed(2)]))
    parts = {"word/styles.xml": f'<w:styles xmlns:w="w">{styles}</w:styles>', "word/numbering.xml": numbering}
    word_file("a.docx", WORD.format(body), **parts, **linked("styles", "numbering"))
    assert filled_lines("a.docx") == ["Part IV x", "4.1 x", "x", "4.2 x", "Part V x", "5.1 x", "Part I x", "Part II x"]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("<style>p, .was {text-decoration: line-through}</style><b class='a was'>80</b>70", ["[struck out: 80] 70"]),
        ("500<span style='vertical-align:super'>1</span>, <sup>1</sup>&frasl;<sub>2</sub>", ["500^1, ^1⁄2"]),
        ("500<a epub:type=noteref>1</a>, 7<a role=doc-noteref><sup>2</sup></a>", ["500^1, 7^2"]),
        ("<math><msup><mn>10</mn><mn>3</mn></msup><annotation>x</annotation></math>", ["10^3"]),
        ("<ol start=3 type=a><li><p>x<ul><li>y</ul><li>z</ol>", ["c. x", "- y", "d. z"]),
        ("<input type=checkbox checked>Tea<input type=radio>Milk <input value=2>", ["☒ Tea ☐ Milk 2"]),
        ("<select><option>A<option selected>B</select><img src=a>", ["B", "[Left out: 1 menu choice, 1 picture]"]),
        ("<table><caption>T<tr><td><th>A<th>B<tr><th>x<td><td>1|2</table>", ["T", "| A | B", "x | | 1\\|2"]),
        (
            "<table><tr><th colspan=3>T<tr><td rowspan=2>N<td colspan=2>5<tr><td>1<td><img alt=yes></table>",
            ["T", "N | 5 | (merged)", "N | 1 | [picture: yes]"],
        ),
        ("<table><td><p>Hi<table><td>a<td>1<tr><td>b<td>2</table><td>Bye</table>", ["Hi", "a | 1", "b | 2", "Bye"]),
        ("<font>x " * 2000, [" ".join("x" * 2000)]),
    ],
    ids=range(11),
)
def test_what_a_browser_shows(source, lines):
    Path("a.html").write_text(source, "utf-8")
    assert filled_lines("a.html") == lines


def test_all_the_text_of_a_mail_and_of_what_it_forwards():
    mail, older = EmailMessage(), EmailMessage()
    older["Subject"] = "Offer"
    older.set_content("See HTML")
    older.add_alternative("<p>The price is now 70 a month", "html")
    mail.set_content("Before")
    mail.add_attachment(b"x", "image", "png", disposition="inline")
    mail.add_attachment("After", disposition="inline")
    mail.add_attachment(older)
    Path("a.eml").write_bytes(mail.as_bytes())
    assert filled_lines("a.eml") == [
        *("Attached, and not read here: a part of type image/png", "Before", "After"),
        *("[Forwarded mail]", "Subject: Offer", "The price is now 70 a month", "[End of the forwarded mail]"),
    ]


def test_slides_give_their_charts_tables_diagrams_and_notes():
    chart = ["[Chart] Margin", "| North | South", "Q1 | 7.5% | 10%", "Q2 |  | 25%"]
    table = ["Item | Item | Cost", "Keys | Door | 15"]
    assert filled_lines(DOCUMENTS / "costs.pptx") == ["# Slide 1", "Costs", *chart, *table, "Notes: Speak slowly"]
    points = "".join(f'<pt modelId="{name}"><t><p><r><t>{name}</t></r></p></t></pt>' for name in ("Sales", "Chief"))
    links = '<cxn srcId="0" destId="Chief"/><cxn srcId="Chief" destId="Sales"/>'
    data = f'<dataModel><ptLst>{points}<pt modelId="0" type="doc"/></ptLst><cxnLst>{links}</cxnLst></dataModel>'
    body = '<w:p><w:r><w:drawing><relIds r:dm="data"/><chart r:id="gone"/></w:drawing></w:r></w:p>'
    word_file("a.docx", WORD.format(body), **{"word/data.xml": data}, **linked("data"))
    assert filled_lines("a.docx") == ["[Diagram]", "- Chief", "  - Sales", "[Left out: 1 chart]"]


def test_sheets_keep_their_names_repeated_rows_and_percentages():
    cells = "<table-cell><p>Tea</p></table-cell><table-cell number-columns-repeated='120'/>"
    cells += "<table-cell><p>2</p></table-cell>"
    filler = "<table-row number-rows-repeated='1048000'><table-cell number-columns-repeated='16384'/></table-row>"
    table = "<table name='May'><table-row number-rows-repeated='{}'>{}</table-row>{}</table>"
    sheet = f"<d><body><spreadsheet>{table}</spreadsheet></body></d>"
    word_file("a.ods", "", **{"content.xml": sheet.format(2, cells, filler)})
    assert filled_lines("a.ods") == ["# May", *[" | ".join(["Tea", *[""] * 120, "2"])] * 2]
    word_file("bomb.ods", "", **{"content.xml": sheet.format(10**8, cells, "")})
    with pytest.raises(ValueError, match="over 5,000,000 cells"):
        read_text("bomb.ods")
    book = openpyxl.Workbook()
    book.active.append([0.075, "=A1*2", "=WEBSERVICE(1)"])
    book.active["A1"].number_format = "0.00%"
    book.active["A1"].comment = openpyxl.comments.Comment("Too low", "Ann")
    book.save("a.xlsx")
    _, row, left_out = filled_lines("a.xlsx")
    assert row.startswith("7.50% | 0.15 | [no value: ") and left_out == "[Left out: 1 comment]"
