"""The text of a document. One that cannot be read raises, and never passes for one that says nothing."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from agentic.base.formats import FOREIGN_DOCUMENTS, PAGE_DOCUMENTS
from worker.documents.archive import DocumentArchive
from worker.documents.book import book_text
from worker.documents.html import decode_page, html_text
from worker.documents.mail import mail_text
from worker.documents.markup import SpanningCell, finished_text, table_text
from worker.documents.office import slides_text
from worker.documents.opendocument import open_document_text
from worker.documents.word import word_text
from worker.tables.cells.values import cell_text
from worker.tables.workbooks.reading import WORKBOOK_SUFFIXES, ExcelWorkbook, UnknownCell

LARGEST_DOCUMENT_BYTES = 200_000_000
PDF_SECONDS = 45
ARCHIVE_READERS = {
    **dict.fromkeys((".docx", ".docm"), word_text),
    **dict.fromkeys((".odt", ".odp", ".ods"), open_document_text),
    ".pptx": slides_text,
    ".epub": book_text,
}
SCANNED = "it holds pictures but no text, as a scan does. An OCR program, such as ocrmypdf, can add the text"
NO_PDF_READER = (
    "reading a PDF needs pdftotext (apt install poppler-utils, or brew install poppler) or pypdf (pip install pypdf)"
)
BLANK_PAGE = "[This page has no text. It may be a scan.]"
OUTSIDE_TEXTS: set[str] = set()  # the documents and pages that were read, whose words are not the user's


class UnreadableDocument(ValueError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path} could not be read: {reason}")
        self.reason = reason


def document_text(path: str, name: str = "") -> str:
    """`name` is what the user knows it by. A PDF's pages are parted by form feeds."""
    size = os.path.getsize(path)
    try:
        if size > LARGEST_DOCUMENT_BYTES:
            raise OverflowError(f"it is over {LARGEST_DOCUMENT_BYTES // 10**6} MB")
        text = text_by_format(path, os.path.splitext(path)[1].lower())
    except UnreadableDocument as error:
        raise UnreadableDocument(name or path, error.reason) from None
    except (OverflowError, PermissionError) as error:
        if getattr(error, "errno", None):  # the system's own refusal
            raise
        raise UnreadableDocument(name or path, str(error)) from None
    except Exception as error:  # damaged files fail in as many ways as there are parsers
        reason = f"it is damaged, or not what its name says ({str(error)[:80]}). Save it again"
        raise UnreadableDocument(name or path, reason) from None
    OUTSIDE_TEXTS.add(path)
    text = finished_text(text, {})
    return f"{text}\n" if text else ""


def text_by_format(path: str, suffix: str) -> str:
    if suffix in FOREIGN_DOCUMENTS:
        raise UnreadableDocument(path, f"{suffix} is not a format that can be read. Save it as docx, xlsx or PDF")
    if suffix == ".pdf":
        return pdf_text(path)
    with open(path, "rb") as file:
        if suffix in PAGE_DOCUMENTS:
            return html_text(decode_page(file.read()))
        if suffix == ".eml":
            return mail_text(file.read())
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise UnreadableDocument(path, "it has a password, or is in Office's old format. Save a plain copy")
        archive = DocumentArchive(file)
        text = workbook_text(path, archive) if suffix in WORKBOOK_SUFFIXES else ARCHIVE_READERS[suffix](archive)
    if not text.strip() and archive.has_pictures():
        raise UnreadableDocument(path, SCANNED)
    return finished_text(text, archive.left_out)


def workbook_text(path: str, archive: DocumentArchive) -> str:
    def shown(cell: Any) -> SpanningCell:
        return SpanningCell(f"[no value: {cell.reason}]" if isinstance(cell, UnknownCell) else cell_text(cell))

    texts = []
    with contextlib.closing((book := ExcelWorkbook(path)).archive):
        for sheet in book.sheets:
            rows = [list(map(shown, row)) for row in book.rows(sheet, set())]
            texts.append(f"# {sheet}{' (hidden)' if sheet in book.hidden else ''}\n{table_text(rows)}")
    for name in sorted(archive.names):
        if re.fullmatch(r"(?i)xl/(comments/)?comments?\d*\.xml", name):
            archive.left_out["comment"] += len(archive.tree(name).findall("{*}commentList/*"))
        elif re.fullmatch(r"(?i)xl/drawings/[^/]+\.xml", name):
            drawing = archive.tree(name)
            for tag, kind in (("chart", "chart"), ("pic", "picture"), ("txBody", "text box")):
                archive.left_out[kind] += len(drawing.findall(".//{*}" + tag))
    return "\n".join(texts)


def pdf_text(path: str) -> str:
    import importlib.util
    import shutil

    if program := shutil.which("pdftotext"):
        pages = pages_by_poppler(program, path)
    elif importlib.util.find_spec("pypdf"):
        pages = pages_by_pypdf(path)
    else:
        raise UnreadableDocument(path, NO_PDF_READER)
    blank = [number for number, page in enumerate(pages, 1) if re.fullmatch(r"\d{0,4}", page.strip())]  # or its number
    if len(blank) == len(pages):
        raise UnreadableDocument(path, SCANNED)
    for number in blank:
        pages[number - 1] = BLANK_PAGE
    return "\n\f".join(re.sub(r"(?m)^ +| +(?=  [^ ])", "", re.sub(" {3,}", "  ", page)) for page in pages)


def pages_by_poppler(program: str, path: str) -> list[str]:
    import subprocess

    command = [program, "-layout", "-enc", "UTF-8", "-eol", "unix", os.path.abspath(path), "-"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=PDF_SECONDS, encoding="utf-8", errors="replace")
    except subprocess.TimeoutExpired:
        raise OverflowError(f"pdftotext did not finish it in {PDF_SECONDS} s") from None
    if "Incorrect password" in done.stderr:
        raise PermissionError("it has a password")
    if done.returncode:
        raise ValueError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout.split("\f")[:-1]


def pages_by_pypdf(path: str) -> list[str]:
    import importlib
    import logging

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its complaints would pass for the code's output
    reader = importlib.import_module("pypdf").PdfReader(path)
    if reader.is_encrypted and not reader.decrypt(""):
        raise PermissionError("it has a password")
    return [page.extract_text() for page in reader.pages]


def document_reply(path: str, most: int) -> dict[str, Any]:
    """For the program: the text, or why there is none."""
    try:
        text = document_text(path)
    except UnreadableDocument as error:
        return {"problem": error.reason}
    except OSError as error:
        return {"problem": str(error.strerror)}
    blank, pages = text.count(BLANK_PAGE), text.count("\f") + 1
    problem = f"{blank} of its {pages} pages have no text, and may be scans" if blank >= pages / 4 else ""
    return {"text": text[:most], "problem": problem}
