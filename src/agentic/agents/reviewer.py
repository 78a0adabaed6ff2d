"""The Reviewer: plain checks first, and then, where depth calls for it, the model's opinion."""

import re

from agentic.agents.acceptance import checking_code, script_source
from agentic.agents.aids.absences import absent_function
from agentic.agents.aids.doubts import swallowed_error
from agentic.agents.aids.example_parts import EXAMPLE_NOUNS
from agentic.agents.checks import DiskReview
from agentic.agents.grounding import claimed_files, reports_output, unsupported_values
from agentic.agents.intent import has_word
from agentic.agents.prompts import EARLIER_LESSON, REVIEW_FOR_USER, REVIEW_SCHEMA, REVIEW_WORK
from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.subagent import SubAgent
from agentic.agents.workshop import Attempt, Job, switched_off
from agentic.base.errors import ContextOverflow
from agentic.base.text import head_and_tail, one_line
from agentic.model.reply import fenced


class Reviewer(SubAgent):
    role = "reviewer"

    def why_not_try(self, job: Job) -> str:
        """What a small model would make up, if it were asked."""
        if not self.shop.small_model or switched_off("checks"):
            return ""
        source = script_source(self.shop.workspace / job.module) if job.module in job.intent.existing else ""
        return absent_function(job, source) or self._out_of_reach(job)

    def _out_of_reach(self, job: Job) -> str:
        """With no address to go by, it makes up a server and a password."""
        shop, text = self.shop, job.intent.text
        if not job.intent.reaches_out or "://" in text:
            return ""
        if shop.tool.policy.network or shop.tool.relevant_functions(text):
            return ""
        return "The task needs something outside this computer, and code has no network. /allow net gives it one."

    def damage(self, job: Job, attempt: Attempt) -> list[str]:
        """Findings that only a rollback puts right."""
        if switched_off("checks") or not attempt.runs:
            return []
        stayed_inside = not any(run.irreversible or run.spawned or run.error for run in attempt.runs)
        if self.shop.small_model and job.intent.reaches_out and stayed_inside:
            attempt.hopeless = True
            return ["The task needs something outside this computer, and the code reached nothing there."]
        return list(self._disk(job, attempt).damage())[:3]

    def unfinished(self, job: Job, attempt: Attempt) -> list[str]:
        """Findings that more work may put right."""
        last = attempt.runs[-1]
        if last.error:
            return [f"The last run failed with {last.error}"]
        if switched_off("checks"):
            return []
        disk = self._disk(job, attempt)
        if not disk.changes and (caught := swallowed_error(last.code, last.printed)):
            return [f"The code caught an error and printed: {one_line(caught, 200)}"]
        findings = list(disk.unfinished())[:3] or self._untested(job, attempt)
        return findings or self._silence(job, attempt, bool(disk.changes))

    def unsupported(self, job: Job, attempt: Attempt, answer: str) -> list[str]:
        """What the answer reports, and nothing bears out."""
        if switched_off("checks"):
            return []
        sources = [message.content for message in self.shop.transcript.messages if message.role == "user"]
        sources = [text.replace(job.example, "") if job.example else text for text in sources]
        sources = [re.sub(r"(?m)^-- .*", "", text) for text in sources]  # samples, and no results
        counts = [len(job.task.steps), *(len(run.printed.split("\n")) for run in attempt.runs)]
        if attempt.runs:
            disk = self._disk(job, attempt)
            written = disk.written_text()
            sources += [*written, *disk.changes.created, *disk.changes.changed, *disk.changes.deleted]
            counts += [*map(len, (disk.changes.created, disk.changes.changed, disk.changes.deleted, written))]
            counts += [len(text.splitlines()) - header for text in written for header in (0, 1)]
        code = "\n".join(run.code for run in self.shop.turn.runs if run.kept)
        values = unsupported_values(answer, sources, code, counts)
        findings = [f"The answer reports {', '.join(values[:4])}, which the output does not show."] * bool(values)
        absent = [name for name in claimed_files(answer) if not self._exists(job, name)]
        return findings + [f"The answer speaks of {name}, which was not written." for name in absent]

    def misses_the_point(self, job: Job, attempt: Attempt, answer: str) -> bool:
        """Whether the answer tells of the worked example, or misses a result that can speak for itself."""
        findings = " ".join(self.unsupported(job, attempt, answer))
        output = attempt.runs[-1].printed.strip()
        is_short = job.intent.asks_value and 0 < len(output) < 200
        if re.search(r"\d|was not written", findings):  # work that was shaped by an example outlasts its telling
            return bool(job.example or job.query) and (not job.intent.wants_output or (is_short and "\n" not in output))
        said = f"{job.intent.text}\n{job.survey.text}\n{output}"
        borrowed = any(has_word(word, answer) and not has_word(word, said) for word in EXAMPLE_NOUNS)
        omits = is_short and not reports_output(answer, output, job.intent.text)
        return bool(job.example and (findings or borrowed)) or omits

    def failing_tests(self, job: Job) -> str:
        """Run the task's tests. Their output if they fail."""
        code = checking_code(job.tests, job.module, job.intent, job.script)
        if not code:
            return ""
        try:
            run, _ = CodeRunner(self.shop).run(job.task, code, job.tests, own=True)
        except CodeDeclined:
            return "you did not let them run."
        return head_and_tail(run.output.rpartition("Traceback")[0].strip() or run.error, 1200) if run.error else ""

    def objection(self, job: Job, attempt: Attempt) -> str:
        """The model's opinion of work that has passed the plain checks. It can only reject."""
        shop = self.shop
        diff = shop.checkpoints.diff(*attempt.span) if attempt.runs else ""
        lesson = self.lesson_for(job.intent.text)
        instruction = REVIEW_WORK.format(
            diff=f"{fenced(head_and_tail(diff, 2000), 'diff')}\n" if diff else "",
            task=job.intent.text,
            lessons=f"{EARLIER_LESSON.format(lesson=lesson)}\n" if lesson else "",
        )
        try:
            verdict = shop.transcript.branch_json(instruction, REVIEW_SCHEMA, 80)
        except ContextOverflow:
            return ""
        return (
            one_line(str(verdict.get("problem") or "No reason given."), 200) if verdict.get("correct") is False else ""
        )

    def review_request(self, query: str, named: list[str]) -> str:
        """The message for a review that the user asks for: of the files named, else of the latest changes."""
        shop = self.shop
        share = shop.transcript.chars(shop.transcript.window // 3) // max(len(named), 1)
        shown = [shop.tool.describe_file(name, share) for name in named]
        if not named and (diff := shop.undo_history.diff()):
            shown = [fenced(head_and_tail(diff, share), "diff")]
        return "\n\n".join([*shown, query, REVIEW_FOR_USER])

    def _silence(self, job: Job, attempt: Attempt, changed: bool) -> list[str]:
        last = attempt.runs[-1]
        if attempt.output.strip() or job.module:
            return []
        if job.intent.asks_value and has_word("how many|how much|tell me", job.step.text):
            return ["The code did not print the answer."]
        made_something = changed or last.spawned or last.irreversible or set(job.task.variables) - {job.starter.name}
        expected = job.intent.asks_value or job.starter.code
        return ["The code printed nothing and changed nothing."] * bool(expected and not made_something)

    def _untested(self, job: Job, attempt: Attempt) -> list[str]:
        if attempt.tested[0] != len(attempt.runs):
            attempt.tested = (len(attempt.runs), self.failing_tests(job))
        return [f"The tests do not pass: {attempt.tested[1]}"] * bool(attempt.tested[1])

    def _exists(self, job: Job, name: str) -> bool:
        known = self.shop.checkpoints.files(job.task.checkpoint) if job.task.checkpoint else ()
        return (self.shop.workspace / name).expanduser().exists() or any(path.endswith(name) for path in known)

    def _disk(self, job: Job, attempt: Attempt) -> DiskReview:
        return DiskReview(self.shop.checkpoints, self.shop.workspace, attempt.span, job.intent)
