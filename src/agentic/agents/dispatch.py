"""Puts the roles together for one task, and hands each just what it needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from agentic.agents.aids.approaches import Aids
from agentic.agents.attempts import Attempts, Policy, SkipWatch
from agentic.agents.checks.agreement import Agreement, repeats_output
from agentic.agents.coder import Coder
from agentic.agents.dialogue import Dialogue
from agentic.agents.ending import StepEnding
from agentic.agents.jobs import JobMaker
from agentic.agents.planner import Planner
from agentic.agents.profile import Profile, profile_for
from agentic.agents.prompts import EARLIER_LESSON, OUTSIDE_FUNCTIONS
from agentic.agents.reasoning import DEPTHS, ReasoningEngine
from agentic.agents.reviewer import Reviewer
from agentic.agents.steps import TaskSteps
from agentic.agents.subagent import SubAgent
from agentic.agents.work import Attempt, Conclusion, ContractKind, Finding, Job, Outcome, Setback
from agentic.app.open_session import OpenSession
from agentic.base.config import Config
from agentic.base.errors import AgenticError
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.approval import ApprovalGate
from agentic.features.team.acting import Acting
from agentic.features.team.agents import AgentFolder
from agentic.features.team.drafts import DraftingReplies, SpareSlots, StepDrafts
from agentic.features.team.runner import GuardedRunner
from agentic.features.team.steps import LabelKeeper, independent_steps
from agentic.model.backend import Backend
from agentic.model.reply import ReplyParser
from agentic.model.transcript import Transcript
from agentic.reading.looker import Looker
from agentic.session.task import Step, Task, without_notes
from agentic.session.turn import Turn
from agentic.workspace.survey import Surveyor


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
    agents: AgentFolder
    slots: int
    claim_workspace: Callable[[], bool]  # waits for background tasks; True if there were any
    until: str = ""


def surveyor_for(opened: OpenSession, transcript: Transcript) -> Surveyor:
    budget = min(transcript.chars(transcript.window // 4), 6000)
    return Surveyor(
        opened.session.workspace, opened.tool.can_read, opened.tool.describe_file, budget, opened.index.expect
    )


class Dispatch:
    def __init__(
        self,
        task: Task,
        turn: Turn,
        level: str,
        opened: OpenSession,
        dialogue: Dialogue,
        settings: TurnSettings,
        acting: Acting,
    ) -> None:
        self._task, self._turn, self._opened, self._dialogue, self._settings = task, turn, opened, dialogue, settings
        config, bus, asker, folder = settings.config, settings.bus, settings.asker, opened.session.folder
        limit = min(config.max_output_chars, dialogue.transcript.chars(dialogue.transcript.window // 6))
        self.engine = ReasoningEngine(level, settings.guided, bus, asker)
        self.runner = GuardedRunner(
            settings.claim_workspace, acting, task, turn, opened, settings.gate, config, bus, asker, limit
        )
        self.planner = Planner(folder, dialogue, settings.agents)
        self.steps = TaskSteps(task, self._do_step, self.planner, self.engine, dialogue, opened.board, bus)
        self.correction = ""  # for the step that is taken up next
        self._reviewer = Reviewer(folder, dialogue, self.runner, opened.checkpoints, opened.tool)
        self.spare_slots = SpareSlots(settings.slots)
        self._acting = acting
        self._drafts: dict[int, StepDrafts] = {}  # by the step's id
        self._labels: dict[str, ContractKind] = {}
        self._has_fallen_back = False

    @property
    def _profile(self) -> Profile:
        return profile_for(self._dialogue.transcript.backend.info)

    @property
    def _lessons(self) -> SubAgent:
        return SubAgent(self._opened.session.folder, self._acting.name or "coder")

    def _do_step(self, step: Step) -> Conclusion:
        agent = self._settings.agents.addressed(step.text)[0]
        if not agent:
            self._draw_later_steps()
        with self._acting.role_of(agent):
            return self._work_on(step)

    def _draw_later_steps(self) -> None:
        begun = replace(self._task, pending="-")  # so that making a job runs no tests
        for step in independent_steps(self._task)[: self.spare_slots.count]:
            if step.id not in self._drafts:
                job = self._job_for(begun, step, self._looker())
                self._attempts(step, job).draw_ahead(job, self._profile)

    def _looker(self) -> Looker:
        return Looker(self._opened, self._dialogue, self.runner, self._profile)

    def _job_for(self, task: Task, step: Step, looker: Looker) -> Job:
        opened, orchestrator = self._opened, LabelKeeper(self._dialogue, self._profile, self._labels)
        surveyor = surveyor_for(opened, self._dialogue.transcript)
        maker = JobMaker(opened.session.workspace, orchestrator, surveyor, self._reviewer, self._hints, looker)
        return self._acting.instruct(maker.job_for(task, step))

    def _work_on(self, step: Step) -> Conclusion:
        opened, bus, asker = self._opened, self._settings.bus, self._settings.asker
        looker = self._looker()
        job, self.correction = self._job_for(self._task, step, looker).with_correction(self.correction), ""
        outcome = self._attempts(step, job).solve(job, self._profile)
        if code := self._accepted_offer(job, outcome.attempt):
            self.runner.approve_once(code)
            job = replace(job, contract=job.contract._replace(kind="unstated"))
            outcome = self._attempts(step, job).solve(job, self._profile)
        outcome = self._acting.explain(outcome)
        conclusion = StepEnding(self._reviewer, self.runner, opened.checkpoints, bus, asker).conclude(job, outcome)
        conclusion = looker.conclude(job, outcome.attempt, conclusion)
        self._learn(job, outcome, conclusion)
        return conclusion

    def _attempts(self, step: Step, job: Job) -> Attempts:
        opened, settings = self._opened, self._settings
        config, bus, asker = settings.config, settings.bus, settings.asker
        skill = opened.memory.nearest_skill(job.text) if job.contract.kind != "talk" else None
        aids = Aids(opened.session.workspace, job, opened.tool.outline_tables, skill)
        policy = Policy(
            DEPTHS.get(self._acting.think, self.engine.depth),
            runs_freely=lambda: not settings.gate.asks,
            checks_freely=lambda: settings.gate.mode == "yolo",
            approaches=aids.approaches,
            called_for=aids.after,
            agree=functools.partial(Agreement(opened.checkpoints, opened.tool.table_change).holds, task=job.text),
            echoes=functools.partial(repeats_output, self._earlier_output() if job.contract.follows else ""),
            evaluate=self._evaluate,
            fall_back=self._fall_back,
            watch_for_skip=settings.watch_for_skip,
            deadline=settings.deadline,
            vary=settings.vary,
        )
        known_issue, drafts = opened.memory.known_issue, self._drafts.setdefault(step.id, {})
        replies = DraftingReplies(
            self.spare_slots,
            drafts,
            self._dialogue,
            opened.packages,
            opened.checkpoints,
            known_issue,
            config,
            bus,
            asker,
        )
        coder = Coder(replies, self.runner, self._reviewer)
        return Attempts(coder, replies, self.runner, policy, bus, asker)

    def _earlier_output(self) -> str:
        last = next(self._opened.session.journal.backwards("turn"), None)
        kept = [run for run in (Turn.from_record(last).runs if last else ()) if run.kept]
        return without_notes(kept[-1].output) if kept else ""

    def _hints(self, text: str) -> list[str]:
        functions, lesson = self._opened.tool.relevant_functions(text), self._lessons.lesson_for(text)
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
        self._turn.problems += [one_line(setback.reason, 200) for setback in outcome.setbacks]
        # One with a remedy is the user's to mend, and a lesson that names a missing package makes a model import it.
        problems = [one_line(setback.reason, 200) for setback in outcome.setbacks if not setback.remedy]
        good = conclusion.status == "done"
        if self._turn.runs or self._acting.name:
            self._lessons.tally(good, job.text, f"avoid {problems[-1]}" if problems and good else "")
        if self._turn.runs:
            self._reviewer.tally(good, job.text, conclusion.reason)
