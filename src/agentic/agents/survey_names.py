"""Finding the files that a task's words point to."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

SURVEY_MOST_ENTRIES = 20_000
SURVEY_SECONDS = 0.25
UNSURVEYED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
SURVEY_KINDS = {
    "table": "csv tsv psv xlsx xlsm",
    "json": "json jsonl ndjson",
    "sqlite": "db sqlite sqlite3",
    "python": "py",
    "log": "log",
    "text": "txt md rst html htm xml yaml yml toml ini cfg conf",
}
SUFFIXES_BY_WORD = {
    "spreadsheet": "xlsx xlsm csv", "workbook": "xlsx xlsm", "excel": "xlsx xlsm", "database": SURVEY_KINDS["sqlite"],
    "sqlite": SURVEY_KINDS["sqlite"], "db": SURVEY_KINDS["sqlite"], "markdown": "md", "text file": "txt",
    "python file": "py", "the script": "py", "csv": "csv", "tsv": "tsv", "xlsx": "xlsx", "json": "json jsonl",
    "log": "log", "txt": "txt",
}  # fmt: skip
# Where a name may begin and end. Not \w, as Chinese and Japanese put no space around one.
NAME_START, NAME_END = r"(?<![a-z0-9_\u00c0-\u052f.-])", r"(?![a-z0-9_\u00c0-\u052f]|[.-][a-z0-9])"


def list_workspace(workspace: Path, can_read: Callable[[Path], bool]) -> tuple[list[str], bool]:
    """Paths, shallow ones first and folders with a slash; and whether that is all. Hidden folders are not entered."""
    paths: list[str] = []
    queue, deadline = deque([""]), time.monotonic() + SURVEY_SECONDS
    while queue:
        folder, found = queue.popleft(), []
        try:
            with os.scandir(workspace / folder) as entries:
                for entry in entries if can_read(workspace / folder) else ():
                    found.append(folder + entry.name + "/" * entry.is_dir(follow_symlinks=False))
                    if len(paths) + len(found) >= SURVEY_MOST_ENTRIES or (paths and time.monotonic() > deadline):
                        return paths + sorted(found), False
        except OSError:
            continue
        if not folder or f"{folder}pyvenv.cfg" not in found:
            paths += sorted(found)
            queue.extend(path for path in sorted(found) if path.endswith("/") and not is_clutter(path))
    return paths, True


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def file_suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]


def is_clutter(path: str) -> bool:
    return base_name(path).startswith((".", "~$")) or base_name(path) in UNSURVEYED_FOLDERS


def comparable_text(text: str) -> str:
    """One case, and one spelling of accents: macOS stores them apart from their letters."""
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFC", text).lower()


class NameFinder:
    """Each method gives paths as list_workspace spells them, or absolute ones outside the workspace."""

    def __init__(
        self, workspace: Path, task: str, mentioned: list[str], paths: list[str], can_read: Callable[[Path], bool]
    ) -> None:
        self._workspace, self._paths, self._can_read = workspace, paths, can_read
        self._task, self._mentioned = task, mentioned
        self._text = comparable_text(self._task).replace("\\", "/")
        self._rest = self._text  # the words that are not part of a file's name
        for name in self._mentioned:
            self._rest = self._rest.replace(comparable_text(name).replace("\\", "/"), " ")
        self._words = set(re.findall(r"\w+", self._text))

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

    def by_stem(self) -> list[str]:
        """Folders, and files without their extension: "the monthly sales" for monthly_sales.csv."""
        found = []
        for path in self._paths:
            name = comparable_text(base_name(path))
            stem = name if path.endswith("/") else os.path.splitext(name)[0]
            words = re.findall(r"\w+", stem.replace("_", " ")) if stem[:3] in self._rest else []
            near = path.count("/") < 3 or len(words) > 1
            if (
                near
                and len(stem) > 2
                and words
                and not is_clutter(path)
                and (words[0] in self._words or stem in self._words)
            ):
                pattern = NAME_START + r"[\W_]{1,3}".join(map(re.escape, words)) + NAME_END
                found += [path] * bool(re.search(pattern, self._rest) and stem not in ("the", "and", "all", "file"))
        return found[:6]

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

    def by_kind(self, named: list[str]) -> list[list[str]]:
        """The files meant by "the csv" or "my database", unless one of that kind is named."""
        groups = []
        for word, suffixes in SUFFIXES_BY_WORD.items():
            if word in self._rest and re.search(rf"\b{word}s?\b", self._rest):
                fitting = [
                    path for path in self._paths if file_suffix(path) in suffixes.split() and not is_clutter(path)
                ]
                inside = [path for path in fitting if path.startswith(tuple(name for name in named if name[-1] == "/"))]
                groups += [inside or fitting] * set(fitting).isdisjoint(named)
        return groups

    def by_definition(self, anywhere: bool) -> list[str]:
        """Python files that define a name in the task. Plain words count only with `anywhere`."""
        marked = r"`(\w+)|\b(\w+)\(|\b(?:function|class|method|def) (\w+)|\b(\w+) (?:function|class|method)"
        names = {
            "".join(found) for found in re.findall(marked + r"|\b(\w+_\w+|\w*[a-z][A-Z]\w*)\b(?!\.\w)", self._task)
        }
        sources = [path for path in self._paths if path.endswith(".py")]
        if anywhere and len(sources) <= 20:
            names |= {word for word in re.findall(r"\w{3,}", self._task) if word != "main"}
        if not names or not sources:
            return []
        found, deadline = [], time.monotonic() + SURVEY_SECONDS
        for path in sources:
            if not names.isdisjoint(re.findall(r"\b(?:def|class) +(\w+) *[(:\[]", self._source(path))):
                found.append(path)
            if len(found) == 3 or time.monotonic() > deadline:
                break
        return found

    def imported_by(self, test: str) -> Iterator[str]:
        """The workspace's own modules that a test imports."""
        statements = re.findall(r"(?m)^\s*(?:from +\.*([\w.]*) +)?import +\(?\s*([\w., ]+)", self._source(test))
        for package, names in statements:
            modules = [f"{package}.{name.split()[0]}".strip(".") for name in names.split(",") if name.strip()]
            for module in filter(None, [*modules, package]):
                ending = "/" + module.replace(".", "/") + ".py"
                yield from [path for path in self._paths if f"/{path}".endswith(ending)][:1]

    def _source(self, path: str) -> str:
        file = self._workspace / path
        try:
            if file.is_file() and self._can_read(file):
                with open(file, encoding="utf-8", errors="replace") as source:
                    return source.read(200_000)
        except OSError:
            pass
        return ""
