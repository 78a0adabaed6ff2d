"""What a turn does with a message: it is classified, dispatched, and seen through."""

import contextlib

from agentic.agents.dialogue import Dialogue
from agentic.agents.dispatch import Dispatch, TurnSettings, surveyor_for
from agentic.agents.orchestrator import Orchestrator, split_role
from agentic.agents.planner import listed_steps
from agentic.agents.profile import Profile, profile_for
from agentic.agents.prompts import ANALYSIS_NOTE, REVIEW_FOR_USER
from agentic.agents.reasoning import choose_level
from agentic.agents.reinforcement import ReinforcementTracker
from agentic.agents.resuming import take_up
from agentic.agents.work import Conclusion
from agentic.app.open_session import OpenSession
from agentic.base.errors import UsageError
from agentic.base.text import head_and_tail
from agentic.features.team.acting import Acting
from agentic.features.team.agents import OwnAgent
from agentic.features.team.debate import Debate
from agentic.model.reply import fenced
from agentic.reading.files import FolderSearch
from agentic.session.plan_file import checklist_line
from agentic.session.task import Step, Task
from agentic.session.turn import Turn
from agentic.workspace.survey import Surveyor


def query_type(task: Task) -> str:
    if task.to_plan or task.planned:
        return "plan"
    if task.contract == "change":
        return "code" if any(name.endswith(".py") for name in task.files) else "files"
    return "chat" if task.contract == "talk" else "analysis" if task.files else "question"


