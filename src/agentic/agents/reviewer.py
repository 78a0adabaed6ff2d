"""The Reviewer: findings from the checks. The model's opinion can add a doubt or excuse a loss, and no more."""

import re
from collections.abc import Callable, Iterable, Sequence

from agentic.agents.account import facts_of, has_read, program_of
from agentic.agents.aids.sql import query_in
from agentic.agents.checks.documents import flattened_documents
from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.files import broken_files, broken_imports, copied_functions, empty_files
from agentic.agents.checks.losses import deleted_files, lost_contents, made_up_inputs, thinned_tests
from agentic.agents.checks.project_tests import ProjectTests
from agentic.agents.checks.results import (
    absent_files,
    is_bare_figures,
    no_result,
    stray_query,
    swallowed_error,
    unread_files,
)
from agentic.agents.checks.stand_ins import plain_name, thing_lacking, unasked_columns
from agentic.agents.checks.targets import (
    changed_by_a_question,
    namesakes,
    other_file_written,
    unnamed_removals,
    unused_parameters,
)
from agentic.agents.checks.until import until_failure, until_findings
from agentic.agents.parts import SessionParts
from agentic.agents.prompts import (
    ASKS_TO_REMOVE,
    EARLIER_LESSON,
    HELPER_OR_FEATURE,
    HERE_OR_EVERYWHERE,
    IS_DERIVABLE,
    REVIEW_SCHEMA,
    REVIEW_WORK,
    SEE_OR_CHANGE,
    TOTAL_OR_EACH,
    USE_THE_COLUMNS,
    WAS_LOSS_ASKED,
)
from agentic.agents.runner import CodeRunner
from agentic.agents.subagent import SubAgent
from agentic.agents.work import Attempt, Finding, Job, Outcome, Result, Setback, Verdict
from agentic.base.text import head_and_tail, one_line
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.execution.tool import ToolResult
from agentic.model.dialogue import Dialogue
from agentic.model.reply import fenced
from agentic.session.task import Task
from agentic.workspace.survey import FileClues

CHECKS: tuple[Callable[[Evidence], Iterable[Finding]], ...] = (
    broken_files, broken_imports, copied_functions, empty_files, no_result, swallowed_error, absent_files,
    flattened_documents, changed_by_a_question, other_file_written, unnamed_removals, namesakes,
    unused_parameters, deleted_files, lost_contents, thinned_tests, made_up_inputs,
)  # fmt: skip
ABSENT_NAME = r"""^(?:KeyError: ['"](.+)['"]|.*no such column:? ['"]?(?:\w+\.)?([\w ]+))"""


def deletes_named_rows(job: Job, attempt: Attempt) -> bool:
    """The code is SQL that deletes only rows which the request names."""
    edits = [fact for fact in facts_of(attempt.facts, "query") if fact.get("verb") not in ("update", "insert")]
    if not edits or not query_in(program_of(attempt.runs)):
        return False
    said = f" {plain_name(job.request)} "
    return all(
        fact.get("verb") == "delete"
        and fact.get("values")
        and 2 * (fact.get("matched") or 0) <= (fact.get("total") or 0)
        and all(f" {plain_name(str(value))} " in said for value in fact["values"])
        for fact in edits
    )


