"""What a turn does with a message: it is classified, made a task, and seen through."""

from collections.abc import Callable

from agentic.agents.brief import surveyor_for
from agentic.agents.dispatch import Dispatch
from agentic.agents.orchestrator import classify, intent_kind, split_role
from agentic.agents.parts import SessionParts, TurnSettings
from agentic.agents.planner import listed_steps
from agentic.agents.profile import profile_for
from agentic.agents.prompts import ANALYSIS_NOTE, DOES_IT_FOLLOW, REVIEW_FOR_USER, SEE_OR_CHANGE
from agentic.agents.questions import asking, option_chosen
from agentic.agents.reasoning import choose_level
from agentic.agents.reinforcement import ReinforcementTracker
from agentic.agents.resuming import take_up
from agentic.agents.thread import Thread
from agentic.agents.work import Conclusion, Intent
from agentic.base.errors import UsageError
from agentic.base.text import head_and_tail, one_line
from agentic.model.dialogue import Dialogue
from agentic.model.reply import fenced
from agentic.session.plan_file import checklist_line
from agentic.session.task import Step, Task
from agentic.session.turn import Turn, WorkDone
from agentic.workspace.survey import Surveyor


def query_type(task: Task) -> str:
    if task.to_plan or task.planned:
        return "plan"
    if task.contract == "talk":
        return "chat"
    if task.contract == "change":
        return "code" if any(name.endswith(".py") for name in task.files) else "files"
    return "analysis" if task.files else "question"