class TurnWork:
    def __init__(
        self, turn: Turn, opened: OpenSession, dialogue: Dialogue, tracker: ReinforcementTracker, settings: TurnSettings
    ) -> None:
        self._turn, self._opened, self._dialogue = turn, opened, dialogue
        self._tracker, self._settings = tracker, settings
        self._acting = Acting(opened.tool, dialogue.transcript, settings.connect, settings.bus)
        self.task: Task | None = None

    # These follow the model, which an agent of the user's may change.
    @property
    def _profile(self) -> Profile:
        return profile_for(self._dialogue.transcript.backend.info)

    @property
    def _orchestrator(self) -> Orchestrator:
        return Orchestrator(self._dialogue, self._profile)

    @property
    def _surveyor(self) -> Surveyor:
        return surveyor_for(self._opened, self._dialogue.transcript)

    def handle(
        self, query: str, attached: str, earlier: Task | None, plan_only: bool = False, task_id: str = ""
    ) -> Conclusion:
        """`earlier` is the task of the turn before, if that was work."""
        agent, query = self._settings.agents.addressed(query)
        role, text = split_role(query)
        role = "planner" if plan_only else role
        addressee = agent.name if agent else role
        if not text.strip() and role != "reviewer":
            remedy = f"Say what @{addressee} should do." if addressee else "Type a task."
            raise UsageError("The message is empty.", remedy)
        if role == "planner":
            listed_steps(text)  # a list that is too long is refused before there is a task
        if earlier and earlier.status == "paused" and not (addressee or attached):
            follows = self._orchestrator.follows(text, self._surveyor.glance(text), earlier)
            if follows and self._opened.board.checklist(earlier):
                self._settings.bus.notice(f"Going on with the paused task {earlier.id}.")
                return self.resume(earlier, text)
            earlier = None
        task = Task(text, attached=attached, steps=[Step(1, text)], needs_run=role == "coder")
        task.id, task.to_plan, task.agent = task_id or task.id, role == "planner", agent.name if agent else ""
        if self._settings.until and role != "reviewer":
            task.until, task.needs_run = self._settings.until, True
        with self._acting.role_of(agent):
            self.task = task
            self._opened.board.add(task)  # before the first model call, so that a turn that is stopped can resume
            if role == "reviewer":
                self._ask_for_review(task)
            else:
                self._state_contract(task, earlier)
            if task.contract in ("answer", "change") or task.to_plan or task.needs_run:
                self._wait_for_the_workspace(task, earlier)
            return self._begin(task, plan_only)

    def resume(self, task: Task, correction: str) -> Conclusion:
        with self._acting.role_of(self._settings.agents.named(task.agent) if task.agent else None):
            return self._take_up(task, correction)

    def debate(self, speakers: list[OwnAgent], question: str, attached: str) -> Conclusion:
        settings, self._turn.route = self._settings, "debate"
        return Debate(self._dialogue, settings.connect, settings.slots, settings.bus).hold(speakers, question, attached)

    def _wait_for_the_workspace(self, task: Task, earlier: Task | None) -> None:
        if self._settings.claim_workspace():  # the message may be about files that were not there yet
            self._state_contract(task, earlier)

    def _take_up(self, task: Task, correction: str) -> Conclusion:
        self.task, task.until = task, self._settings.until or task.until
        if not (task.contract or task.planned or task.runs or task.pending or task.running):
            self._state_contract(task, None)
        dispatch = self._dispatch(task)
        self._dialogue.notes += take_up(dispatch.runner, self._opened, self._settings.bus, self._settings.asker)
        if correction:
            task.pending, dispatch.correction = "", correction
        if task.to_plan and not task.edited:
            dispatch.steps.plan(self._facts(task))
        return self._carry_on(task, dispatch)

    def _state_contract(self, task: Task, earlier: Task | None) -> None:
        glance = self._surveyor.glance(task.goal)
        search = FolderSearch(self._opened.tool, self._opened.index, self._settings.bus).best_file
        contract = self._orchestrator.contract(task.goal, glance, earlier, task.needs_run or task.to_plan, search)
        task.contract, task.files = contract.kind, list(contract.files)
        task.to_plan = task.to_plan or contract.needs_plan
        task.complexity = 3 if task.to_plan else 1
        if earlier and contract.follows:
            task.follows = head_and_tail(f"{earlier.follows}\n{earlier.goal}".strip(), 400)
        task.kind = query_type(task)

    def _ask_for_review(self, task: Task) -> None:
        """Of the files named, else of the latest changes."""
        named, transcript = self._surveyor.glance(task.goal).named[:10], self._dialogue.transcript
        share = transcript.chars(transcript.window // 3) // max(len(named), 1)
        shown = [self._opened.tool.describe_file(name, share) for name in named]
        if not named and (diff := self._opened.undo_history.diff()):
            shown = [fenced(head_and_tail(diff, share), "diff")]
        task.kind, task.contract = "review", "talk"
        task.attached = "\n\n".join(filter(None, [*shown, task.attached]))
        task.goal = task.steps[0].text = f"{task.goal}\n{REVIEW_FOR_USER}".strip()
        self._opened.board.rewrite(task)

    def _dispatch(self, task: Task) -> Dispatch:
        turn, works = self._turn, task.contract != "talk"
        turn.route, turn.model = task.kind, self._dialogue.transcript.backend.info.name
        self._tracker.begin(turn.model, task.kind)
        level = choose_level(self._acting.think or self._settings.config.think, self._tracker)
        role = "planner" if task.to_plan or task.planned else "coder" if works else "orchestrator"
        role = "reviewer" if task.kind == "review" else role
        fields = {"type": task.kind, "complexity": task.complexity, "needs_code": works, "agent": task.agent or role}
        self._settings.bus.emit("route", **fields, think=level)
        if works:
            self._opened.checkpoints.prime(name.rstrip("/") for name in task.files)
        return Dispatch(task, turn, level, self._opened, self._dialogue, self._settings, self._acting)

    def _begin(self, task: Task, plan_only: bool) -> Conclusion:
        dispatch = self._dispatch(task)
        engine = dispatch.engine
        deliberates = engine.depth.phases and task.contract != "talk"
        if deliberates and (
            analysis := engine.analyse(self._dialogue, task.goal, self._facts(task), self._profile.plans)
        ):
            self._dialogue.notes.append(ANALYSIS_NOTE.format(analysis=analysis))
        if task.to_plan:
            dispatch.steps.plan(self._facts(task))
        elif deliberates:
            dispatch.steps.reword(task.steps[0], engine.phase("Decomposition", "One step is enough."))
        if not plan_only:
            return self._carry_on(task, dispatch)
        lines = [*map(checklist_line, task.steps), f"Edit PLAN.md if you like. /resume {task.id} runs it."]
        task.status, task.reason = "paused", "it is planned, and has not begun"
        return Conclusion("done", "\n".join(lines))

    def _carry_on(self, task: Task, dispatch: Dispatch) -> Conclusion:
        with contextlib.closing(dispatch.spare_slots):
            conclusion = dispatch.steps.carry_on()
        task.status, task.reason, task.cited = conclusion.status, conclusion.reason, list(conclusion.cited)
        if task.planned:
            blocked = task.step_with("blocked")
            dispatch.planner.tally(not blocked, task.goal, f"this step failed: {blocked.text}" if blocked else "")
        return conclusion

    def _facts(self, task: Task) -> str:
        survey = self._surveyor.survey(self._surveyor.glance(task.goal), task.files)
        return self._dialogue.unseen(survey.listing, *survey.descriptions.values())
