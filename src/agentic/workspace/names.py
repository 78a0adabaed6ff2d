"""Finding the files that a task's words point to."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentic.base.text import decode_text
from agentic.workspace.listing import SURVEY_SECONDS, base_name, is_clutter
from agentic.workspace.tree import file_start

FILE_SUFFIXES = (
    "csv tsv psv xlsx xlsm json jsonl ndjson db sqlite sqlite3 py log txt md rst html htm xml yaml yml toml ini cfg "
    "conf xls ods odt doc docx pptx pdf epub png jpg jpeg gif svg webp bmp ico zip gz tgz tar bz2 xz 7z js jsx ts tsx "
    "css c h cpp hpp java go rs rb php sh bat ps1 sql tex bib ipynb lock env dat bin bak tmp out tab mp3 mp4 wav mov "
    "iso ics vcf srt parquet pkl npy eml patch diff properties geojson"
)
STEM_LETTERS = 5
# Where a name may begin and end. Not \w, as Chinese and Japanese put no space around one.
NAME_START, NAME_END = r"(?<![a-z0-9_\u00c0-\u052f.-])", r"(?![a-z0-9_\u00c0-\u052f]|[.-][a-z0-9])"


def comparable_text(text: str) -> str:
    """One case, and one spelling of accents: macOS stores them apart from their letters."""
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFC", text).lower()


def mentioned_paths(task: str) -> list[str]:
    """The file-like names in a text, in order, whether or not they exist."""
    known = set(FILE_SUFFIXES.split())
    text = re.sub(r"\b\w{2,10}://\S+|(?<![\w.+-])[\w.+-]+@[\w.-]+", " ", task[:20_000])
    text = re.sub(r"(?<=[\u3040-\u9fff])(?=[A-Za-z])|(?<=[A-Za-z])(?=[\u3040-\u9fff])", " ", text)
    quoted = r"""(?<!\w)["'`“‘]([\w~./\\][^"'`“”‘’\n,;=]{0,200}?\.\w{1,10})["'`”’]"""
    names = []
    for found in re.finditer(quoted + r"|((?:\b[A-Za-z]:(?=[\\/]))?[\w~.*?/\\+-]+)(\(?)", text):
        name = found[1] or found[2].rstrip(".?")
        stem, _, suffix = name.rpartition(".")
        is_file = stem.strip("./\\") and suffix.lower() in known and not re.fullmatch(r"[A-Z]\w+\.js", name)
        is_path = re.fullmatch(r"(~|\.\.?|[A-Za-z]:)[/\\]\w.*|/[^/]+/.+|[\w.-]+(/[\w.-]+)*/", name)
        if found[1] and (name.count(" ") > 4 or re.search(r"\.\w+ ", name)):  # a quoted sentence or command
            names += mentioned_paths(name)
        elif is_path or (is_file and not found[3]):  # console.log(...) is a call
            names.append(name)
    return list(dict.fromkeys(name.removeprefix("./") for name in names))


class NameFinder:
    """Each method gives paths as list_workspace spells them, or absolute ones outside the workspace."""

    def __init__(self, workspace: Path, task: str, paths: list[str]) -> None:
        self._workspace, self._paths = workspace, paths
        self._task = task if len(task) < 8000 else f"{task[:4000]}\n{task[-4000:]}"
        self._mentioned = mentioned_paths(self._task)
        self._text = comparable_text(self._task).replace("\\", "/")
        self._rest = self._text  # the words that are not part of a file's name
        for name in self._mentioned:
            self._rest = self._rest.replace(comparable_text(name).replace("\\", "/"), " ")

    def _place(self, name: str, text: str) -> int:
        """Where a whole name stands in the text, or -1."""
        found = re.search(NAME_START + re.escape(name) + NAME_END, text) if name in text else None
        return found.start() if found else -1

    def by_name(self) -> list[str]:
        """Files and folders that are named outright, in the task's order; a traceback's last frame comes first."""
        places: dict[str, int] = {}
        for name in self._mentioned + re.findall(r'File "([^"\n]+)", line', self._task):
            if path := self._existing(name):
                places[path] = self._text.find(comparable_text(name).replace("\\", "/"))
        groups: dict[str, list[str]] = {}
        for path in self._paths:
            name = comparable_text(base_name(path))
            if name in self._text and not path.endswith("/") and (len(name) > 2 or "." in name):
                groups.setdefault(name, []).append(path)
        text = self._text
        for name in sorted(groups, key=len, reverse=True)[:100]:  # "old notes.txt" is not also notes.txt
            if (place := self._place(name, text)) >= 0:
                spelled = [path for path in groups[name] if "/" in path and comparable_text(path) in self._text]
                exact = [path for path in places if comparable_text(base_name(path)) == name]
                places.update(dict.fromkeys(spelled or exact or groups[name][:3], place))
                text = text.replace(name, " " * len(name))
            else:
                places = {path: at for path, at in places.items() if comparable_text(path) != name}
        return sorted(places, key=places.__getitem__, reverse="traceback (most recent" in self._text)

    def _existing(self, name: str) -> str:
        try:
            path = Path(os.path.normpath(self._workspace / os.path.expanduser(name)))
            if not path.exists() or path == self._workspace or re.search(r"site-packages|/lib/python\d", str(path)):
                return ""
            shown = path.relative_to(self._workspace) if path.is_relative_to(self._workspace) else path
            return shown.as_posix() + "/" * path.is_dir()
        except (OSError, ValueError):
            return ""

    def missing(self) -> list[str]:
        """File names in the task that nothing here has."""
        known = "\n".join(map(comparable_text, self._paths)) + "\n"
        names = (name for name in self._mentioned if not re.search(r"[*?]|/$", name) and not self._existing(name))
        return [name for name in names if comparable_text(base_name(name)) + "\n" not in known]

    def by_words(self) -> list[str]:
        """The files and folders whose names have the most words in common with the task, give or take an ending."""
        said = {word[:STEM_LETTERS] for word in re.findall(r"[^\W_]{3,}", self._rest)}
        shares = {}
        for path in self._paths:
            name = comparable_text(base_name(path))
            words = {word[:STEM_LETTERS] for word in re.findall(r"[^\W\d_]{3,}", name)}
            if not is_clutter(path) and (shared := [word for word in words if said & {word, word[:-1], word + "s"}]):
                shares[path] = sum(map(len, shared))
        return (
            [path for path, share in shares.items() if share == max(shares.values())][:4] if len(shares) < 500 else []
        )

    def by_pattern(self) -> list[list[str]]:
        """The matches of each glob."""
        import fnmatch

        patterns = [name.lower().replace("**/", "") for name in self._mentioned if re.search(r"[*?]", name)]
        return [
            [
                path
                for path in self._paths
                if any(fnmatch.fnmatch(text.lower(), pattern) for text in (path, base_name(path)))
            ]
            for pattern in patterns
        ]

    def by_definition(self) -> list[str]:
        """Python files that define a word of the task. In a large project, only one that looks like code counts."""
        sources = [path for path in self._paths if path.endswith(".py")]
        marked = r"`(\w+)|\b(\w+)\(|\b(\w+_\w+|\w+[A-Z]\w*|[A-Z]\w+)\b(?!\.\w)"
        names = {"".join(found) for found in re.findall(marked if len(sources) > 20 else r"\w{3,}", self._task)}
        if not names or not sources:
            return []
        found, deadline = [], time.monotonic() + SURVEY_SECONDS
        for path in sources:
            if not names.isdisjoint(re.findall(r"\b(?:def|class) +(\w+) *[(:\[]", source_of(self._workspace / path))):
                found.append(path)
            if len(found) == 3 or time.monotonic() > deadline:
                break
        return found


def modules_imported_by(workspace: Path, name: str, paths: Sequence[str]) -> Iterator[str]:
    """The workspace's own modules that a file imports."""
    source = source_of(workspace / name)
    for package, names in re.findall(r"(?m)^[ \t]*(?:from +\.*([\w.]*) +)?import +\(?\s*([\w., ]+)", source):
        modules = [f"{package}.{one.split()[0]}".strip(".") for one in names.split(",") if one.strip()]
        for module in filter(None, [*modules, package]):
            ending = "/" + module.replace(".", "/") + ".py"
            yield from [path for path in paths if f"/{path}".endswith(ending)][:1]


def source_of(file: Path) -> str:
    """Its start. Empty for a link, and for what cannot be read."""
    with contextlib.suppress(OSError):
        return decode_text(file_start(file, 200_000))
    return ""
