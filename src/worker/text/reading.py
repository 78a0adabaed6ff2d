"""Reading and searching text files, in whatever encoding they were saved."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentic.base.encoding import guess_encoding
from agentic.base.formats import PAGE_DOCUMENTS, is_document
from agentic.base.visibility import CLUTTER_FOLDERS
from worker.documents.formats import UnreadableDocument, document_text
from worker.run.withholding import shown_paths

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


def chosen_encoding(data: bytes, given: Any) -> tuple[str, list[str]]:
    """The codec, and a note if it was assumed. Valid Unicode outweighs a `given` one, which models pass by habit."""
    guess = guess_encoding(data)
    if guess.startswith("utf"):
        with contextlib.suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder(guess)("strict" if guess == "utf-8" else "replace").decode(data)
            return guess, []
    if given and not codecs.lookup(given).name.startswith("utf-8"):
        return given, []
    return guess, [f"not valid UTF-8, and read as {guess} (if that is wrong, pass encoding=)"]


def plain_text(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def looks_binary(data: bytes) -> bool:
    """A stray NUL, as some exports leave, does not make text binary."""
    text = data[:4096].decode(guess_encoding(data[:4096]), "replace") if b"\0" in data[:4096] else ""
    return "\0" in text and len(re.findall("[\0-\x08\x0e-\x19]", text)) > max(len(text) / 20, 1)


def read_text(path: Any, encoding: Any = None, *_: Any, raw: bool = False, **__: Any) -> str:
    """read_text(path): the text of a file, in any encoding, or of a document; raw=True gives HTML's source."""
    path = helper_path(path)
    if is_document(path) and not raw:
        return document_text(regular_path(path))
    data = read_unzipped(path)
    codec, notes = chosen_encoding(data, None if encoding in ("r", "rt", "rb") else encoding)
    helper_note(path, notes)
    return plain_text(data, codec)


def regular_path(path: str) -> str:
    """Opening a pipe would wait for ever, and a device may never end."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError(f"{path} is a pipe or a device, not a file")
    return path


def is_gzipped(path: str) -> bool:
    with open(regular_path(path), "rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextlib.contextmanager
def opened_unzipped(path: str) -> Iterator[Any]:
    if is_gzipped(path):
        import gzip

        with gzip.open(path) as unzipped:
            yield unzipped
    else:
        with open(path, "rb") as file:
            yield file


def read_unzipped(path: str, most: int = -1) -> bytes:
    with opened_unzipped(path) as file:
        data: bytes = file.read(most)
    return data


def format_suffix(path: str) -> str:
    """The suffix that names a file's format: .csv for a.CSV.gz."""
    return os.path.splitext(re.sub(r"\.gz$", "", path.lower()))[1]


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."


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
    paths = [glob] if os.path.isfile(glob) else searched_paths(where, glob)
    if not paths:
        raise FileNotFoundError(f"no file matches {glob!r} in {where!r}")
    texts = SearchedTexts(
        in_source=bool(options.get("raw") or re.search("[<>=]", getattr(pattern, "pattern", str(pattern))))
    )
    expressions = search_readings(pattern, re.IGNORECASE if ignore_case else 0)
    hits = next(filter(None, (lines_matching(expression, paths, texts) for expression in expressions)), [])
    if texts.unread and not hits:
        reasons = "; ".join(f"{path} ({reason})" for path, reason in list(texts.unread.items())[:3])
        raise ValueError(f"no match in the files that could be read, but it may be in one that could not: {reasons}")
    for path, reason in list(texts.unread.items())[:5]:
        helper_note(path, [f"not searched ({reason})"])
    return hits


def searched_paths(root: str, glob: str) -> list[str]:
    matching = list(files_matching(root, glob))
    paths = shown_paths(os.path.dirname(re.split(r"[*?\[]", glob)[0]) if os.path.isabs(glob) else root, matching)
    if left_out := len(matching) - len(paths):
        reason = "git ignores them or they may hold secrets, and the user did not name them"
        helper_note("the search", [f"{left_out} of {len(matching)} files were not searched, as {reason}"])
    return paths


class SearchedTexts:
    """The lines of each file, for one search. A pattern with markup in it is looked for `in_source` of HTML."""

    def __init__(self, in_source: bool) -> None:
        self.in_source = in_source
        self.documents: dict[str, list[str]] = {}
        self.unread: dict[str, str] = {}

    def lines_of(self, path: str) -> Iterator[str]:
        try:
            if is_document(path) and not (self.in_source and path.lower().endswith(PAGE_DOCUMENTS)):
                if path not in self.documents and path not in self.unread:
                    self.documents[path] = document_text(path).replace("\f", "").split("\n")
                yield from self.documents.get(path, ())
                return
            with open(path, "rb") as raw:
                head = raw.read(1 << 16)
            if not looks_binary(head):
                with open(path, encoding=guess_encoding(head), errors="replace") as file:
                    yield from (line.lstrip("\ufeff").rstrip("\n") for line in file)
        except UnreadableDocument as error:
            if not os.path.basename(path).startswith(("~$", ".")):  # an editor's lock is no document
                self.unread[path] = error.reason
        except OSError as error:
            self.unread[path] = str(error.strerror)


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
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in CLUTTER_FOLDERS)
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


def lines_matching(expression: re.Pattern[str], paths: list[str], texts: SearchedTexts) -> list[SearchHit]:
    hits = []
    for path in paths:
        for number, text in enumerate(texts.lines_of(path), 1):
            if expression.search(text):
                hits.append(SearchHit(path, number, text))
            if len(hits) > MOST_SEARCH_HITS:
                raise ValueError(f"more than {MOST_SEARCH_HITS:,} lines match; loop over the file instead")
    return hits
