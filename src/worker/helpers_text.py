"""Reading and searching text files, in whatever encoding they were saved."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

TEXT_MARKS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
UNSEARCHED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
MOST_SEARCH_HITS = 100_000


def helper_note(path: str, notes: list[str]) -> None:
    """Say in one line what a helper skipped or assumed."""
    if notes:
        print(f"Note on {os.path.basename(path)}: {'; '.join(notes)}.", file=sys.stderr)


def helper_path(source: Any) -> str:
    """The path of a string, a Path or an open file."""
    if not isinstance(source, (str, bytes, os.PathLike)):
        source = getattr(source, "name", source)
    if not isinstance(source, (str, bytes, os.PathLike)):
        raise TypeError(f"the first argument must be a file name such as 'data.csv', not a {type(source).__name__}")
    return os.path.expanduser(os.fsdecode(source))


def guess_encoding(data: bytes) -> str:
    """A codec for bytes that may end in mid-character. It leaves a byte order mark in the text."""
    for codec in TEXT_MARKS:
        if data.startswith("\ufeff".encode(codec)):
            return codec
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > len(data[:4096]) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    if data.isascii():
        return "utf-8"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data, len(data) < 4096)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "utf-8" if invalid <= valid else guess_code_page(data[:200_000])


def guess_code_page(data: bytes) -> str:
    """Western text has an accent here and there; other scripts come in runs of high bytes."""
    runs = re.findall(b"[\x80-\xff]+", data)
    high = b"".join(runs)
    if sum(len(run) for run in runs if len(run) > 3) > len(high) / 2:
        if sum(byte >= 0xE0 for byte in high) > len(high) * 0.6:
            return "cp1251"
        if re.search("[\u3041-\u30ff]{2}", data.decode("cp932", "ignore")):
            return "cp932"
        if "\ufffd" not in data.decode("gb18030", "replace")[:-1]:
            return "gb18030"
    # Inside a word, these are punctuation or nothing in cp1252, and the common accents of the Mac and of DOS.
    for codec, letters in (("cp850", b"\x81\x82\x84\x94"), ("mac-roman", b"\x87\x88\x8d\x8e\x8f\x9f")):
        if re.search(b"[a-z][" + letters + b"]|[A-Z][" + letters + b"][a-z]", data) and max(high) < 0xE2:
            return codec
    return "cp1252"


def plain_text(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def looks_binary(data: bytes) -> bool:
    """A stray NUL, as some exports leave, does not make text binary."""
    text = data[:4096].decode(guess_encoding(data[:4096]), "replace") if b"\0" in data[:4096] else ""
    return "\0" in text and len(re.findall("[\0-\x08\x0e-\x19]", text)) > max(len(text) / 20, 1)


def read_text(path: Any, *_: Any, **__: Any) -> str:
    """read_text(path): the text of a file, in any encoding."""
    data = read_unzipped(helper_path(path))
    return plain_text(data, guess_encoding(data))


def read_unzipped(path: str, most: int = -1) -> bytes:
    with open(path, "rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            return file.read(most)
        import gzip

        return gzip.GzipFile(fileobj=file).read(most)


class SearchHit(NamedTuple):
    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


def search_files(pattern: Any, glob: Any = "*", ignore_case: bool = False, **options: Any) -> list[SearchHit]:
    """search_files(pattern, glob="*"): (path, line, text) for each line that holds the text or regular expression."""
    where = helper_path(options.get("path") or options.get("folder") or options.get("directory") or ".")
    glob = helper_path(glob)
    if isinstance(pattern, str) and os.path.isdir(pattern) and glob != "*" and not os.path.exists(glob):
        where, pattern, glob = pattern, glob, "*"  # called as search_files(folder, pattern)
    if os.path.isdir(glob):
        where, glob = glob, "*"
    if isinstance(pattern, str) and glob == "*" and re.fullmatch(r"(\*\*/)?\*\.\w+", pattern):
        return [SearchHit(path, 0, "") for path in files_matching(where, pattern)]  # a search for names
    paths = [glob] if os.path.isfile(glob) else list(files_matching(where, glob))
    if not paths:
        raise FileNotFoundError(f"no file matches {glob!r} in {where!r}")
    for expression in search_readings(pattern, re.IGNORECASE if ignore_case else 0):
        hits = lines_matching(expression, paths)
        if hits:
            return hits
    return []


def search_readings(pattern: Any, flags: int) -> Iterator[re.Pattern[str]]:
    """The pattern as plain text, and then as a regular expression."""
    if isinstance(pattern, re.Pattern):
        yield pattern
        return
    yield re.compile(re.escape(str(pattern)), flags)
    if re.search(r"[\\^$.|?*+(\[{]", str(pattern)):
        try:
            yield re.compile(pattern, flags)
        except (re.error, TypeError):
            return


def files_matching(root: str, glob: str) -> Iterator[str]:
    import fnmatch

    glob = re.sub(r"^\./|\*\*/", "", glob.replace(os.sep, "/"))
    glob = "*" + glob if re.fullmatch(r"\.\w+", glob) else glob
    if os.path.isabs(glob):
        root = os.path.dirname(re.split(r"[*?\[]", glob)[0])
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in UNSEARCHED_FOLDERS)
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name)).replace(os.sep, "/")
            if any(fnmatch.fnmatch(text.lower(), glob.lower()) for text in (name, path)) and os.path.isfile(path):
                yield path


def list_files(folder: Any = ".", *patterns: str) -> list[Any]:
    """list_files(folder, *patterns): its files as sorted Paths, hidden ones aside; "**/*.txt" enters subfolders."""
    import fnmatch
    import pathlib

    root, patterns = helper_path(folder), patterns or ("*",)
    names = sorted(os.listdir(root))  # raises for a folder that is not there
    deep = any("**" in pattern for pattern in patterns)
    paths = map(pathlib.Path, files_matching(root, "*") if deep else (os.path.join(root, name) for name in names))
    wanted = [pattern.rpartition("/")[2].lower() for pattern in patterns]
    return [
        path
        for path in sorted(paths)
        if any(fnmatch.fnmatch(path.name.lower(), one) and (path.name[0] != "." or one[:1] == ".") for one in wanted)
        and path.is_file()
    ]


def lines_matching(expression: re.Pattern[str], paths: list[str]) -> list[SearchHit]:
    hits = []
    for path in paths:
        try:
            with open(path, "rb") as raw:
                head = raw.read(1 << 16)
            if looks_binary(head):
                continue
            with open(path, encoding=guess_encoding(head), errors="replace") as file:
                for number, line in enumerate(file, 1):
                    text = line.lstrip("\ufeff").rstrip("\n")
                    if expression.search(text):
                        hits.append(SearchHit(path, number, text))
                    if len(hits) > MOST_SEARCH_HITS:
                        raise ValueError(f"more than {MOST_SEARCH_HITS:,} lines match; loop over the file instead")
        except OSError as error:
            helper_note(path, [f"not searched ({error.strerror})"])
    return hits
