"""A kept task, as a Markdown file in agentic_memory/kept/. What the user makes of it in an editor is the task."""

import ast
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from agentic.base.errors import UsageError
from agentic.base.files import read_text, write_atomic
from agentic.base.home import Home
from agentic.model.reply import fenced
from agentic.workspace.python_source import parse_python

MAX_KEPT_BYTES = 1_000_000
KEPT_NAME = r"[^\W_][\w-]{0,39}"
KEPT_CHECKS = ("writes", "may lose", "tests", "until")
KEPT_LEGEND = """<!-- Edit this freely. Each input is compared with its shape before the code runs. The checks are
"writes: FILE", "may lose: FILE" (or * for any), "tests: FILE" and "until: COMMAND". -->"""
InputShape = dict[str, str]  # such as "column Amount" -> "number", in the file's order


@dataclass
class KeptTask:
    name: str
    request: str
    code: str
    inputs: dict[str, InputShape] = field(default_factory=dict)
    checks: list[tuple[str, str]] = field(default_factory=list)
    readings: dict[str, dict[str, str]] = field(default_factory=dict)  # the user's choices, by file and then by topic

    def tree(self) -> ast.Module:
        if not (tree := parse_python(self.code)):
            raise UsageError(f"The code of {self.name} is not Python.", f"/keep edit {self.name}")
        return tree

    def sources(self) -> list[str]:
        """The inputs that it only reads, or else those that it edits."""
        return [path for path in self.inputs if path not in self.checked("writes")] or list(self.inputs)

    def files(self) -> list[str]:
        return [*self.inputs, *self.checked("writes")]

    def checked(self, kind: str) -> list[str]:
        return [value for key, value in self.checks if key == kind]

    def fingerprint(self) -> str:
        """Of all that runs, and of what it is let off."""
        import hashlib

        return hashlib.sha256(json.dumps([self.code, self.checks]).encode()).hexdigest()[:16]


def listed_text(text: str) -> str:
    """As it is where that reads back the same, and else as a JSON string."""
    is_plain = text.isprintable() and text == text.strip() and not re.search(r'^"|: |:$|<!--', text)
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def unlisted_text(text: str) -> str:
    text = text.strip()
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def listed_pair(line: str) -> tuple[str, str] | None:
    """The two sides of "- key: value". The value may be absent."""
    item = re.fullmatch(r'[-*+]\s+("(?:[^"\\]|\\.)*"|\S.*?)(?::(?:\s(.*))?)?', line.strip())
    return (unlisted_text(item[1]), unlisted_text(item[2] or "")) if item else None


def render_by_file(files: dict[str, dict[str, str]]) -> str:
    lines = []
    for name, pairs in files.items():
        lines.append(f"- {listed_text(name)}")
        lines += [f"  - {listed_text(key)}: {listed_text(value)}".removesuffix(": ") for key, value in pairs.items()]
    return "\n".join(lines)


def parse_by_file(lines: list[str]) -> dict[str, dict[str, str]]:
    files: dict[str, dict[str, str]] = {}
    pairs: dict[str, str] = {}
    for line in lines:
        if (pair := listed_pair(line)) and line[0].isspace() and files:
            pairs[pair[0]] = pair[1]
        elif pair:
            pairs = files.setdefault(pair[0], {})
    return files


def render_kept(task: KeptTask) -> str:
    request = "\n".join(f"> {line}" if line else ">" for line in task.request.splitlines())
    checks = [f"- {kind}: {listed_text(value)}" for kind, value in task.checks]
    parts = [f"# {task.name}", KEPT_LEGEND, "## Request", request, "## Code", fenced(task.code)]
    parts += ["## Inputs", render_by_file(task.inputs), "## Checks", "\n".join(checks)]
    parts += ["## Readings", render_by_file(task.readings)] if task.readings else []
    return "\n\n".join(filter(None, parts)) + "\n"


def split_kept(text: str) -> tuple[dict[str, list[str]], list[str]]:
    """The lines under each heading, and the blocks under Code. Raises ValueError for a block that has no end."""
    sections: dict[str, list[str]] = {}
    lines, blocks, heading = iter(text.split("\n")), [], ""
    for line in lines:
        if fence := re.match(r"`{3,}|~{3,}", line):
            block = []
            while (inner := next(lines, None)) is not None and inner.rstrip() != fence[0]:
                block.append(inner)
            if inner is None:
                raise ValueError(f"a code block does not end with {fence[0]}")
            blocks += ["\n".join(block)] if heading == "code" else []
        elif re.match(r"#+ ", line):
            heading = line.strip("# \t").lower()
        else:
            sections.setdefault(heading, []).append(line)
    return sections, blocks


