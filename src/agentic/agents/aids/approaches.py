"""The ways of putting a job to the model. The files' format says which apply, and similarity orders them."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from agentic.agents.aids.examples import aid_likeness, nearest_examples
from agentic.agents.aids.module import module_approach
from agentic.agents.aids.sql import describe_schema, sql_approach
from agentic.agents.aids.working import is_plain_arithmetic, working_approach
from agentic.agents.profile import Profile
from agentic.agents.prompts import ASK_FOR_CHANGE, ASK_FOR_VALUE, CELL_HELD, NO_SUCH_FILE, WORKED_EXAMPLE
from agentic.agents.work import WORKING_AID, Approach, Attempt, Job
from agentic.base.text import make_visible
from agentic.model.reply import fenced
from agentic.workspace.listing import file_suffix
from agentic.workspace.names import source_of
from agentic.workspace.python_source import is_test_file

TABLE_FORMATS = ("csv", "tsv", "psv", "xlsx", "xlsm", "json", "jsonl", "ndjson")
DATABASE_FORMATS = ("db", "sqlite", "sqlite3")
# The first lines of the code. Told in words how to open a file, a small model reaches for pandas or a wrong path.
FIRST_LINES = {
    ("rows", "answer"): "rows = read_table({path})",
    ("rows", "change"): "path = {path}\nrows = read_table(path)",
    ("json", "answer"): "data = json.loads(read_text({path}))",
    ("json", "change"): "path = {path}\ndata = json.loads(read_text(path))",
    ("database", "answer"): "db = sqlite3.connect({path})",
    ("database", "change"): "db = sqlite3.connect({path})",
    ("text", "answer"): "text = read_text({path})",
    ("text", "change"): "path = {path}",
    ("folder", "answer"): "folder = Path({path})",
    ("folder", "change"): "folder = Path({path})",
    ("callers", "change"): "folder = Path({path})",
}
EXAMPLE_PATHS = {"rows": "t.csv", "json": "t.json", "database": "t.db", "text": "t.txt", "folder": ".", "callers": "."}
NAMES_A_FILE = r'"[\w-]+\.\w+"'
JSON_OBJECT = r"\(JSON[^)]*\): \{"  # as a file's description begins
WITHOUT_TEXT = r"\(binary|: cannot be read \("
SKIPPED_ROWS = r", \d+ (?:title|unit|total|footer) rows?(?=.*\) columns: )"
MOST_CELLS = 3
MOST_TEXT_FILES = 2  # for more, an opening that loads one of them misleads
FOLDER_MARGIN = 0.08  # by which a task must be more like work on a folder, when it points to a file
TableOutliner = Callable[[list[str], str], Any]


class Aids:
    """For one job."""

    def __init__(self, workspace: Path, job: Job, outline: TableOutliner, skill: tuple[str, str] | None) -> None:
        self._workspace, self._job, self._kind, self._skill = workspace, job, job.contract.kind, skill
        self._files = [path for path in job.contract.files if path in job.survey.descriptions and path[-1] != "/"]
        self._facts = tuple(job.survey.descriptions.values())
        queried = [path for path in self._files if file_suffix(path) in (*TABLE_FORMATS, *DATABASE_FORMATS, "log")]
        self._queried = [path for path in queried if file_suffix(path) in DATABASE_FORMATS][:1] or queried
        self._tables = (
            outline(self._queried, job.text) if self._queried and self._kind in ("answer", "change") else None
        )

    def approaches(self, profile: Profile) -> list[Approach]:
        if self._kind not in ("answer", "change") or self._job.attached:
            return [self._unaided()]
        aided = [one for one in [*self._for_the_files(), *self._from_skill()] if one.name in profile.parts]
        if "examples" not in profile.parts or self._job.contract.follows and self._kind == "answer":
            # A question that follows another has that one's code to go by.
            aided = [one._replace(example="") for one in aided]
            aided = list(dict.fromkeys(aided))  # one prompt twice would agree with itself
        return [*aided, self._unaided()] if profile.aids_first else [self._unaided(opens=False), *aided]

    def after(self, profile: Profile, tried: Sequence[Attempt]) -> Approach | None:
        """The approach that the first attempt's code calls for next, if any."""
        job, runs = self._job, tried[0].runs if len(tried) == 1 else ()
        stands_alone = self._kind == "answer" and job.needs_words and not (job.attached or job.contract.follows)
        if not (runs and stands_alone and profile.aids_first and WORKING_AID in profile.parts):
            return None
        return working_approach(job.text) if is_plain_arithmetic(runs[-1].code) else None

    def _unaided(self, opens: bool = True) -> Approach:
        job = self._job
        if self._kind == "talk":
            return Approach("talk", self._facts, blocks="declared" if job.contract.reviews else "leading")
        absent = [NO_SUCH_FILE.format(name=name) for name in job.survey.missing[:2] if self._kind == "answer"]
        facts = (job.survey.listing, *self._facts, *absent)
        if self._kind == "answer" and self._tables:  # the attempt before has left the descriptions in the cache
            facts = (*self._facts, job.survey.listing, *absent)
        if self._kind == "unstated" or job.attached:
            return Approach("plain", facts, request=ASK_FOR_CHANGE if job.contract.needs_run else "")
        return Approach("plain", facts, request=self._request(), opening="```python\n" if opens else "")

    def _request(self) -> str:
        return ASK_FOR_VALUE if self._kind == "answer" else ASK_FOR_CHANGE

    def _from_skill(self) -> list[Approach]:
        if not self._skill:
            return []
        example = WORKED_EXAMPLE.format(task=self._skill[0], code=fenced(self._skill[1]))
        return [self._unaided()._replace(name="skills", example=example)]

    def _for_the_files(self) -> list[Approach]:
        job, aids = self._job, self._aids_for_contents()
        if (module := self._module()) and (job.test_failure or module not in self._files):
            # A plea for repair is like no example, so a small model copies the example's own values.
            as_text = self._opened("text", module)[-1:] if module in self._files else []
            return [self._editing(module), *as_text]
        if self._kind == "answer" and (job.survey.missing or not job.contract.files):
            return []  # no other file is to stand in for the one that was meant
        on_folder = self._opened("folder", next((path[:-1] for path in job.contract.files if path[-1] == "/"), "."))
        by_aid = [[self._editing(module)] if aid == "module" else self._opened(aid, self._files[0]) for aid in aids]
        on_contents = [group[0] for group in by_aid] + self._with_callers(module)
        on_contents += [one for group in by_aid for one in group[1:]]
        likest = max((aid_likeness(aid, self._kind, job.question) for aid in aids), default=-1)
        if aid_likeness("folder", self._kind, job.question) <= likest + FOLDER_MARGIN:
            return on_contents
        return on_folder + on_contents

    def _aids_for_contents(self) -> list[str]:
        suffix, asks = file_suffix(self._files[0]) if self._files else "", self._kind == "answer"
        if not self._files or any(path.endswith("/") for path in self._job.contract.files):
            return []
        if self._tables and self._files[0] in self._queried:
            python = self._aid_for_tables(suffix)
            return ["sql", python] if asks else [python]
        if suffix == "json":
            return ["json", "text"]
        if self._module():
            return sorted(["module", "text"], key=lambda aid: -aid_likeness(aid, "change", self._job.question))
        has_no_text = re.search(WITHOUT_TEXT, self._job.survey.descriptions[self._files[0]])
        return [] if has_no_text or len(self._files) > MOST_TEXT_FILES else ["text"]

    def _aid_for_tables(self, suffix: str) -> str:
        """Shown a JSON object, a model looks for its keys, and not for rows."""
        if suffix == "json" and re.search(JSON_OBJECT, self._job.survey.descriptions[self._files[0]]):
            return "json"
        return "database" if suffix in DATABASE_FORMATS else "text" if suffix == "log" else "rows"

    def _facts_for(self, aid: str) -> tuple[str, ...]:
        if aid == "folder":
            return self._job.survey.listing, *self._facts
        if aid == "database" and self._kind == "answer" and self._tables:
            return (self._schema(),)  # as the query before it had, so the server need not read it again
        facts = (*self._facts, self._cells_meant())
        # Told of rows that read_table has left out, a small model leaves out as many again.
        return tuple(re.sub(SKIPPED_ROWS, "", fact) for fact in facts) if aid == "rows" else facts

    def _schema(self) -> str:
        return describe_schema(self._tables or [], self._job.text)

    def _cells_meant(self) -> str:
        """Without their spelling in view, a model filters by the message's words, and nothing matches."""
        shown = "\n".join(self._facts)
        columns = [column for table in self._tables or [] for column in table["columns"]]
        cells = [(column["name"], cell) for column in columns for cell in column["values"] if cell not in shown]
        return make_visible("\n".join(CELL_HELD.format(column=name, cell=cell) for name, cell in cells[:MOST_CELLS]))

    def _module(self) -> str:
        """The Python file to be written or mended."""
        names = [*self._job.survey.missing, *self._files] if self._kind == "change" else []
        return next((name for name in names if name.endswith(".py") and not is_test_file(name)), "")

    def _with_callers(self, module: str) -> list[Approach]:
        """A change to a function that other files call may have to be made in those too."""
        shown = self._job.survey.descriptions.get(module, "")
        callers = {*re.findall(r"(?m)^(\S+\.py):\d+: ", shown)} - {module}
        return [self._opened("callers", ".")[0]._replace(name="folder")] if callers else []

    def _editing(self, module: str) -> Approach:
        return module_approach(
            module, source_of(self._workspace / module) if module in self._files else None, self._facts
        )

    def _opened(self, aid: str, path: str) -> list[Approach]:
        """With the nearest example, and then with none: the next nearest would teach another task."""
        if aid == "sql":
            shelf = "joins" if any(table["links"] for table in self._tables or []) else aid
            return [sql_approach(self._schema(), self._queried, nearest_examples(shelf, self._kind, self._job.text)[0])]
        examples = nearest_examples(aid, self._kind, self._job.text)
        if self._job.survey.missing:  # a file is to be made, and an example that saves in place would be copied
            examples.sort(key=lambda example: not re.search(NAMES_A_FILE, example[1]))
        first_lines = FIRST_LINES[aid, self._kind]
        opening = f"```python\n{first_lines.format(path=json.dumps(path, ensure_ascii=False))}\n"
        begun = first_lines.format(path=json.dumps(EXAMPLE_PATHS[aid]))
        shown = [WORKED_EXAMPLE.format(task=task, code=fenced(f"{begun}\n{code}")) for task, code in examples[:1]]
        facts = self._facts_for(aid)
        return [Approach(aid, facts, example, self._request(), opening) for example in [*shown, ""]]
