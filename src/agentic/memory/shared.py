"""Memory across sessions: what reflection writes after a task, and what later tasks read of it."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.errors import UsageError
from agentic.base.text import count_of, one_line
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import (
    GLOBAL_MEMORY_FILES,
    SESSION_MEMORY_FILES,
    SKILLS_MD,
    create_memory_files,
    is_own,
    own_item,
    read_entries,
    with_own_lines,
)
from agentic.memory.library import MemoryLibrary, file_stamp, with_memory_lock
from agentic.memory.markdown import (
    add_lines,
    edit_items,
    fenced_python,
    flatten,
    format_item,
    format_section,
    note_number,
    read_items,
    read_sections,
    without_sections,
)
from agentic.memory.statements import mask_secrets, without_retracted
from agentic.memory.words import share_of, term_set, text_key
from agentic.session.turn import CodeRun, Turn

MAX_LESSONS, MAX_SKILL_CHARS = 200, 2000  # lessons in a file; past that, our oldest quarter goes


class MemoryLevel(NamedTuple):
    """A Markdown list in agentic_memory/ that is recalled and searched like the others."""

    library: MemoryLibrary
    file: str

    @property
    def path(self) -> Path:
        return self.library.path("", self.file)

    @with_memory_lock
    def add(self, text: str, everywhere: bool = True) -> None:
        """Add an entry, for all projects or only for this one."""
        line = format_item(mask_secrets(text), {"project": "" if everywhere else self.library.project})
        self.library.update("", self.file, lambda old: add_lines(old, [line]), sync=True)

    @with_memory_lock
    def entries(self) -> list[str]:
        return [item.text for item in read_items(self.library.read("", self.file))]


class GlobalMemoryManager:
    """The files of agentic_memory/. A line with a project in its comment holds only there."""

    def __init__(self, library: MemoryLibrary) -> None:
        self.library = library
        self._counts: dict[str, tuple[str, int]] = {}
        with library.locked():
            create_memory_files(library.home.memory, GLOBAL_MEMORY_FILES, library.bus)

    @with_memory_lock
    def add_level(self, name: str, entries: Iterable[str] = ()) -> MemoryLevel:
        file = f"{name.upper()}.md"
        taken = {known.upper() for known in (*GLOBAL_MEMORY_FILES, *SESSION_MEMORY_FILES, "TODO.md")}
        if not re.fullmatch(r"[A-Za-z]\w{0,39}", name) or file.upper() in taken:
            raise UsageError(f"A memory level cannot be called {name!r}.", "Use a new name, of letters and digits.")
        self.library.update("", file, str)
        if file not in self.library.global_files:
            self.library.global_files.append(file)
        level = MemoryLevel(self.library, file)
        for text in entries:
            if flatten(mask_secrets(text)) not in level.entries():
                level.add(text)
        return level

    def categories(self) -> dict[str, str]:
        """What /global and /edit call each file."""
        files = dict.fromkeys((*GLOBAL_MEMORY_FILES, *self.library.global_files))
        return {name[:-3].lower().removeprefix("user_").removesuffix("_log"): name for name in files}

    @with_memory_lock
    def record_benchmark(self, text: str) -> None:
        self.library.update("", "BENCHMARKS.md", lambda old: add_lines(old, [format_item(mask_secrets(text))]))
        self.write_index()

    @with_memory_lock
    def benchmarks(self) -> str:
        return "\n".join(item.text for item in read_items(self.library.read("", "BENCHMARKS.md")))

    def _lessons(self, name: str, kind: str) -> list[MemoryEntry]:
        self.library.verify([""])
        index = self.library.index
        where = "folder = '' AND name = ? AND kind = ? AND entries.id + 0 BETWEEN ? AND ? ORDER BY entries.id DESC"
        found = [row for span in index.ranges(self.library.project) for row in index.entries(where, name, kind, *span)]
        retractions = self.library.retractions(replaced=True)

        def holds(entry: MemoryEntry) -> bool:
            whole = f"{entry.text}\n{entry.notes.get('code', '')}".strip()
            return not entry.at or without_retracted(whole, entry.at, retractions) == whole

        return list(filter(holds, found)) if retractions else found

    @with_memory_lock
    def nearest_skill(self, query: str) -> tuple[str, str] | None:
        """A task much like this one, and the code that passed its checks."""
        asked = term_set(query[:2000])

        def nearness(skill: MemoryEntry) -> float:
            terms = set(skill.terms.split())
            return min(share_of(asked, terms), share_of(terms, asked))

        best = max(self._lessons(SKILLS_MD, "skill"), key=nearness, default=None)
        if best is None or nearness(best) < 0.5:
            return None
        fenced = re.search(r"(?ms)^(`{3,})[^`\n]*\n(.*?)\n\1\s*$", best.notes["code"])
        return best.text, fenced[2] if fenced else best.notes["code"]

    @with_memory_lock
    def known_issue(self, error: str) -> str:
        """What got past this error before."""
        terms = term_set(error[:300])
        for issue in self._lessons("ISSUES.md", "issue"):
            named = term_set(issue.text.partition(" Workaround:")[0])
            if share_of(named, terms) >= 0.8 and ("Workaround:" in issue.text or "auto" not in issue.notes):
                return issue.text
        return ""

    def reflect(self, turn: Turn) -> None:
        """Write what a finished task teaches. Outcomes are the checks', never the model's opinion."""
        task, passed = task_title(turn), turn.status == "done"
        work = f"{turn.model or 'The model'} on {turn.route or 'code'} tasks"
        if passed and turn.checked:
            self._learn_skill(task, "\n".join(run.code for run in turn.runs if run.kept and not run.error))
            self._tally("STRENGTHS.md", [work], "passed its checks")
        elif not passed:
            self._tally("WEAKNESSES.md", [work], "failed")
        errors = {run.error: run for run in turn.runs if run.error}
        self._tally("WEAKNESSES.md", {f"{work}, with {error.partition(':')[0][:40]}" for error in errors}, "raised")
        cure = next((run for run in reversed(turn.runs) if run.kept and not run.error), None) if passed else None
        for error, failed in list(errors.items())[:3]:
            self._add_lesson("ISSUES.md", issue_subject(error), workaround(failed, cure) if cure else " Unsolved.")
        if turn.problems or errors or not passed:
            why = one_line("; ".join([*turn.problems, *errors][:2]), 200) or "no run passed the checks"
            self._add_lesson(
                "INSIGHTS.md",
                insight_subject(task),
                f" {'first went wrong' if passed else 'failed'}: {why}",
            )
        code = "\n".join(run.code for run in turn.runs)
        modules = set(re.findall(r"(?m)^[ \t]*(?:import|from) (\w+)", code))
        self._tally(
            "TOOLS_LOG.md", ["python_exec", *(f"module {name}" for name in sorted(modules)[:8])], "used in a task"
        )
        self.write_index()

    def _tally(self, name: str, subjects: Iterable[str], verb: str) -> None:
        def counted(text: str) -> str:
            for subject in subjects:
                head = f"{flatten(mask_secrets(subject))}: {verb} "
                earlier = [item for item in read_items(text) if is_own(item) and item.text.startswith(head)]
                count = int(sum(note_number(item.notes, "count") for item in earlier)) + 1
                line = own_item(head + count_of(count, "time"), count=count)
                replaced = {item.first: line if item is earlier[0] else "" for item in earlier}
                text = edit_items(text, lambda item: replaced.get(item.first)) if earlier else add_lines(text, [line])  # noqa: B023
            return text

        if subjects:
            self.library.update("", name, counted)

    def _origin(self) -> dict[str, str]:
        session = self.library.session.id if self.library.session else ""
        return {"project": self.library.project, "at": f"{time.time():.3f}", "session": session}

    def _add_lesson(self, name: str, subject: str, lesson: str) -> None:
        """Add a line in place of ours on the same subject, though never "Unsolved" in place of a workaround."""
        subject, project = flatten(mask_secrets(subject)), self.library.project

        def added(text: str) -> str:
            ours = list(filter(is_own, read_items(text)))
            same = [item for item in ours if item.text.startswith(subject) and item.notes.get("project") == project]
            if same and lesson == " Unsolved.":
                return text
            dropped = {item.first for item in same + surplus_lessons(ours)}
            line = own_item(subject + mask_secrets(lesson), **self._origin())
            return add_lines(edit_items(text, lambda item: "" if item.first in dropped else None), [line])

        self.library.update("", name, added)

    def _learn_skill(self, task: str, code: str) -> None:
        if not code or len(code) > MAX_SKILL_CHARS:
            return
        body, project = fenced_python(mask_secrets(code)), self.library.project
        notes = {"auto": text_key(flatten(task + " " + body))[:6], **self._origin()}

        def added(text: str) -> str:
            sections = read_sections(text)
            ours = [s for s in sections if s.notes.get("auto") == text_key(flatten(f"{s.title} {s.text}"))[:6]]
            dropped = [s for s in ours if s.title == flatten(task) and s.notes.get("project") == project]
            dropped += surplus_lessons(ours)
            return without_sections(text, dropped.__contains__) + format_section(2, task, body, notes)

        self.library.update("", SKILLS_MD, added)

    def write_index(self) -> None:
        """INDEX.md says how much each file holds. Lines that the user added stay."""
        lines = []
        for category, name in list(self.categories().items())[1:]:
            stamp = file_stamp(self.library.path("", name))
            if self._counts.get(name, (None,))[0] != stamp:
                self._counts[name] = stamp, len(list(read_entries(name, self.library.read("", name))))
            lines.append(own_item(f"[{category}]({name}): {self._counts[name][1]:,}"))
        self.library.update("", "INDEX.md", lambda text: with_own_lines(text, lines))


def surplus_lessons(ours: list[Any]) -> list[Any]:
    return ours[: MAX_LESSONS // 4] if len(ours) >= MAX_LESSONS else []


def task_title(turn: Turn) -> str:
    return one_line(mask_secrets(turn.query[:2000]), 300)


def issue_subject(error: str) -> str:
    return one_line(error, 160)


def insight_subject(task: str) -> str:
    return f'The task "{one_line(task, 120)}"'


def workaround(failed: CodeRun, cure: CodeRun) -> str:
    """The lines by which the code that worked differs from the code that did not."""
    before = {line.strip() for line in failed.code.split("\n")}
    changed = [line.strip() for line in cure.code.split("\n") if line.strip() not in before and line.strip()]
    return " Workaround: " + (one_line("; ".join(changed), 240) or "run it again")
