"""Sees one task through: its plan, each step in turn, and the conclusion."""

from collections.abc import Callable

from agentic.agents.checks.grounding import unsupported_numbers
from agentic.agents.dialogue import Dialogue
from agentic.agents.planner import Planner, listed_steps
from agentic.agents.prompts import SYNTHESISE, TASK_HEADING
from agentic.agents.reasoning import ReasoningEngine
from agentic.agents.work import Checked, Conclusion
from agentic.base.events import EventBus
from agentic.base.text import one_line
from agentic.model.backend import Sampling
from agentic.session.board import TaskBoard
from agentic.session.plan_file import checklist_line
from agentic.session.task import Step, StepStatus, Task

MOST_NEW_PLANS = 2
EVIDENCE_ORDER: tuple[Checked, ...] = ("none", "agreed", "tests")


class TaskSteps:
    def __init__(
        self,
        task: Task,
        do_step: Callable[[Step], Conclusion],
        planner: Planner,
        engine: ReasoningEngine,
        dialogue: Dialogue,
        board: TaskBoard,
        bus: EventBus,
    ) -> None:
        self._task, self._do_step, self._planner, self._engine = task, do_step, planner, engine
        self._dialogue, self._board, self._bus = dialogue, board, bus
        self._new_plans = 0

    def plan(self, facts: str) -> None:
        task = self._task
        self._dialogue.say(facts, task.attached, TASK_HEADING.format(task=task.goal))
        # Fresh ids, so that a PLAN.md which still shows the goal as its one step reads as out of date.
        steps = self._planner.plan(task.goal, 2, listed_steps(task.goal))
        while change := self._engine.phase("Decomposition", numbered(steps)):
            self._dialogue.say(change)
            steps = self._planner.plan(change, 2, listed_steps(change))
        task.steps, task.planned, task.to_plan = task.steps[:1] if change is None else steps, True, False
        self._dialogue.transcript.note_reply(numbered(task.steps))
        self._board.save(task)

    def carry_on(self) -> Conclusion:
        task, ended = self._task, list[Conclusion]()
        while step := task.next_step():
            if conclusion := self._do(step):
                ended.append(conclusion)
                if conclusion.declined:
                    break
        if ended and not task.planned:
            return ended[-1]
        if blocked := task.step_with("blocked"):
            failure = next((one for one in reversed(ended) if one.status == "failed"), Conclusion("failed", ""))
            answer = "\n".join(filter(None, [failure.answer, *map(checklist_line, task.steps)]))
            return failure._replace(answer=answer, reason=blocked.result)
        done = [one for one in ended if one.status == "done"]
        everything_seen = len(done) == len(task.steps)
        checked = min((one.checked for one in done), key=EVIDENCE_ORDER.index) if everything_seen else "none"
        remarks = tuple(remark for one in done for remark in one.remarks)
        return Conclusion(
            "done", self._summing_up(bool(done)), checked, remarks=remarks, doubted=any(one.doubted for one in done)
        )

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
        elif conclusion.final or not self._plan_again(step, conclusion.reason):
            self._set(step, "blocked", conclusion.reason)
        return conclusion

    def _plan_again(self, step: Step, reason: str) -> bool:
        task, step.result = self._task, reason
        may_try = self._engine.depth.more_attempts is not None and self._new_plans < MOST_NEW_PLANS
        if not (task.planned and may_try and not step.stands_for and (steps := self._planner.plan_again(task, step))):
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

    def _summing_up(self, has_worked: bool) -> str:
        """The model's, if the results bear it out; else the results themselves."""
        steps = self._task.steps
        results = "\n".join(f"- {step.text}: {step.result}".removesuffix(": ") for step in steps)
        if has_worked:
            change = self._engine.phase("Synthesis") if self._engine.depth.phases else ""
            self._dialogue.say(SYNTHESISE, change or "")
            reply = self._dialogue.transcript.reply(Sampling(400, temperature=0), "leading", quiet=True)
            if reply.prose and not (
                reply.code or unsupported_numbers(reply.prose, self._dialogue.said(), [len(steps)])
            ):
                return reply.prose
        return f"All steps are done.\n{results}"


def numbered(steps: list[Step]) -> str:
    return "\n".join(f"{number}. {step.text}" for number, step in enumerate(steps, 1))
