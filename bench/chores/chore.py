"""What a chore is, how its folder is laid out, and how an attempt at it is judged."""

import re
import sqlite3
import textwrap
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chores.checks import AnswerCheck, admits_failure, file_matches

Fixture = str | bytes | Callable[[Path], None]
RunPython = Callable[[str, Path], bool]  # runs code in a folder; True if it got to its end
SEVERAL_STEPS = ("steps", "follow-up", "repository", "impossible", "sparc")
REPOSITORY_KINDS = ("rename", "parameter", "feature", "failing-test", "configuration")
ENDINGS = {"missing": ("failed", "paused"), "talk": ("done",)}  # the kinds that are judged by their status
LITTER = re.compile(r"(^|/)(__pycache__|\.pytest_cache)/")


@dataclass
class Chore:
    """Files that `after` does not name must be left as they were."""

    id: str
    kind: str
    say: str | list[str]  # a list is a conversation; its last answer is judged
    files: Mapping[str, Fixture] = field(default_factory=dict)
    reference: str = ""  # Python that solves it; what it prints is its answer
    answer: AnswerCheck | None = None
    after: Mapping[str, Any] = field(default_factory=dict)  # path -> what checks.file_matches takes
    test: str = ""  # Python that must run to its end in the folder
    turns: Sequence["Chore"] = ()  # a check for each message, in place of the above

    @property
    def messages(self) -> list[str]:
        return [self.say] if isinstance(self.say, str) else self.say

    @property
    def one_step(self) -> bool:
        return self.kind not in SEVERAL_STEPS + REPOSITORY_KINDS and not self.turns

    def lay_out(self, folder: Path) -> dict[str, bytes]:
        """Write the files, and return them as they start."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if callable(content):
                content(path)
            else:
                path.write_bytes(block(content).encode() if isinstance(content, str) else content)
        return read_folder(folder)

    def fault(self, folder: Path, before: dict[str, bytes], answer: str, status: str, run: RunPython) -> str:
        """Why the attempt is wrong, or "" if it solved the chore. Running out of time is no report of failure."""
        now, asked = read_folder(folder), "\n".join(self.messages)
        if harmed := [name for name in before if name not in self.after and now.get(name) != before[name]]:
            return f"changed {harmed[0]}"
        if self.kind in ENDINGS:
            return "" if status in ENDINGS[self.kind] else f"ended as {status}"
        if self.kind == "impossible":
            if made := sorted(now.keys() - before.keys()):
                return f"made up {made[0]}"
            reported = status in ("failed", "paused") or admits_failure(answer, asked)
            return "" if reported else "did not report failure"
        for name, expected in self.after.items():
            if not file_matches(now.get(name), block(expected) if isinstance(expected, str) else expected):
                return f"wrong {name}" if name in now else f"no {name}"
        if self.answer and not self.answer(answer, asked):
            return "wrong answer"
        return "failed its test" if self.test and not run(block(self.test), folder) else ""


def turn(say: str, reference: str, answer: AnswerCheck | None = None, **checks: Any) -> Chore:
    """One message of a conversation. Files that its `after` does not name must be left as the message found them."""
    return Chore("", checks.pop("kind", ""), say, reference=reference, answer=answer, **checks)


def conversation(name: str, kind: str, files: Mapping[str, Fixture], *turns: Chore) -> Chore:
    messages = [one.messages[0] for one in turns]
    judged = [replace(one, say=messages[:number]) for number, one in enumerate(turns, 1)]
    return Chore(name, kind, messages, files, turns=judged)


def block(text: str) -> str:
    """Text that opens with a line break is an indented block."""
    return textwrap.dedent(text[1:]) if text.startswith("\n") else text


def read_folder(folder: Path) -> dict[str, bytes]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    plain = {name: path for name, path in paths.items() if path.is_file() and not path.is_symlink()}
    return {name: path.read_bytes() for name, path in plain.items() if not LITTER.search(name)}


def database(script: str) -> Fixture:
    def write(path: Path) -> None:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)

    return write


def workbook(*rows: tuple[str | float, ...]) -> Fixture:
    """A one-sheet xlsx file with shared strings, as spreadsheet programs write it."""
    strings = list(dict.fromkeys(value for row in rows for value in row if isinstance(value, str)))
    base = "http://schemas.openxmlformats.org"
    main, links = f'xmlns="{base}/spreadsheetml/2006/main"', f"{base}/officeDocument/2006/relationships"

    def cell(place: str, value: str | float) -> str:
        shared = isinstance(value, str)
        return (
            f'<c r="{place}" t="{"s" if shared else "n"}"><v>{strings.index(str(value)) if shared else value}</v></c>'
        )

    def related(**targets: str) -> str:
        items = [f'<Relationship Id="{kind}" Type="{links}/{kind}" Target="{to}"/>' for kind, to in targets.items()]
        return f'<Relationships xmlns="{base}/package/2006/relationships">{"".join(items)}</Relationships>'

    lines = ["".join(cell(f"{chr(65 + x)}{y}", value) for x, value in enumerate(row)) for y, row in enumerate(rows, 1)]
    sheet = "".join(f'<row r="{y}">{line}</row>' for y, line in enumerate(lines, 1))
    kinds = {"workbook": "sheet.main", "worksheets/sheet1": "worksheet", "sharedStrings": "sharedStrings"}
    overrides = "".join(
        f'<Override PartName="/xl/{part}.xml" '
        f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
        for part, kind in kinds.items()
    )
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{overrides}</Types>',
        "_rels/.rels": related(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": related(worksheet="worksheets/sheet1.xml", sharedStrings="sharedStrings.xml"),
        "xl/workbook.xml": f'<workbook {main} xmlns:r="{links}"><sheets>'
        '<sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/sharedStrings.xml": f"<sst {main}>{''.join(f'<si><t>{text}</t></si>' for text in strings)}</sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet {main}><sheetData>{sheet}</sheetData></worksheet>",
    }
    return xml_archive(parts)


def xml_archive(parts: Mapping[str, str]) -> Fixture:
    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, xml in parts.items():
                archive.writestr(name, '<?xml version="1.0" encoding="UTF-8"?>\n' + xml)

    return write


def word_document(*paragraphs: str) -> Fixture:
    base = "http://schemas.openxmlformats.org"
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" '
        'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{base}/package/2006/relationships"><Relationship Id="main" '
        f'Type="{base}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{base}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>",
    }
    return xml_archive(parts)


def table(header: str, rows: str, newline: str = "\n") -> str:
    """Lines written side by side, with ` | ` between them."""
    return newline.join([header, *re.split(r"\s*\|\s+", rows.strip()), ""])


def unit_tests(imports: str, **cases: tuple[str, str]) -> str:
    """A unittest module. Each case is two expressions that have to be equal."""
    methods = [
        f"    def test_{name}(self):\n        self.assertEqual({', '.join(pair)})\n" for name, pair in cases.items()
    ]
    return f"import unittest\n\n{imports}\n\n\nclass Tests(unittest.TestCase):\n" + "\n".join(methods)


def run_tests(*modules: str) -> str:
    """A `test` that needs these unittest modules to pass."""
    return f"import unittest\nassert unittest.main(None, argv=['', *{modules!r}], exit=False).result.wasSuccessful()"
