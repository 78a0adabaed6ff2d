"""The Planner: a short, validated list of steps."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentic.agents.dialogue import Dialogue
from agentic.agents.prompts import EARLIER_LESSON, MAKE_PLAN, MOST_PLAN_STEPS, PLAN_AGAIN, PLAN_SCHEMA
from agentic.agents.subagent import SubAgent
from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.features.team.agents import AgentFolder
from agentic.features.team.prompts import PLAN_WITH_AGENTS
from agentic.model.labels import choice_schema, object_schema
from agentic.session.task import Step, Task

MOST_LISTED_STEPS = 30
MOST_OFFERED_AGENTS = 12


def listed_steps(text: str) -> list[str]:
    """The items of a list that the user numbered from 1, on lines or in a line."""
    starts: list[re.Match[str]] = []
    for mark in re.finditer(r"(?<!\S)(\d{1,4})[.)]\s", text):
        if int(mark[1]) == len(starts) + 1:
            starts.append(mark)
    ends = [*(mark.start() for mark in starts[1:]), len(text)]
    items = [" ".join(text[mark.end() : end].split()) for mark, end in zip(starts, ends, strict=False)]
    if len(items) > MOST_LISTED_STEPS:
        cause = f"That list has {len(items)} steps, and a plan takes {MOST_LISTED_STEPS} at most."
        raise UsageError(cause, "Split it, or send it without @planner or /plan to have it done as one task.")
    return items if len(items) > 1 else []


def plan_schema_with(agents: list[str]) -> dict[str, Any]:
    steps = PLAN_SCHEMA["properties"]["steps"]
    step = object_schema(**steps["items"]["properties"], agent=choice_schema("coder", *agents))
    return object_schema(steps={**steps, "items": step})


def steps_from_reply(reply: dict[str, Any], first_id: int, agents: list[str]) -> list[Step]:
    """Keep what is sound: no empty or repeated step, and no need of a step that is not before it."""
    entries = reply.get("steps")
    steps: dict[int, Step] = {}  # by the model's numbering
    for number, entry in enumerate(entries if isinstance(entries, list) else [], 1):
        fields = entry if isinstance(entry, dict) else {"step": entry}
        text = re.sub(r"(?i)^(?:step )?\d+[.:)]\s+", "", one_line(str(fields.get("step") or ""), 400))
        has_words = re.search(r"[^\W\d]", text)
        if fields.get("agent") in agents and not text.startswith("@"):  # in the text, where PLAN.md shows it
            text = f"@{fields['agent']} {text}"
        if not has_words or any(text == step.text for step in steps.values()):
            continue
        needs = fields["needs"] if isinstance(fields.get("needs"), list) else [number - 1]
        earlier = [step.id for position, step in steps.items() if position in needs]
        done_when = one_line(str(fields.get("done_when") or ""), 120)
        steps[number] = Step(first_id + len(steps), text, needs=earlier, done_when=done_when)
    return list(steps.values())[: 2 * MOST_PLAN_STEPS]


class Planner(SubAgent):
    def __init__(self, session_folder: Path, dialogue: Dialogue, agents: AgentFolder) -> None:
        super().__init__(session_folder, "planner")
        self._dialogue, self._agents = dialogue, agents

    def plan(self, goal: str, first_id: int, listed: list[str]) -> list[Step]:
        """The user's own steps where they listed some, which costs no model call; else the model's."""
        if listed:
            return [Step(id, text, needs=[id - 1] if id > first_id else []) for id, text in enumerate(listed, first_id)]
        instruction = MAKE_PLAN.format(most=MOST_PLAN_STEPS)
        if lesson := self.lesson_for(goal):
            instruction += f"\n{EARLIER_LESSON.format(lesson=lesson)}"
        agents = self._agents.usable()[:MOST_OFFERED_AGENTS]
        if listing := "\n".join(f"{agent.name}: {agent.description}" for agent in agents):
            instruction += f"\n{PLAN_WITH_AGENTS.format(agents=listing)}"
        return self._ask(instruction, first_id, [agent.name for agent in agents]) or [Step(first_id, goal)]

    def plan_again(self, task: Task, failed: Step) -> list[Step]:
        """The task's steps, with others in the place of one that failed. Empty if the model finds none."""
        instruction = PLAN_AGAIN.format(step=failed.text, reason=failed.result)
        known = {step.text for step in task.steps}
        steps = self._ask(instruction, task.next_id(), [])[:3]
        if address := re.match(r"@[\w-]+[:,]? ", failed.text):  # the agent's limits hold for the new way too
            steps = [replace(step, text=address[0] + step.text.removeprefix(address[0])) for step in steps]
        steps = [step for step in steps if step.text not in known]
        if not steps:
            return []
        for earlier, step in zip([None, *steps], steps, strict=False):
            step.needs = [earlier.id] if earlier else failed.needs
        steps[-1].stands_for = failed.stands_for or failed.text
        for step in task.steps:
            step.needs = [steps[-1].id if need == failed.id else need for need in step.needs]
        position = task.steps.index(failed)
        return [*task.steps[:position], *steps, *task.steps[position + 1 :]]

    def _ask(self, instruction: str, first_id: int, agents: list[str]) -> list[Step]:
        self._dialogue.transcript.make_room(500)
        schema = plan_schema_with(agents) if agents else PLAN_SCHEMA
        return steps_from_reply(self._dialogue.ask(instruction, schema, 400), first_id, agents)