class Reviewer(SubAgent):
    def __init__(self, parts: SessionParts, dialogue: Dialogue, runner: CodeRunner) -> None:
        super().__init__(parts.session.folder, "reviewer")
        self._parts, self._dialogue, self._runner = parts, dialogue, runner
        self._tests = ProjectTests(dialogue, runner, parts.checkpoints, parts.tool)

    def review(self, job: Job, attempt: Attempt) -> Verdict:
        """For an attempt whose last run ended cleanly."""
        evidence = Evidence(job, attempt.runs, self._parts.checkpoints, self._parts.tool.table_change)
        findings = [finding for check in CHECKS for finding in check(evidence)]
        findings += unread_files(job, attempt, self._parts.tool.workspace)
        findings += stray_query(job, attempt)
        if facts_of(attempt.facts, "renamed") and attempt.runs[-1].code.count("(") == 1:  # nothing is lost by that
            findings = [finding for finding in findings if finding.weight == "fault"]
        notes = [f"{name}: {change['text']}" for name, change in evidence.tables.items()]
        if any(finding.weight == "fault" for finding in findings):
            return Verdict(tuple(findings), notes=tuple(notes))
        until = until_findings(self._runner)
        tests = Verdict(tuple(until[0]), until[1]) if until else self._tests.after_change(evidence)
        return Verdict(self._weighed(job, attempt, [*findings, *tests.findings]), tests.tested, (*notes, *tests.notes))

    def column_replaced(self, job: Job, attempt: Attempt) -> Setback | None:
        """The model is asked only if an answer is empty, or rests on a column that the message does not point to."""
        if job.intent.kind != "answer" or job.is_settled:
            return None
        read = [str(name) for fact in facts_of(attempt.facts, "query")[-1:] for name in fact.get("columns") or ()]
        read += [str(name) for fact in facts_of(attempt.facts, "table") for name in fact.get("used") or ()]
        if not (unasked_columns(job, read) or (attempt.result and attempt.result.is_empty)):
            return None
        columns = {one["name"]: [column["name"] for column in one["columns"]] for one in job.tables}
        used = {table: names for table, names in columns.items() if not set(read).isdisjoint(names)}
        thing = thing_lacking(job.request, used or columns, self._dialogue) if columns else ""
        worked_out = " ".join(attempt.result.account if attempt.result else ()).partition(" in ")[0]
        absence = self.missing_column(job, thing) if thing and thing not in worked_out else None  # such as an average
        return absence if absence and absence.missing else None

    def _weighed(self, job: Job, attempt: Attempt, findings: list[Finding]) -> tuple[Finding, ...]:
        """A loss is a doubt unless the model, reading the message again with it in view, finds it asked for."""
        if job.is_settled:
            return tuple(one._replace(weight="loss", noted=True) if one.weight == "doubt" else one for one in findings)
        losses = Verdict(tuple(findings)).text_of("loss")
        is_only_loss = losses and all(finding.weight == "loss" for finding in findings)
        before = job.thread.steps[-1:] if job.intent.follows else ()  # "Bo too" needs the one before it
        requests = "\n".join([*(step.request for step in before if step.code), job.open_requests])
        asked = f"{one_line(requests[-400:], 400)} / {losses}"
        if is_only_loss and (
            self._is_a_removal(job, attempt, findings) or self._dialogue.label(WAS_LOSS_ASKED, asked) == "wanted"
        ):
            return tuple(findings)
        return tuple(one._replace(weight="doubt") if one.weight == "loss" else one for one in findings)

    def _is_a_removal(self, job: Job, attempt: Attempt, losses: list[Finding]) -> bool:
        """Shown a count of rows, a small model calls most removals damage. It reads the message alone far better."""
        if job.intent.follows and job.thread.steps[-1].kind == "answer":  # the rows may be meant as a filter
            return False
        if all(loss.noted for loss in losses) and deletes_named_rows(job, attempt):
            return True
        return [loss.lost for loss in losses] == ["a few rows"] and self.asks_to_remove(job)

    def asks_to_remove(self, job: Job) -> bool:
        return self._dialogue.label(ASKS_TO_REMOVE, job.request) == "remove"

    def wants_it_everywhere(self, job: Job) -> bool:
        return self._dialogue.label(HERE_OR_EVERYWHERE, job.request) == "everywhere"

    def was_a_change(self, job: Job, outcome: Outcome) -> bool:
        """That a message is a question is a guess, so it is read again when no query has an answer to it."""
        attempt = outcome.attempt
        if job.intent.kind != "answer" or not job.tables or job.is_settled or outcome.lasting:
            return False
        if any(setback.final or setback.missing or setback.question for setback in outcome.setbacks):
            return False
        is_fruitless = not attempt.failure.final if attempt.failure else attempt.result and attempt.result.is_empty
        return bool(is_fruitless) and self._dialogue.label(SEE_OR_CHANGE, job.request) == "change"

    def failure_beforehand(
        self, task: Task, kind: str, files: Sequence[str], clues: FileClues, text: str
    ) -> str | None:
        """What the user's own command or the tests print, if mending that may be the task. None if none ran."""
        if task.until:
            return until_failure(self._runner)
        before = self._tests.beforehand(files, clues.paths, text) if kind == "change" else None
        if before and before.output and (not before.ran or self._tests.is_to_mend(text, files) is False):
            return ""
        return before.output if before else None

    def only_wants_to_see(self, job: Job, attempt: Attempt) -> bool:
        """That a message asks for a change is a guess, so it is read again before that guess ends a task."""
        if job.intent.kind != "change" or job.intent.subject == "chart" or job.survey.missing:
            return False
        if job.files and attempt.runs and not has_read(job, program_of(attempt.runs), attempt.facts):
            return False
        has_something_to_show = attempt.runs[-1].printed if attempt.runs else not job.intent.needs_run
        return bool(has_something_to_show) and self._dialogue.label(SEE_OR_CHANGE, job.request) == "see"

    def wants_a_total(self, job: Job, result: Result) -> bool:
        return is_bare_figures(result) and self._dialogue.label(TOTAL_OR_EACH, job.text[-400:]) == "total"

    def wants_it_used(self, job: Job) -> bool:
        return self._dialogue.label(HELPER_OR_FEATURE, job.request) == "feature"

    def with_missing_column(self, job: Job, ran: ToolResult, setback: Setback) -> Setback:
        """For a run that raised. A name that is not in the user's words was only the model's slip."""
        absent = [str(word) for fact in facts_of(ran.facts, "query") for word in fact.get("absent") or ()]
        setback = setback._replace(absent_cells=tuple(word for word in absent if word.lower() in job.text.lower()))
        names = [str(fact.get("name")) for fact in ran.facts if fact.get("kind") == "missing"]
        if found := re.match(ABSENT_NAME, ran.error):
            names.append((found[1] or found[2]).strip())
        for name in (name.rpartition(".")[2] for name in names if job.tables and not setback.final):
            if len(name) > 2 and f" {plain_name(name)}" in f" {plain_name(job.text)}":
                absence = self.missing_column(job, name)
                if absence.missing:
                    return absence
        if found and found[1] and job.tables:  # a KeyError says nothing to someone who does not read Python
            columns = one_line(", ".join(column["name"] for table in job.tables for column in table["columns"]), 300)
            return setback._replace(reason=f"The code looked for {found[1]}, and the columns are {columns}.")
        return setback

    def missing_column(self, job: Job, name: str) -> Setback:
        """The claim is checked against the columns: the name may be one of them, or follow from them."""
        tables = [*job.tables, *job.other_tables]
        columns = list(dict.fromkeys(str(column["name"]) for table in tables for column in table["columns"]))
        known = {plain_name(known).removesuffix("s") for known in [*columns, *(table["name"] for table in tables)]}
        listed = one_line(", ".join(columns), 500)
        if (
            plain_name(name).removesuffix("s") in known
            or self._dialogue.label(IS_DERIVABLE, f"{listed} / {name}") == "yes"
        ):
            return Setback(f"No query was found that works out {name}.", USE_THE_COLUMNS)
        files = list(dict.fromkeys(str(table["file"]) for table in job.tables))
        reason = f"There is no column for {name} in {name_paths(files, 3)}."
        return Setback(reason, remedy=f"Say which column to use: {one_line(listed, 300)}.", missing=name)

    def objection(self, job: Job, attempt: Attempt, result: Result) -> str:
        """The model's opinion of work that has passed the checks."""
        diff, lesson = self._parts.checkpoints.diff(*attempt.span), self.lesson_for(job.text)
        shown = [fenced(head_and_tail(result.code, 2000)), fenced(head_and_tail(diff or result.text, 2000), "text")]
        if lesson:
            shown.append(EARLIER_LESSON.format(lesson=lesson))
        question = REVIEW_WORK.format(work="\n".join(shown), task=head_and_tail(job.text, 1500))
        verdict = self._dialogue.ask("reviewer", question, REVIEW_SCHEMA, 80)
        if verdict.get("correct") is not False:
            return ""
        return one_line(str(verdict.get("problem") or "It gave no reason."), 200)
