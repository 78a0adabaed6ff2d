"""Sees one task through: its plan, each step in turn, and one conclusion for them all."""

from collections.abc import Callable

from agentic.agents.planner import Planner, chained_steps
from agentic.agents.reasoning import ReasoningEngine
from agentic.agents.work import Checked, Conclusion
from agentic.base.events import EventBus
from agentic.base.text import one_line
from agentic.session.board import TaskBoard
from agentic.session.plan_file import checklist_line
from agentic.session.task import Step, StepStatus, Task

MAX_NEW_PLANS = 2
EVIDENCE_ORDER: tuple[Checked, ...] = ("none", "agreed", "tests")


class TaskSteps:
    def __init__(
        self,
        task: Task,
        do_step: Callable[[Step], Conclusion],
        planner: Planner,
        engine: ReasoningEngine,
        board: TaskBoard,
        bus: EventBus,
    ) -> None:
        self._task, self._do_step, self._planner, self._engine = task, do_step, planner, engine
        self._board, self._bus = board, bus
        self._new_plans = 0

    def plan(self, facts: str) -> None:
        task = self._task
        texts = self._planner.plan(task.goal, facts)
        while change := self._engine.phase("Decomposition", numbered(texts)):
            texts = self._planner.plan(change, f"{facts}\n{task.goal}\n{numbered(texts)}")
        self._adopt([task.goal] if change is None else texts)

    def split(self) -> None:
        """A message of several parts becomes a step for each."""
        if len(parts := self._planner.split(self._task.goal)) > 1:
            self._task.in_parts = True
            self._adopt(parts)

    def _adopt(self, texts: list[str]) -> None:
        # Fresh ids, so that a PLAN.md which still shows the goal as its one step reads as out of date.
        self._task.steps, self._task.planned, self._task.to_plan = chained_steps(texts, 2), True, False
        self._board.save(self._task)

    def carry_on(self) -> Conclusion:
        task, ended = self._task, dict[int, Conclusion]()
        while step := task.next_step():
            if conclusion := self._do(step):
                ended[step.id] = conclusion
                if conclusion.declined or conclusion.question or not task.planned:
                    break
        if ended and not task.planned:
            return ended.popitem()[1]
        return conclusion_of_all(task, ended)

    def _do(self, step: Step) -> Conclusion | None:
        task = self._task
        if task.planned and not self.reword(step, self._engine.consult(f'Step "{one_line(step.text, 60)}"')):
            self._set(step, "completed", "skipped by the user")
            return None
        self._set(step, "in_progress")
        if step not in task.steps or step.status != "in_progress":  # the user's edit came first
            return None
        conclusion = self._do_step(step)
        if conclusion.status == "done":
            self._set(step, "completed", conclusion.answer)
        elif conclusion.status == "failed" and (conclusion.final or not self._plan_again(step, conclusion.reason)):
            self._set(step, "blocked", conclusion.reason)
        return conclusion

    def _plan_again(self, step: Step, reason: str) -> bool:
        """The parts of a message are the user's own, so they are not replaced."""
        task, step.result = self._task, reason
        may_try = self._engine.depth.more_attempts is not None and self._new_plans < MAX_NEW_PLANS
        if not task.planned or task.in_parts or step.stands_for or not may_try:
            return False
        if not (steps := self._planner.plan_again(task, step)):
            return False
        self._new_plans += 1
        task.steps, task.runs = steps, []
        self._bus.emit("phase", name="New plan", text="\n".join(map(checklist_line, steps)))
        self._board.save(task)
        return True

    def reword(self, step: Step, change: str | None) -> bool:
        if change:
            step.text = change
            self._board.rewrite(self._task)
        return change is not None

    def _set(self, step: Step, status: StepStatus, result: str = "") -> None:
        task = self._task
        step.status, step.result = status, one_line(result, 300)
        if status != "in_progress":
            task.runs = []
        if task.planned:
            position = {"number": task.steps.index(step) + 1, "total": len(task.steps)}
            self._board.save(task)
            self._bus.emit("step", **position, text=step.text, status=status)


def conclusion_of_all(task: Task, ended: dict[int, Conclusion]) -> Conclusion:
    """Each step with its result. `ended` lacks those that were done in an earlier turn."""
    lines: list[str] = []
    account: list[str] = []
    for number, step in enumerate(task.steps, 1):
        conclusion = ended.get(step.id)
        if step.status == "completed":
            lines += [f"{number}. {step.text}", conclusion.answer if conclusion else step.result]
            account += [f"{number}. {line}" for line in conclusion.account] if conclusion else []
        elif conclusion and conclusion.status == "failed":
            lines += [f"{number}. Not done: {step.text}", conclusion.answer]
        else:
            lines.append(f"{number}. Not done: {step.text}")
    whole = Conclusion("done", "\n".join(filter(None, lines)), account=tuple(account), preformatted=True)
    if asking := next((one for one in ended.values() if one.question), None):
        answer = f"{whole.answer}\n\n{asking.answer}"  # apart, as its options are numbered too
        return whole._replace(status="paused", answer=answer, reason=asking.reason, question=asking.question)
    if blocked := task.step_with("blocked"):
        declined = any(one.declined for one in ended.values())
        return whole._replace(status="failed", reason=blocked.result, declined=declined)
    evidence: list[Checked] = [ended[step.id].checked if step.id in ended else "none" for step in task.steps]
    return whole._replace(checked=min(evidence, key=EVIDENCE_ORDER.index, default="none"))


def numbered(texts: list[str]) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))
