"""The parts that worked examples are made of, by what is being worked on.

An example takes at most one part of each stage, in the order given here. A part is offered when all of its cues are
in the task; the one with the most cues wins, and then the earlier. In the cues, _value stands for a value of the
file's cells, _label for a column of text, _second for another table to be joined, _ini for an INI file, TO_CSV for
a file of that type to be written, and _alike says that this is of the type that was read. With no cue, as in other
languages than English, the stage's plainest part serves. The stage `otherwise` serves where the example would only
load and save: shown that, a small model makes a plain copy, whatever the task.
"""

from typing import NamedTuple

from agentic.agents.aids.parts_files import FILE_PARTS, FILES_PARTS
from agentic.agents.aids.parts_numbers import NUMBERS_PARTS
from agentic.agents.aids.parts_tables import DATA_PARTS, DB_PARTS, ROWS_PARTS
from agentic.agents.aids.parts_text import LINES_PARTS, PAIR_PARTS, TEXT_PARTS

# An answer that has one of these tells of the example.
EXAMPLE_NOUNS = ("boats?", "charts", "gull", "tern", "docks?", "storm", "jars", "owners?")


class ExamplePart(NamedTuple):
    name: str
    stage: str
    cues: tuple[str, ...]
    task: str
    sign: str  # a pattern that any code which does this has
    code: str

    @property
    def writes(self) -> bool:
        return self.stage.startswith(("change", "otherwise", "save"))


class ExampleSubject(NamedTuple):
    file: str
    opening: str
    load: str
    parts: list[ExamplePart]


def example_parts(table: str) -> list[ExamplePart]:
    """A part is a line `name | stage | cue & cue`; and then, indented, `# task` or `# task | sign`, and its code."""
    parts = []
    for entry in table.strip().replace("\n    ", "\0").split("\n"):
        head, remark, *code = entry.split("\0")
        (name, stage, cues), (task, _, sign) = head.split(" | "), remark[2:].partition(" | ")
        words = tuple(cue.strip() for cue in cues.split(" & ") if cue != "-")
        parts.append(ExamplePart(name, stage, words, task, sign, "\n".join(code)))
    return parts


EXAMPLE_SUBJECTS = {
    "rows": ExampleSubject("boats.csv", "In boats.csv, ", 'rows = read_table("boats.csv")', example_parts(ROWS_PARTS)),
    "data": ExampleSubject(
        "port.json", "In port.json, ", 'data = json.loads(read_text("port.json"))', example_parts(DATA_PARTS)
    ),
    "db": ExampleSubject("port.db", "In port.db, ", 'db = sqlite3.connect("port.db")', example_parts(DB_PARTS)),
    "lines": ExampleSubject(
        "port.log", "In port.log, ", 'lines = read_text("port.log").splitlines()', example_parts(LINES_PARTS)
    ),
    "first, second": ExampleSubject(
        "both.log",
        "Of port.log and dock.log, ",
        'first, second = read_text("port.log").splitlines(), read_text("dock.log").splitlines()',
        example_parts(PAIR_PARTS),
    ),
    "text": ExampleSubject("port.txt", "In TARGET, ", "", example_parts(TEXT_PARTS)),
    "file": ExampleSubject("", "", "", example_parts(FILE_PARTS)),
    "files": ExampleSubject(
        "all.map", "Of the files in charts, ", 'files = list_files("charts")', example_parts(FILES_PARTS)
    ),
    "numbers": ExampleSubject("", "", "", example_parts(NUMBERS_PARTS)),
}
# These show only where the task's own work goes.
GUESSED_PARTS = {part.name for one in EXAMPLE_SUBJECTS.values() for part in one.parts if part.stage == "otherwise"}
