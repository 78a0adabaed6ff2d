"""Walks one step down the parts of a turn: intent, brief, attempts, answer."""

from dataclasses import replace

from agentic.agents.aids.approaches import Aids
from agentic.agents.answer import StepEnding
from agentic.agents.attempts import Attempts
from agentic.agents.brief import Briefing
from agentic.agents.coder import Coder, Corrected
from agentic.agents.cross_check import CrossCheck
from agentic.agents.orchestrator import classify, intent_kind
from agentic.agents.parts import SessionParts, TurnSettings
from agentic.agents.planner import Planner
from agentic.agents.prompts import IS_INSTEAD
from agentic.agents.questions import asking
from agentic.agents.reasoning import DEPTHS, ReasoningEngine
from agentic.agents.replies import ReplySource
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.setbacks import LEFT_UNDONE
from agentic.agents.steps import TaskSteps
from agentic.agents.subagent import SubAgent
from agentic.agents.thread import Thread
from agentic.agents.work import Attempt, Conclusion, Intent, Job, Outcome
from agentic.base.text import one_line
from agentic.model.dialogue import Dialogue
from agentic.session.task import Option, Question, Step, Task
from agentic.session.turn import Turn, WorkDone


class Dispatch:
    """For one task."""

    def __init__(
        self,
        task: Task,
        turn: Turn,
        thread: Thread,
        level: str,
        parts: SessionParts,
        dialogue: Dialogue,
        settings: TurnSettings,
    ) -> None:
        self._task, self._turn, self._thread = task, turn, thread
        self._parts, self._dialogue, self._settings = parts, dialogue, settings
        config, bus, asker, folder = settings.config, settings.bus, settings.asker, parts.session.folder
        limit = min(config.max_output_chars, dialogue.transcript.chars(dialogue.transcript.window // 6))
        self.engine = ReasoningEngine(level, settings.guided, bus, asker)
        self.runner = CodeRunner(task, turn, parts, settings.gate, config, bus, asker, limit)
        self.runner.only_reads = lambda: settings.actor.only_reads
        self.planner = Planner(folder, dialogue, settings.actor.descriptions())
        self.steps = TaskSteps(task, self._do_step, self.planner, self.engine, parts.board, bus)
        self._reviewer = Reviewer(parts, dialogue, self.runner)
        self._briefing = Briefing(task, parts, dialogue, self.runner, self._reviewer, settings.actor)
        self._option: Option | None = None  # the user's answer, for the step that is taken up next
        self._correction = ""

    def take_answer(self, option: Option | None, words: str) -> None:
        self._option, self._correction = option, "" if option else words
        if self._correction and (question := self._task.question):
            if question.options:  # the words are taken to correct the first result
                self._task.pending = question.options[0].code
            else:
                self._correction = f"{question.text} {words}"
        self._task.question = None

    def _do_step(self, step: Step) -> Conclusion:
        option, correction, self._option, self._correction = self._option, self._correction, None, ""
        with self._settings.actor.role_of(self._settings.actor.addressed(step.text)[0]):
            request = f"{step.text}\n{step.stands_for}".strip()
            intent = self._intent_of(step, request)
            with self._parts.changing(now=intent.kind == "change"):
                if not (option or correction) and (question := self._question_on_undoing(request, intent)):
                    return asking(self._task, question)
                if option and option.action == "undo":
                    self._settings.bus.notice(f"Undo: {self._parts.undo_history.undo(1, self._settings.asker).line()}.")
                is_fresh = not correction and not (option and (option.code or option.action in ("keep", "stop")))
                job = self._briefing.job_for(request, intent, self._thread, may_read=is_fresh)
                if correction:
                    job = self._corrected(job, self._task.pending, correction)
                while True:
                    try:
                        return self._work_on(step, job, option)
                    except Corrected as corrected:
                        job, option = self._corrected(job, corrected.code, corrected.words), None

    def _question_on_undoing(self, request: str, intent: Intent) -> Question | None:
        """A correction that is made on top of the change that it corrects may leave both in the file."""
        last, task = self._thread.steps[-1:], self._task
        is_fresh = not (task.planned or task.runs or task.pending or self._settings.vary)
        if not (intent.kind == "change" and intent.follows and is_fresh and last and last[0].written):
            return None
        undoable = [changes for _, changes in self._parts.undo_history.files()[-1:]]
        if not undoable or not {*last[0].written} <= {*undoable[0].created, *undoable[0].changed}:
            return None
        if self._dialogue.label(IS_INSTEAD, f"{one_line(last[0].request, 200)} / {request}") != "instead":
            return None
        options = (Option("Yes, and do this in its place", "undo"), Option("No, do this as well", "run"))
        return Question(f"Shall I first take back what I did last ({undoable[0].line()})?", options)

    def _intent_of(self, step: Step, request: str) -> Intent:
        task = self._task
        intent = Intent(intent_kind(task.contract), task.subject, bool(task.follows), file=next(iter(task.files), ""))
        if task.planned or step.text != task.goal:
            intent = self._label_work(request, self._thread)
        needs_run = task.needs_run or (task.planned and not task.in_parts)
        return intent._replace(needs_run=needs_run, reviews=task.kind == "review")

    def _label_work(self, text: str, thread: Thread) -> Intent:
        intent = classify(text, thread, self._briefing.clues_in(text, thread), self._parts.tool, self._dialogue)
        return Intent("unstated") if intent.kind == "talk" else intent

    def _corrected(self, job: Job, code: str, words: str) -> Job:
        """A correction is a follow-up to code that does not stand, so it can change the files as well."""
        self._task.pending = ""
        self._parts.tool.admit(words)
        self.runner.begin_attempt()
        intent = job.intent
        turned_down = WorkDone(job.request, code, (), job.files, intent.kind, intent.subject, intent.follows)
        thread = job.thread.extended(turned_down)
        intent = self._label_work(words, thread)._replace(follows=True, needs_run=False)
        if intent.kind == "unstated":
            intent = intent._replace(kind=job.intent.kind, subject=job.intent.subject)
        elif intent.kind == "answer" and job.intent.kind == "change":  # what was to be changed still is
            intent = intent._replace(kind="change")
        return self._briefing.job_for(words, intent, thread)

    def _work_on(self, step: Step, job: Job, option: Option | None) -> Conclusion:
        parts, settings = self._parts, self._settings
        replies = ReplySource(self._dialogue, parts, settings.config, settings.bus)
        coder = Coder(replies, self.runner, self._reviewer, parts, settings)
        depth = DEPTHS.get(settings.actor.think, self.engine.depth)
        cross_check = CrossCheck(replies, parts, settings, depth)
        attempts = Attempts(
            Aids(job, parts, self._dialogue), coder, cross_check, self._reviewer, self.engine, depth, settings
        )
        if option and option.action == "stop":
            outcome = Outcome(Attempt(failure=LEFT_UNDONE))
        else:
            job = self._with_option(job, option) if option else job
            outcome = attempts.solve(job)
        if self._reviewer.was_a_change(job, outcome):
            self.runner.begin_attempt()
            as_change = job.intent._replace(kind="change")
            return self._work_on(step, self._briefing.job_for(job.request, as_change, job.thread), None)
        ending = StepEnding(self.runner, parts, settings)
        conclusion = self._briefing.with_sources(job, outcome.attempt, ending.conclude(job, outcome))
        replies.close(job, outcome.attempt, conclusion)
        self._turn.model = self._dialogue.transcript.info.name
        if not conclusion.question:
            self._record(step, job, outcome, conclusion)
        elif job.thread != self._thread and not self._task.planned:  # the question is on the request as corrected
            step.stands_for = f"{step.stands_for}\n{job.request}".strip()
        return conclusion

    def _with_option(self, job: Job, option: Option) -> Job:
        if option.reading:
            self._parts.tool.readings.choose(option.reading[0], option.reading[1], option.reading[2])
        if option.code and option.was_approved and self._settings.gate.asks:
            self.runner.approve_once(option.code)
        elif option.code:
            self._task.pending = option.code
        return replace(job, is_settled=not option.reading and (bool(option.code) or option.action == "keep"))

    def _record(self, step: Step, job: Job, outcome: Outcome, conclusion: Conclusion) -> None:
        """In the thread, and in the roles' lessons."""
        good = conclusion.status == "done"
        if done := self._briefing.work_done(job, outcome.attempt if good else Attempt()):
            corrected = job.thread.steps[-1:] if job.thread != self._thread else ()
            steps = [*(one._replace(code="") for one in corrected), done]
            self._turn.work += steps
            self._thread = self._thread.extended(*steps)
        if not good and self._task.in_parts and job.intent.kind == "answer":  # no other part waits for a question
            for other in self._task.steps:
                other.needs = [need for need in other.needs if need != step.id]
        self._turn.problems += [one_line(setback.reason, 200) for setback in outcome.setbacks]
        # One with a remedy is the user's to mend, and a lesson that names a missing package makes a model import it.
        problems = [one_line(setback.reason, 200) for setback in outcome.setbacks if not setback.remedy]
        if self._turn.runs or self._settings.actor.name:
            lessons = SubAgent(self._parts.session.folder, self._settings.actor.name or "coder")
            lessons.tally(good, job.text, f"avoid {problems[-1]}" if problems and good else "")
        if self._turn.runs:
            self._reviewer.tally(good, job.text, conclusion.reason)
