"""The text of the documents that are zip archives of XML: Word, PowerPoint, OpenDocument and EPUB."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from worker.documents.html import decode_page, html_text

MOST_UNPACKED_BYTES = 100_000_000
MOST_REPEATED_CELLS = 100
# What a reader does not see: tracked deletions, field codes, a drawing's second copy, and the margin's comments.
UNSEEN_ELEMENTS = ("del", "moveFrom", "instrText", "Fallback", "pPr", "tracked-changes", "annotation", "note-citation")
SPACING_ELEMENTS = {"tab": "\t", "br": "\n", "cr": "\n", "line-break": "\n", "s": " ", "noBreakHyphen": "-"}


class DocumentArchive:
    """An open archive that is known not to unpack into more text than we can hold."""

    def __init__(self, source: Any) -> None:
        import zipfile

        self.zip = zipfile.ZipFile(source)
        texts = [part for part in self.zip.infolist() if re.search(r"(?i)\.(xml|rels|x?html?|opf)$", part.filename)]
        self.names, self.left = set(self.zip.namelist()), MOST_UNPACKED_BYTES
        if sum(part.file_size for part in texts) > MOST_UNPACKED_BYTES:
            self.zip.close()
            raise self.too_large()

    @staticmethod
    def too_large() -> OverflowError:
        return OverflowError(f"it unpacks to over {MOST_UNPACKED_BYTES // 10**6} MB of text")

    def read(self, name: str) -> bytes:
        self.left -= self.zip.getinfo(name).file_size  # a part may be referred to many times
        if self.left < 0:
            raise self.too_large()
        with self.zip.open(name) as part:
            data: bytes = part.read(self.zip.getinfo(name).file_size)
        return data

    def tree(self, name: str) -> Any:
        import xml.etree.ElementTree

        data = self.read(name)
        if b"<!ENTITY" in data.replace(b"\0", b""):
            raise OverflowError("it defines XML entities, which can unpack without end")
        return xml.etree.ElementTree.fromstring(data)

    def links(self, part: str) -> dict[str, str]:
        """The parts that one refers to, by id."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        items = self.tree(listing) if listing in self.names else ()
        return {item.get("Id"): part_beside(part, item.get("Target", "")) for item in items}

    def has_pictures(self) -> bool:
        return any(re.search(r"(?i)(media|pictures|images)/.", name) for name in self.names)


def part_beside(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), target)).lstrip("/")


def local_tag(element: Any) -> str:
    return str(element.tag.rpartition("}")[2])


def local_attribute(element: Any, name: str) -> str:
    values = [] if element is None else [value for key, value in element.items() if key.endswith("}" + name)]
    return str(values[0]) if values else ""


def heading_level(paragraph: Any) -> int:
    style = local_attribute(paragraph.find("{*}pPr/{*}pStyle"), "val")
    level = local_attribute(paragraph, "outline-level") if local_tag(paragraph) == "h" else ""
    found = re.fullmatch(r"(?i)(?:heading)?([1-6])", level or (style if not style.isdigit() else ""))
    return int(found[1]) if found else 0


def element_text(element: Any, mixed: bool) -> str:
    """OpenDocument is `mixed`: its text stands between elements, where Microsoft's is inside <t>."""
    tag = local_tag(element)
    if tag in UNSEEN_ELEMENTS or (tag == "r" and element.find("{*}rPr/{*}vanish") is not None):
        return ""
    if tag in SPACING_ELEMENTS:
        return SPACING_ELEMENTS[tag]
    if tag in ("tr", "table-row"):
        row = " | ".join(row_cells(element, mixed)).rstrip(" |")
        return f"{row}\n" if row else ""
    parts = [element.text or ""] if tag == "t" or (mixed and tag != "binary-data") else []
    inline = mixed and tag in ("p", "h", "span", "a")
    parts = parts if inline or not mixed or not len(element) else []  # else it is the file's own indentation
    for child in element:
        parts += [element_text(child, mixed), (child.tail or "") if inline else ""]
    return framed_text(element, re.sub(r"\n +", " ", "".join(parts)) if inline else "".join(parts))


def framed_text(element: Any, text: str) -> str:
    tag = local_tag(element)
    if tag == "note":
        return f" [{' '.join(text.split())}]"
    if tag in ("p", "h") and text.strip():
        return f"{'#' * heading_level(element)} {text}".lstrip() + "\n\n"
    return f"{text}\n" if tag in ("tbl", "table") else text


def row_cells(row: Any, mixed: bool) -> Iterator[str]:
    for cell in row:
        if local_tag(cell) in ("tc", "table-cell", "covered-table-cell", "sdt"):
            repeats = min(int(local_attribute(cell, "number-columns-repeated") or 1), MOST_REPEATED_CELLS)
            yield from [" ".join(element_text(cell, mixed).split())] * repeats


def word_text(archive: DocumentArchive) -> str:
    main = next((part for part in archive.links("").values() if part.startswith("word/")), "word/document.xml")
    others = sorted(name for name in archive.names if re.fullmatch(r"word/(\w+notes|header\d*|footer\d*)\.xml", name))
    return "".join(dict.fromkeys(element_text(archive.tree(part), False) for part in [main, *others]))


def slides_text(archive: DocumentArchive) -> str:
    """In the order of the show, each with its speaker's notes."""
    links, texts = archive.links("ppt/presentation.xml"), []
    for number, item in enumerate(archive.tree("ppt/presentation.xml").iterfind("{*}sldIdLst/{*}sldId"), 1):
        slide = links[local_attribute(item, "id")]
        parts = [slide, *(part for part in archive.links(slide).values() if "notesSlides/" in part)]
        text = "".join(element_text(archive.tree(part), False) for part in parts)
        texts.append(f"# Slide {number}\n\n{text}" if text.strip() else "")
    return "".join(texts)


def open_document_text(archive: DocumentArchive) -> str:
    if "META-INF/manifest.xml" in archive.names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise PermissionError("it has a password")
    return element_text(archive.tree("content.xml").find("{*}body"), True)


def book_text(archive: DocumentArchive) -> str:
    from urllib.parse import unquote

    package = archive.tree("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    tree = archive.tree(package)
    files = {item.get("id"): unquote(item.get("href")) for item in tree.iterfind("{*}manifest/{*}item")}
    chapters = [part_beside(package, files[item.get("idref")]) for item in tree.iterfind("{*}spine/{*}itemref")]
    locks = archive.read("META-INF/encryption.xml") if "META-INF/encryption.xml" in archive.names else b""
    if any(chapter.encode() in locks for chapter in chapters):
        raise PermissionError("it is copy-protected")
    sources = (re.sub(r"(?s)<head\b.{0,5000}?</head>", "", decode_page(archive.read(part))) for part in chapters)
    return "\n\n".join(map(html_text, sources))
