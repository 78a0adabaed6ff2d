"""The ways of putting a job to the model. The files' format says which apply, and the Intent orders them."""

import functools
import json
import re
from collections.abc import Iterator, Sequence

from agentic.agents.aids.fronts import (
    ALL_FILES,
    BARE_QUERY_FRONT,
    EDIT_FRONT,
    FILE_LIST_FRONT,
    FOLDER_FRONT,
    FOLDER_QUESTION_FRONT,
    JSON_FRONT,
    PLANNED_QUERY_FRONT,
    QUERY_FRONT,
    RENAME_FRONT,
    ROWS_FRONT,
    SIGNED_QUERY_FRONT,
    TEXT_FRONT,
    TEXT_QUESTION_FRONT,
    TEXTS_FRONT,
    WORKING_FRONT,
    Front,
)
from agentic.agents.aids.module import chain_approach, module_approach, saving_bare_functions, symbols_named
from agentic.agents.aids.moves import MOVES_FRONT, code_from_names, nameable_files
from agentic.agents.aids.sql import cells_meant, describe_schema, python_for_sql, query_in
from agentic.agents.aids.working import code_from_working, is_word_problem
from agentic.agents.parts import SessionParts
from agentic.agents.profile import Profile
from agentic.agents.prompts import (
    ASK_FOR_CHANGE,
    ASK_FOR_VALUE,
    CHART_HINT,
    CHART_QUESTION,
    IS_A_RENAME,
    NO_SUCH_FILE,
    SAID_EARLIER,
    SYSTEM_PROMPT,
    TALK_PROMPT,
    TASK_HEADING,
    WORKED_EXAMPLE,
)
from agentic.agents.work import Approach, Job
from agentic.base.formats import FILE_TYPES
from agentic.base.paths import free_name
from agentic.base.text import one_line
from agentic.model.backend import Message
from agentic.model.dialogue import Dialogue
from agentic.model.reply import fenced
from agentic.session.turn import WorkDone
from agentic.workspace.definitions import call_chain, python_sources
from agentic.workspace.listing import DATABASE_FORMATS, file_suffix
from agentic.workspace.python_source import is_test_file

WITHOUT_TEXT = r"\(binary|: cannot be read \("
SKIPPED_ROWS = r", \d+ (?:title|unit|total|footer) rows?(?=.*\) columns: )"
CHART_KINDS = ("bar", "line", "pie")
MIN_WINDOW_FOR_EXAMPLES = 3000
MAX_SHOWN_TEXTS_CHARS = 900
MAX_CHAINED_FUNCTIONS = 5


def quoted_path(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)


def sql_request(request: str, kind: str) -> str:
    return f"{'Change' if kind == 'change' else 'Q'}: {request}"


def endings_by_type(paths: Sequence[str]) -> Iterator[str]:
    """Told to move the pictures, a small model takes one of their endings and overlooks the others."""
    present = set(map(file_suffix, paths))
    for kind in ("images", "videos", "audio"):
        if len(endings := sorted(present.intersection(FILE_TYPES[kind].split()))) > 1:
            yield f"The {kind} are {', '.join(f'*.{ending}' for ending in endings)}"