def parse_kept(name: str, text: str) -> KeptTask:
    sections, blocks = split_kept(text)
    if not "".join(blocks).strip():
        raise ValueError("it has no code block under ## Code")
    request = "\n".join(re.sub(r"^> ?", "", line) for line in sections.get("request", ())).strip()
    task = KeptTask(name, request or name, "\n".join(blocks))
    task.inputs, task.readings = (parse_by_file(sections.get(key, [])) for key in ("inputs", "readings"))
    for kind, value in filter(None, map(listed_pair, sections.get("checks", ()))):
        if kind.lower() not in KEPT_CHECKS or not value:
            raise ValueError(f"{kind[:60]!r} is no check; write one of {', '.join(KEPT_CHECKS)}, a colon and a value")
        task.checks.append((kind.lower(), value))
    return task


class KeptTasks:
    def __init__(self, home: Home) -> None:
        self._home, self.folder = home, home.memory / "kept"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.md") if re.fullmatch(KEPT_NAME, path.stem))

    def path(self, name: str) -> Path:
        """Names ignore case, as some disks do."""
        if not re.fullmatch(KEPT_NAME, name):
            raise UsageError(f"{name[:60]!r} cannot be a name.", "Use up to 40 letters, digits, - and _.")
        return self.folder / f"{next((known for known in self.names() if known.lower() == name.lower()), name)}.md"

    def existing(self, name: str) -> Path:
        if not (path := self.path(name)).is_file():
            import difflib

            near = difflib.get_close_matches(name, self.names(), 1)
            remedy = f"Did you mean {near[0]}?" if near else "/keep lists them, and /keep NAME keeps the last task."
            raise UsageError(f"No task is kept as {name}.", remedy)
        return path

    def load(self, name: str) -> KeptTask:
        path = self.existing(name)
        try:
            if path.stat().st_size > MAX_KEPT_BYTES:
                raise ValueError("it is over 1 MB")
            return parse_kept(path.stem, read_text(path))
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot use {path}: {error}.", "Correct it, or /keep the task again.") from None

    def save(self, task: KeptTask) -> Path:
        text = render_kept(task)
        if len(text.encode("utf-8", "backslashreplace")) > MAX_KEPT_BYTES:
            raise UsageError("This task is over 1 MB.", "Put its data in a file, and do it again from that.")
        self._home.folder(self._home.memory.name, self.folder.name)
        write_atomic(path := self.path(task.name), text, sync=True)
        return path

    def add_reading(self, name: str, file: str, topic: str, reading: str) -> None:
        """At the end of the file, so that the user's own lines stay as they are."""
        text = read_text(path := self.existing(name)).rstrip("\n")
        heading = "" if re.findall(r"(?m)^#+ .*", text)[-1] == "## Readings" else "\n## Readings\n\n"
        write_atomic(path, f"{text}\n{heading}{render_by_file({file: {topic: reading}})}\n", sync=True)


def shape_changes(kept: InputShape, now: InputShape, code: str) -> list[str]:
    """How an input differs. What a column holds counts only if the code names that column, or names none."""
    if kept and not now:
        return ["it no longer reads as a table"]
    changes = [f"{label} is gone" for label in kept if label not in now]
    changes += [f"{label} is new" for label in now if kept and label not in kept]
    if not changes and kept and list(kept) != list(now):
        changes.append("its columns are in another order")
    words = re.sub(r"[\W_]+", " ", f" {code} ").lower()
    columns = [label for label in kept if label.startswith("column ")]
    named = [label for label in columns if re.sub(r"[\W_]+", " ", f"{label[6:].split('/')[-1]} ").lower() in words]
    for label in kept:
        old, new = kept[label], now.get(label, "")
        counts = label not in columns or label in named or not named
        if counts and not (old.startswith(new) or new.startswith(old)):  # one may say less, as of an empty column
            changes.append(f"{label} was {old}, and is now {new}")
    return changes
