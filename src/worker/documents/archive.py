"""Opening the documents that are zip archives of XML: Word, PowerPoint, OpenDocument and EPUB."""

from __future__ import annotations

import collections
import posixpath
import re
from typing import Any

MAX_UNPACKED_BYTES = 100_000_000


class DocumentArchive:
    """An open archive that is known not to unpack into more text than we can hold."""

    def __init__(self, source: Any) -> None:
        import zipfile

        self.zip = zipfile.ZipFile(source)
        texts = [part for part in self.zip.infolist() if re.search(r"(?i)\.(xml|rels|x?html?|opf)$", part.filename)]
        self.left_out: collections.Counter[str] = collections.Counter()  # by kind, what its reader passed over
        self.names, self.left = set(self.zip.namelist()), MAX_UNPACKED_BYTES
        if sum(part.file_size for part in texts) > MAX_UNPACKED_BYTES:
            self.zip.close()
            raise self.too_large()

    @staticmethod
    def too_large() -> OverflowError:
        return OverflowError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB of text")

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

    def links(self, part: str, kind: str = "") -> dict[str, str]:
        """The parts that one refers to, by id. `kind` is how the type of the relationship ends."""
        listing = relationships_part(part)
        items = self.tree(listing) if listing in self.names else ()
        targets = {item.get("Id"): item.get("Target", "") for item in items if item.get("Type", "").endswith(kind)}
        parts = {key: part_beside(part, target) for key, target in targets.items()}
        return {key: name for key, name in parts.items() if name in self.names}

    def has_pictures(self) -> bool:
        return any(re.search(r"(?i)(media|pictures|images)/.", name) for name in self.names)


def relationships_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")


def part_beside(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), target)).lstrip("/")


def local_tag(element: Any) -> str:
    return str(element.tag.rpartition("}")[2])


def local_attribute(element: Any, name: str) -> str:
    """In any namespace, or else in none. The element may be None."""
    if element is None:
        return ""
    return str(next((value for key, value in element.items() if key.endswith("}" + name)), element.get(name, "")))


def child_value(element: Any, *tags: str) -> str:
    """The `val` of the element at the end of these tags, which is how Office gives most properties."""
    if element is None:
        return ""
    return local_attribute(element.find("/".join("{*}" + tag for tag in tags)), "val")


def whole_number(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text) else default