class Aids:
    """For one job."""

    def __init__(self, job: Job, parts: SessionParts, dialogue: Dialogue) -> None:
        self._job, self._parts, self._dialogue, self._kind = job, parts, dialogue, job.intent.kind
        self._files = [path for path in job.files if not path.endswith("/")]
        self._facts = tuple(job.survey.descriptions.values())
        self._by_profile: dict[Profile, list[Approach]] = {}
        self._with_examples = True

    def approaches(self, profile: Profile) -> list[Approach]:
        if profile not in self._by_profile:
            self._by_profile[profile] = self._approaches(profile)
        return self._by_profile[profile]

    def _approaches(self, profile: Profile) -> list[Approach]:
        job = self._job
        if self._kind == "talk" and profile.aids_first and not (job.attached or job.intent.reviews):
            return [self._unaided()._replace(system=TALK_PROMPT)]
        if self._kind not in ("answer", "change") or job.attached or self._dialogue.has_pictures or job.is_settled:
            return [self._unaided(opens=False)]
        has_room = self._dialogue.transcript.window >= MIN_WINDOW_FOR_EXAMPLES
        self._with_examples = has_room and "examples" in profile.parts
        aided = [
            one for one in [*self._for_the_files(), *self._from_skill()] if one.name.split("-")[0] in profile.parts
        ]
        if not profile.aids_first:
            return [self._unaided(opens=False), *(one for one in aided if one.name != "working")]
        # No aid knows the user's own functions, or the figures that an answer in words has just given.
        last = job.thread.steps[-1] if job.intent.follows else None
        follows_words = last and last.subject == "text" and not last.code and self._kind == "answer"
        if not job.named and ((follows_words and not job.tables) or self._parts.tool.relevant_functions(job.text)):
            return [self._unaided(), *aided]
        return [*aided, self._last_resort() if aided else self._unaided()]

    def _last_resort(self) -> Approach:
        """Apart from the conversation, whose date and folder a small model works into its code."""
        plain = self._unaided()._replace(front=(Message("system", SYSTEM_PROMPT),))
        if not (module := self._module()) or module not in self._sources:
            return plain
        return plain._replace(to_python=functools.partial(saving_bare_functions, module, self._sources))

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        return python_sources(self._parts.tool.workspace, self._job.survey.paths)

    def _for_the_files(self) -> list[Approach]:
        job, subject = self._job, self._job.intent.subject
        if self._kind == "answer" and job.survey.missing and not job.named:
            return []  # no other file is to stand in for the one that was meant
        if self._kind == "answer" and not job.files:
            return [self._working()] if is_word_problem(job.request) else []
        if module := self._module():
            return self._for_source(module)
        facts = [text for path, text in job.survey.descriptions.items() if subject != "files" or path.endswith("/")]
        front = FOLDER_FRONT if self._kind == "change" else FOLDER_QUESTION_FRONT
        listing = "\n".join([job.survey.listing, *endings_by_type(job.survey.paths if self._kind == "change" else ())])
        on_folder = [self._python("folder", front, "", listing, *facts[:2])]
        if self._kind == "answer":
            on_folder.append(self._python("folder-list", FILE_LIST_FRONT, ALL_FILES, listing))
        elif subject == "files" and (files := nameable_files(job.survey.paths)):
            on_folder.append(self._by_names(files))
        on_contents = self._for_contents()
        if subject == "files" or not on_contents:
            return [*on_folder, *on_contents] if self._kind == "change" or not on_contents else on_folder
        return [*on_contents, *on_folder] if self._kind == "change" and not job.tables else on_contents

    def _for_contents(self) -> list[Approach]:
        job, described = self._job, self._job.survey.descriptions
        tables = [str(table["file"]) for table in job.tables]
        first = next(iter(self._files), "")
        if first in tables or (tables and job.intent.subject in ("table", "chart")):
            return self._for_tables(first if first in tables else tables[0])
        if not first or re.search(WITHOUT_TEXT, described.get(first, "")):
            return self._for_texts_in_folder()
        if file_suffix(first) == "json":
            opening = f"path = {quoted_path(first)}\ndata = json.loads(read_text(path))\n"
            return [self._python("json", JSON_FRONT, opening, *self._facts), self._on_text([first])]
        is_of_all = len(self._files) > 1 and not job.named and job.intent.subject == "text"
        return [self._on_text(self._files if is_of_all else [first])]

    def _for_texts_in_folder(self) -> list[Approach]:
        folders = tuple(path for path in self._job.files if path.endswith("/") and path != "./")
        inside = [path for path in self._job.survey.paths if path.startswith(folders) and not path.endswith("/")]
        return [self._on_text(inside)] if self._job.intent.subject == "text" and 0 < len(inside) <= 12 else []

    def _for_tables(self, path: str) -> list[Approach]:
        job = self._job
        if file_suffix(path) == "log" and self._kind == "change":
            return [self._on_text([path])]
        if self._kind == "answer" or job.intent.subject == "chart":
            columns = [column for table in job.tables for column in table["columns"]]
            has_signs = any(column.get("negative") and column.get("positive") for column in columns)
            queries = [
                self._sql(
                    "sql",
                    SIGNED_QUERY_FRONT
                    if has_signs and not any(table["links"] for table in job.tables)
                    else QUERY_FRONT,
                    "SELECT",
                ),
                self._sql("sql-bare", BARE_QUERY_FRONT, "SELECT"),
                self._sql("sql-planned", PLANNED_QUERY_FRONT, "-- The"),
            ]
            queries = [one._replace(only_selects=self._kind == "answer", is_brief=True) for one in queries]
        else:
            queries = [self._sql("sql", EDIT_FRONT, "")]
            if file_suffix(path) in DATABASE_FORMATS:  # it has no rows to be read as a list, so this is its check
                queries.append(self._sql("sql-bare", Front(EDIT_FRONT.instruction), ""))
        if file_suffix(path) in DATABASE_FORMATS or job.intent.subject == "chart":
            return queries
        # Told of rows that read_table has left out, a small model leaves out as many again.
        facts = [re.sub(SKIPPED_ROWS, "", fact) for fact in self._facts]
        rows = self._python("rows", ROWS_FRONT, f"rows = read_table({quoted_path(path)})\n", *facts)
        rows = rows._replace(task=f"{cells_meant(job.tables, job.text, ''.join(facts))}\n{rows.task}".strip())
        needs_python = job.intent.subject == "text" or any(not holds_rows(name) for name in job.survey.missing)
        return [rows, *queries] if needs_python and self._kind == "change" else [*queries, rows]

    def _for_source(self, module: str) -> list[Approach]:
        job, sources = self._job, self._sources
        suspects = [path for path in self._files if job.test_failure and path in sources and not is_test_file(path)]
        task = self._task(self._earlier())
        editing = [
            module_approach(path, sources, job, self._facts, task) for path in dict.fromkeys([module, *suspects])
        ]
        if 0 < len(chain := call_chain(job.request, sources)) <= MAX_CHAINED_FUNCTIONS:
            editing.insert(0, chain_approach(chain, sources, task))
        as_text = [self._on_text([module])] if module in sources else []
        if sources and not job.test_failure and self._dialogue.label(IS_A_RENAME, job.request) == "rename":
            facts = symbols_named(job.request, sources) or job.survey.listing
            renaming = self._python("module-rename", RENAME_FRONT, 'rename_symbol("', facts)._replace(is_brief=True)
            return [renaming, *editing, *as_text]
        return [*editing, *as_text]

    def _module(self) -> str:
        """The Python file to be written or mended."""
        if self._kind != "change" or (self._job.intent.subject == "files" and not self._job.survey.missing):
            return ""
        names = [*self._job.survey.missing, *self._files[:1], *(self._files if not self._job.named else ())]
        if self._job.test_failure is not None or self._job.intent.subject == "code":
            names += self._files
        return next((name for name in names if name.endswith(".py") and not is_test_file(name)), "")

    def _earlier(self) -> list[WorkDone]:
        """The topic that this step follows. That it starts another is a guess, so work on its files stays in view."""
        job = self._job
        topic = job.thread.topic if job.intent.follows else ()
        return [
            step for step in job.thread.steps if step in topic or not {*step.read, *step.written}.isdisjoint(job.files)
        ]

    def _task(self, unshown: list[WorkDone]) -> str:
        """The request, after those of its topic that the model is not shown with their programs."""
        job = self._job
        lines = [SAID_EARLIER.format(text=one_line(text, 200)) for text in job.thread.talk]
        if job.intent.follows:
            lines += [
                SAID_EARLIER.format(text=one_line(one.request, 300)) for one in unshown if one in job.thread.topic
            ]
        return "\n".join([*lines, TASK_HEADING.format(task=job.request)])

    def _sql(self, name: str, front: Front, opening: str) -> Approach:
        """Earlier requests are shown with their queries. Given the requests alone, a small model answers them all."""
        job = self._job
        schema = describe_schema(job.tables, job.other_tables, job.text)
        shown = [step for step in self._earlier() if query_in(step.code)]
        earlier = [(sql_request(step.request, step.kind), fenced(query_in(step.code), "sql")) for step in shown]
        lines = [SAID_EARLIER.format(text=one_line(text, 200)) for text in job.thread.talk]
        unanswered = [step.request for step in job.thread.topic if job.intent.follows and step not in shown]
        in_view, answered = " ".join([schema, *(one.code for one in shown)]), "\n".join(one.request for one in shown)
        lines.append(cells_meant(job.tables, "\n".join([*unanswered, job.request]), in_view, answered))
        if job.intent.follows:
            unshown = [step for step in job.thread.topic[-2:] if step not in shown]
            lines += [SAID_EARLIER.format(text=one_line(step.request, 300)) for step in unshown]
        chart = self._chart() if job.intent.subject == "chart" else None
        lines.append(CHART_QUESTION.format(text=job.request) if chart else sql_request(job.request, self._kind))
        to_python = functools.partial(python_for_sql, tables=[*job.tables, *job.other_tables], chart=chart)
        task, fixed = "\n".join(filter(None, lines)), front.messages(self._with_examples)
        return Approach(name, task, (schema,), fixed, tuple(earlier), f"```sql\n{opening}", "query", to_python)

    def _chart(self) -> tuple[str, str]:
        """Its file and its kind."""
        job = self._job
        named = [
            name for name in [*job.survey.missing, *job.named] if file_suffix(name) in ("svg", "png", "pdf", "jpg")
        ]
        kinds = [word for word in re.findall(r"\w+", job.request.lower()) if word in CHART_KINDS]
        free = free_name(str(self._parts.tool.workspace / "chart.svg")).replace("\\", "/").rpartition("/")[2]
        return named[0] if named else free, kinds[-1] if kinds else "bar"

    def _python(self, name: str, front: Front, opening: str, *facts: str) -> Approach:
        """A small model copies the last program, so work on files as such is shown only others of its kind."""
        shown = [step for step in self._earlier() if step.code and not query_in(step.code)]
        shown = [step for step in shown if self._job.intent.subject != "files" or step.subject == "files"][-2:]
        earlier = tuple((TASK_HEADING.format(task=step.request), fenced(step.code)) for step in shown)
        task = self._task([step for step in self._job.thread.topic if step not in shown])
        return Approach(name, task, facts, front.messages(self._with_examples), earlier, f"```python\n{opening}")

    def _by_names(self, files: list[str]) -> Approach:
        facts, front = (f"Files: {', '.join(files)}",), MOVES_FRONT.messages()
        from_words = functools.partial(code_from_names, files=files)
        approach = Approach("folder-names", self._task(list(self._job.thread.topic)), facts, front, opening="Do:")
        return approach._replace(blocks="declared", from_words=from_words, only_names_moves=True)

    def _on_text(self, paths: list[str]) -> Approach:
        """Told in words which file to open, a small model takes a wrong path."""
        front = TEXT_FRONT if self._kind == "change" else TEXT_QUESTION_FRONT
        if len(paths) > 1:
            front = TEXTS_FRONT if self._kind == "change" else front
            facts = self._facts if sum(map(len, self._facts)) <= MAX_SHOWN_TEXTS_CHARS else self._facts[:1]
            return self._python("text", front, f"paths = [{', '.join(map(quoted_path, paths))}]\n", *facts)
        return self._python("text", front, f"path = {quoted_path(paths[0])}\n", *self._facts)

    def _working(self) -> Approach:
        from_words = functools.partial(code_from_working, question=self._job.text)
        task = "\n".join([*(one_line(text, 200) for text in self._job.thread.talk), self._job.text])
        return Approach("working", task, front=WORKING_FRONT.messages(), blocks="declared", from_words=from_words)

    def _from_skill(self) -> list[Approach]:
        if not (skill := self._parts.memory.nearest_skill(self._job.text)):
            return []
        plain = self._unaided()
        example = WORKED_EXAMPLE.format(task=skill[0], code=fenced(skill[1]))
        return [plain._replace(name="skills", task=f"{example}\n\n{plain.task}")]

    def _unaided(self, opens: bool = True) -> Approach:
        """In the conversation itself."""
        job = self._job
        if self._kind == "talk":
            return Approach("talk", job.wording, self._facts, blocks="declared" if job.intent.reviews else "leading")
        facts = [job.survey.listing, *self._facts]
        if self._kind == "answer":
            facts += [NO_SUCH_FILE.format(name=name) for name in job.survey.missing[:2]]
        if job.intent.subject == "chart":
            facts.append(CHART_HINT)
        request = ASK_FOR_VALUE if self._kind == "answer" else ASK_FOR_CHANGE
        if (self._kind == "unstated" or job.attached) and not job.intent.needs_run:
            request = ""
        return Approach(
            "plain", f"{job.wording}\n{request}".strip(), tuple(facts), opening="```python\n" if opens else ""
        )


def holds_rows(path: str) -> bool:
    """Whether CREATE TABLE can save it."""
    return file_suffix(path) in ("csv", "tsv", "psv", "xlsx", "json", "jsonl", "ndjson")
