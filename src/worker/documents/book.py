"""The text of an EPUB book."""

from __future__ import annotations

import re

from worker.documents.archive import DocumentArchive, part_beside
from worker.documents.html import PageReader, decode_page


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
    return "\n\n".join(PageReader(archive.left_out).read(source) for source in sources)