class TurnWork:
    def __init__(
        self,
        turn: Turn,
        read_thread: Callable[[], Thread],
        parts: SessionParts,
        dialogue: Dialogue,
        tracker: ReinforcementTracker,
        settings: TurnSettings,
    ) -> None:
        self.turn, self.dialogue = turn, dialogue
        self._parts, self._tracker, self._settings = parts, tracker, settings
        self._read_thread, self._thread = read_thread, read_thread()
        self.task: Task | None = None

    @property
    def _surveyor(self) -> Surveyor:
        return surveyor_for(self._parts, self.dialogue.transcript)

    def handle(
        self, query: str, attached: str, paused: Task | None, plan_only: bool = False, task_id: str = ""
    ) -> Conclusion:
        """`paused` is the task of the turn before, if it was left so."""
        agent, query = self._settings.actor.addressed(query)
        role, text = ("planner", query) if plan_only else split_role(query)
        if not text.strip() and role != "reviewer":
            remedy = f"Say what @{agent or role} should do." if agent or role else "Type a task."
            raise UsageError("The message is empty.", remedy)
        if role == "planner":
            listed_steps(text)  # a list that is too long is refused before there is a task
        if paused and not (agent or role or attached) and self._goes_on_with(paused, text):
            return self.resume(paused, text)
        self._parts.tool.admit(text)
        task = Task(text, attached=attached, steps=[Step(1, text)], needs_run=role == "coder", agent=agent)
        task.id, task.to_plan = task_id or task.id, role == "planner"
        if self._settings.until and role != "reviewer":
            task.until, task.needs_run = self._settings.until, True
        with self._settings.actor.role_of(agent):
            self.task = task
            self._parts.board.add(task)  # before the first model call, so that a turn that is stopped can resume
            if role == "reviewer":
                self._ask_for_review(task)
                return self._begin(task, Intent("talk"), plan_only)
            return self._begin(task, self._classify(task), plan_only)

    def resume(self, task: Task, words: str) -> Conclusion:
        """`words` answer the task's question, or correct it."""
        option = option_chosen(task.question, words)
        self.task, task.until = task, self._settings.until or task.until
        if task.question and not words:
            return self._close(task, asking(task, task.question))
        self._parts.tool.admit(f"{task.goal}\n{words}")
        self.turn.steers = bool(words)
        with self._settings.actor.role_of(task.agent):
            if not (task.contract or task.planned or task.runs or task.pending or task.running):
                self._classify(task)
            dispatch = self._dispatch(task)
            self.dialogue.notes += take_up(dispatch.runner, self._parts, self._settings.bus, self._settings.asker)
            dispatch.take_answer(option, words)
            if task.to_plan and not task.edited:
                dispatch.steps.plan(self._facts(task))
            return self._carry_on(task, dispatch)

    def _goes_on_with(self, paused: Task, text: str) -> bool:
        if not self._parts.board.checklist(paused):
            return False
        if option_chosen(paused.question, text):
            return True
        is_open_question = paused.question and not paused.question.options
        clues = self._surveyor.clues_in(text)
        if paused.question and paused.question.options and paused.contract == "answer":
            # Its question is the last step of the thread, so the rule for any follow-up holds.
            asked = WorkDone(paused.goal, "", (), tuple(paused.files), "answer", paused.subject, bool(paused.follows))
            return classify(text, self._thread.extended(asked), clues, self._parts.tool, self.dialogue).follows
        named = clues.named
        if named and paused.files and set(named).isdisjoint(paused.files) and not paused.question:
            return False
        pair = f"{one_line(paused.goal, 200)} / {text[:300]}"
        if not is_open_question and self.dialogue.label(DOES_IT_FOLLOW, pair) != "same":
            return False
        wants_to_see = paused.contract == "change" and self.dialogue.label(SEE_OR_CHANGE, text) == "see"
        if wants_to_see and not is_open_question:  # a question does not take the place of a change that waits
            return False
        self._settings.bus.notice(f"Going on with the paused task {paused.id}.")
        return True

    def _classify(self, task: Task) -> Intent:
        clues = self._surveyor.clues_in(task.goal, said=f"{self._thread.requests}\n{task.goal}")
        intent = classify(task.goal, self._thread, clues, self._parts.tool, self.dialogue)
        if intent.kind == "talk" and (task.needs_run or task.to_plan):
            intent = Intent("unstated")
        is_work = intent.kind in ("answer", "change") or task.needs_run or task.to_plan
        if is_work and self._settings.claim_workspace():  # the message may go on from a background task
            self._thread = self._read_thread()
            return self._classify(task)
        task.contract, task.subject, self.turn.steers = intent.kind, intent.subject, intent.follows
        task.follows = self._thread.requests if intent.follows else ""
        task.files = list(dict.fromkeys(filter(None, [intent.file, *(clues.named or clues.likely)])))
        task.kind = query_type(task)
        return intent

    def _ask_for_review(self, task: Task) -> None:
        """Of the files named, else of the latest changes."""
        named, transcript = self._surveyor.clues_in(task.goal).named[:10], self.dialogue.transcript
        share = transcript.chars(transcript.window // 3) // max(len(named), 1)
        shown = [self._parts.tool.describe_file(name, share) for name in named]
        if not named and (diff := self._parts.undo_history.diff()):
            shown = [fenced(head_and_tail(diff, share), "diff")]
        task.kind, task.contract = "review", "talk"
        task.attached = "\n\n".join(filter(None, [*shown, task.attached]))
        task.goal = task.steps[0].text = f"{task.goal}\n{REVIEW_FOR_USER}".strip()
        self._parts.board.rewrite(task)

    def _dispatch(self, task: Task) -> Dispatch:
        turn, works = self.turn, intent_kind(task.contract) != "talk"
        turn.route, turn.model = task.kind, self.dialogue.transcript.info.name
        self._tracker.begin(turn.model, task.kind)
        level = choose_level(self._settings.actor.think or self._settings.config.think, self._tracker)
        role = {"plan": "planner", "review": "reviewer", "chat": "orchestrator"}.get(task.kind, "coder")
        self._settings.bus.emit("route", type=task.kind, needs_code=works, agent=task.agent or role, think=level)
        if works:
            self._parts.checkpoints.prime(name.rstrip("/") for name in task.files)
        return Dispatch(task, turn, self._thread, level, self._parts, self.dialogue, self._settings)

    def _begin(self, task: Task, intent: Intent, plan_only: bool) -> Conclusion:
        dispatch = self._dispatch(task)
        deliberates = dispatch.engine.depth.phases and intent.kind != "talk"
        if deliberates:
            is_trusted = profile_for(self.dialogue.transcript.info).judges
            if analysis := dispatch.engine.analyse(self.dialogue, task.goal, self._facts(task), is_trusted):
                self.dialogue.notes.append(ANALYSIS_NOTE.format(analysis=analysis))
        if task.to_plan:
            dispatch.steps.plan(self._facts(task))
        elif intent.has_parts and not (task.attached or task.needs_run):
            dispatch.steps.split()
        if deliberates and not task.planned:
            dispatch.steps.reword(task.steps[0], dispatch.engine.phase("Decomposition", "One step is enough."))
        if not plan_only:
            return self._carry_on(task, dispatch)
        lines = [*map(checklist_line, task.steps), f"Edit PLAN.md if you like. /resume {task.id} runs it."]
        task.status, task.reason = "paused", "it is planned, and has not begun"
        return Conclusion("done", "\n".join(lines))

    def _carry_on(self, task: Task, dispatch: Dispatch) -> Conclusion:
        conclusion = dispatch.steps.carry_on()
        if task.planned and not conclusion.question:
            blocked = task.step_with("blocked")
            dispatch.planner.tally(not blocked, task.goal, f"this step failed: {blocked.text}" if blocked else "")
        return self._close(task, conclusion)

    @staticmethod
    def _close(task: Task, conclusion: Conclusion) -> Conclusion:
        task.status, task.reason, task.question = conclusion.status, conclusion.reason, conclusion.question
        return conclusion

    def _facts(self, task: Task) -> str:
        survey = self._surveyor.survey(self._surveyor.clues_in(task.goal), task.files)
        return "\n".join(filter(None, [survey.listing, *survey.descriptions.values(), task.follows, task.attached]))
