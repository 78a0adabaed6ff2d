"""Puts the roles together for one task, and hands each just what it needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from agentic.agents.aids.approaches import Aids
from agentic.agents.attempts import Attempts, Policy, SkipWatch
from agentic.agents.checks.agreement import Agreement
from agentic.agents.coder import Coder
from agentic.agents.dialogue import Dialogue
from agentic.agents.ending import StepEnding
from agentic.agents.jobs import JobMaker
from agentic.agents.look_first import Looker
from agentic.agents.open_session import OpenSession
from agentic.agents.orchestrator import Orchestrator
from agentic.agents.planner import Planner
from agentic.agents.profile import Profile, profile_for
from agentic.agents.prompts import EARLIER_LESSON, OUTSIDE_FUNCTIONS
from agentic.agents.reasoning import ReasoningEngine
from agentic.agents.replies import ReplySource
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.steps import TaskSteps
from agentic.agents.subagent import SubAgent
from agentic.agents.survey.facts import Surveyor
from agentic.agents.work import Attempt, Conclusion, Finding, Job, Outcome, Setback
from agentic.base.config import Config
from agentic.base.errors import AgenticError
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.approval import ApprovalGate
from agentic.model.backend import Backend
from agentic.model.reply import ReplyParser
from agentic.session.task import Step, Task
from agentic.session.turn import Turn


@dataclass(frozen=True)
class TurnSettings:
    config: Config
    bus: EventBus
    asker: Asker
    gate: ApprovalGate
    connect: Callable[[str], Backend]
    watch_for_skip: SkipWatch | None
    deadline: float
    guided: bool
    vary: bool  # /retry


def surveyor_for(opened: OpenSession, dialogue: Dialogue) -> Surveyor:
    budget = min(dialogue.transcript.chars(dialogue.transcript.window // 4), 6000)
    return Surveyor(
        opened.session.workspace, opened.tool.can_read, opened.tool.describe_file, budget, opened.index.expect
    )


class Dispatch:
    def __init__(
        self, task: Task, turn: Turn, level: str, opened: OpenSession, dialogue: Dialogue, settings: TurnSettings
    ) -> None:
        self._task, self._turn, self._opened, self._dialogue, self._settings = task, turn, opened, dialogue, settings
        config, bus, asker, folder = settings.config, settings.bus, settings.asker, opened.session.folder
        limit = min(config.max_output_chars, dialogue.transcript.chars(dialogue.transcript.window // 6))
        self.engine = ReasoningEngine(level, settings.guided, bus, asker)
        self.runner = CodeRunner(task, turn, opened, settings.gate, config, bus, asker, limit)
        self.planner = Planner(folder, dialogue)
        self.steps = TaskSteps(task, self._do_step, self.planner, self.engine, dialogue, opened.board, bus)
        self.correction = ""  # for the step that is taken up next
        self._reviewer = Reviewer(folder, dialogue, self.runner, opened.checkpoints, opened.tool)
        self._coders_lessons = SubAgent(folder, "coder")
        self._has_fallen_back = False

    @property
    def _profile(self) -> Profile:
        return profile_for(self._dialogue.transcript.backend.info)

    def _do_step(self, step: Step) -> Conclusion:
        opened, bus, asker = self._opened, self._settings.bus, self._settings.asker
        orchestrator, surveyor = Orchestrator(self._dialogue, self._profile), surveyor_for(opened, self._dialogue)
        looker = Looker(opened, self._dialogue, self.runner, self._profile)
        maker = JobMaker(opened.session.workspace, orchestrator, surveyor, self._reviewer, self._hints, looker)
        job, self.correction = maker.job_for(self._task, step).with_correction(self.correction), ""
        outcome = self._solve(job)
        if code := self._accepted_offer(job, outcome.attempt):
            self.runner.approve_once(code)
            outcome = self._solve(job := replace(job, contract=job.contract._replace(kind="unstated")))
        conclusion = StepEnding(self._reviewer, self.runner, opened.checkpoints, bus, asker).conclude(job, outcome)
        conclusion = looker.conclude(job, outcome.attempt, conclusion)
        self._learn(job, outcome, conclusion)
        return conclusion

    def _solve(self, job: Job) -> Outcome:
        opened, settings = self._opened, self._settings
        config, bus, asker = settings.config, settings.bus, settings.asker
        skill = opened.memory.nearest_skill(job.text) if job.contract.kind != "talk" else None
        aids = Aids(opened.session.workspace, job, opened.tool.outline_tables, skill)
        policy = Policy(
            self.engine.depth,
            runs_freely=lambda: not settings.gate.asks,
            checks_freely=lambda: settings.gate.mode == "yolo",
            approaches=aids.approaches,
            agree=functools.partial(Agreement(opened.checkpoints, opened.tool.table_change).holds, task=job.text),
            evaluate=self._evaluate,
            fall_back=self._fall_back,
            watch_for_skip=settings.watch_for_skip,
            deadline=settings.deadline,
            vary=settings.vary,
        )
        known_issue = opened.memory.known_issue
        replies = ReplySource(self._dialogue, opened.packages, opened.checkpoints, known_issue, config, bus, asker)
        coder = Coder(replies, self.runner, self._reviewer)
        return Attempts(coder, replies, self.runner, policy, bus, asker).solve(job, self._profile)

    def _hints(self, text: str) -> list[str]:
        functions, lesson = self._opened.tool.relevant_functions(text), self._coders_lessons.lesson_for(text)
        hints = [OUTSIDE_FUNCTIONS.format(signatures="\n".join(functions))] if functions else []
        return [*hints, EARLIER_LESSON.format(lesson=lesson)] if lesson else hints

    def _accepted_offer(self, job: Job, attempt: Attempt) -> str:
        """Code in the midst of talk may be only an illustration, so it is offered even under /yolo."""
        if attempt.runs or job.contract.kind != "talk" or job.contract.reviews:
            return ""
        parser = ReplyParser("any")
        parser.feed(attempt.words[attempt.words.find("```python") :] if "```python" in attempt.words else "")
        if not (code := parser.finish()[1].code):
            return ""
        if (agreed := self._settings.asker.confirm("Run the code in this reply?")) is None:
            self._settings.bus.notice("The code in this reply was not run. Start a message with @coder to run code.")
        return code if agreed else ""

    def _evaluate(self, job: Job, attempt: Attempt) -> Attempt:
        """The model's objection is a doubt. The user's, under /guided, ends the attempt."""
        objection = self._reviewer.objection(job, attempt)
        change = self.engine.phase("Critical Evaluation", objection or "The work fits the task.")
        if change:
            return replace(attempt, failure=Setback(f"You asked for a change: {change}"), guidance=change)
        if change is None or not objection or not self._profile.plans:  # a small model objects to right and wrong alike
            return attempt
        doubt = Finding("doubt", f"The model's own review objects: {objection}")
        return replace(attempt, verdict=attempt.verdict._replace(findings=(*attempt.verdict.findings, doubt)))

    def _fall_back(self) -> Profile | None:
        name, bus = self._settings.config.fallback_model, self._settings.bus
        if not name or self._has_fallen_back:
            return None
        self._has_fallen_back = True
        try:
            self._dialogue.transcript.backend = backend = self._settings.connect(name)
        except AgenticError as error:
            bus.warn(f"The fallback model cannot take over. {error}")
            return None
        self._turn.model = backend.info.name
        bus.emit("phase", name=f"Fallback to {backend.info.name}", text="")
        return self._profile

    def _learn(self, job: Job, outcome: Outcome, conclusion: Conclusion) -> None:
        problems = [one_line(setback.reason, 200) for setback in outcome.setbacks]
        self._turn.problems += problems
        if self._turn.runs:
            good = conclusion.status == "done"
            self._coders_lessons.tally(good, job.text, f"avoid {problems[-1]}" if problems and good else "")
            self._reviewer.tally(good, job.text, conclusion.reason)
