"""The Planner: a short, validated list of steps."""

import contextlib
import re
from typing import Any

from agentic.agents.intent import split_steps
from agentic.agents.prompts import EARLIER_LESSON, MAKE_PLAN, MOST_PLAN_STEPS, PLAN_AGAIN, PLAN_SCHEMA
from agentic.agents.subagent import SubAgent
from agentic.base.errors import ContextOverflow
from agentic.base.text import one_line
from agentic.session.task import Step, Task


def steps_from_reply(reply: dict[str, Any], first_id: int) -> list[Step]:
    """Keep what is sound: no empty or repeated step, and no need of a step that is not before it."""
    entries = reply.get("steps")
    steps: dict[int, Step] = {}  # by the model's numbering
    for number, entry in enumerate(entries if isinstance(entries, list) else [], 1):
        fields = entry if isinstance(entry, dict) else {"step": entry}
        text = re.sub(r"(?i)^(?:step )?\d+[.:)]\s+", "", one_line(str(fields.get("step") or ""), 400))
        if not re.search(r"[^\W\d]", text) or any(text == step.text for step in steps.values()):
            continue
        needs = fields["needs"] if isinstance(fields.get("needs"), list) else [number - 1]
        earlier = [step.id for position, step in steps.items() if position in needs]
        done_when = one_line(str(fields.get("done_when") or ""), 120)
        steps[number] = Step(first_id + len(steps), text, needs=earlier, done_when=done_when)
    return list(steps.values())[: 2 * MOST_PLAN_STEPS]


class Planner(SubAgent):
    role = "planner"

    def plan(self, task: Task) -> list[Step]:
        """The user's own steps where they gave some, which costs no model call; else the model's."""
        if len(own := split_steps(task.goal)) > 1:
            return [Step(number, text, needs=[number - 1] * (number > 1)) for number, text in enumerate(own, 1)]
        lesson = self.lesson_for(task.goal)
        instruction = MAKE_PLAN.format(most=MOST_PLAN_STEPS) + f"\n{EARLIER_LESSON.format(lesson=lesson)}" * bool(
            lesson
        )
        return self._ask(instruction, 1) or [Step(1, task.goal)]

    def plan_again(self, task: Task, failed: Step) -> bool:
        """Put other steps in the place of one that failed. False if the model finds none."""
        instruction = PLAN_AGAIN.format(step=failed.text, reason=failed.result)
        known = {step.text for step in task.steps}
        steps = [step for step in self._ask(instruction, task.next_id())[:3] if step.text not in known]
        if not steps:
            return False
        for earlier, step in zip([None, *steps], steps, strict=False):
            step.needs = [earlier.id] if earlier else failed.needs
        steps[-1].stands_for = failed.stands_for or failed.text
        for step in task.steps:
            step.needs = [steps[-1].id if need == failed.id else need for need in step.needs]
        position = task.steps.index(failed)
        task.steps[position : position + 1] = steps
        return True

    def _ask(self, instruction: str, first_id: int) -> list[Step]:
        self.shop.transcript.make_room(500)
        with contextlib.suppress(ContextOverflow):
            return steps_from_reply(self.shop.transcript.branch_json(instruction, PLAN_SCHEMA, 400), first_id)
        return []
