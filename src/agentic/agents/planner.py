"""The Planner: from a task to a short list of steps."""

import itertools
import re
from pathlib import Path

from agentic.agents.prompts import (
    EARLIER_LESSON,
    PLAN_AGAIN,
    PLAN_FRONT,
    PLAN_WITH_AGENTS,
    SPLIT_FRONT,
    TASK_HEADING,
)
from agentic.agents.subagent import SubAgent
from agentic.base.errors import UsageError
from agentic.base.text import head_and_tail, one_line
from agentic.model.backend import Sampling
from agentic.model.dialogue import Dialogue
from agentic.model.labels import continued_messages
from agentic.session.task import Step, Task

MAX_LISTED_STEPS = 30
MAX_PLANNED_STEPS = 12
MAX_OFFERED_AGENTS = 12
MIN_LOST_WORDS = 3
PLAN_TOKENS = 300


def listed_steps(text: str) -> list[str]:
    """The items of a list that is numbered from 1, on lines or in a line."""
    starts: list[re.Match[str]] = []
    for mark in re.finditer(r"(?<!\S)(\d{1,4})[.)]\s", text):
        if int(mark[1]) == len(starts) + 1:
            starts.append(mark)
    ends = [*(mark.start() for mark in starts[1:]), len(text)]
    items = [" ".join(text[mark.end() : end].split()) for mark, end in zip(starts, ends, strict=False)]
    if len(items) > MAX_LISTED_STEPS:
        cause = f"That list has {len(items)} steps, and a plan takes {MAX_LISTED_STEPS} at most."
        raise UsageError(cause, "Split it, or send it without @planner or /plan to have it done as one task.")
    return items if len(items) > 1 else []


def steps_in_reply(reply: str) -> list[str]:
    """Its first numbered list, with no empty or repeated step."""
    steps: list[str] = []
    for line in reply.split("\n"):
        found = re.match(r"\s*(\d+)[.)]\s+(.*[^\W\d].*)", line)
        if steps and (line.startswith("Task:") or (found and found[1] == "1")):
            break
        if found:
            steps.append(one_line(found[2], 400))
    return list(dict.fromkeys(steps))[:MAX_PLANNED_STEPS]


def with_lost_words(message: str, parts: list[str]) -> list[str]:
    """A stretch of the message that no part kept may be a condition. It goes to the part with the words before it."""
    held = [set(re.findall(r"\w+", part.lower())) for part in parts]
    restored, before = list(parts), []
    for is_kept, group in itertools.groupby(
        re.findall(r"\w+", message), lambda word: any(word.lower() in one for one in held)
    ):
        words = list(group)
        if is_kept:
            before = [word.lower() for word in words[-3:]]
        elif len(words) >= MIN_LOST_WORDS and before:
            nearest = max(range(len(parts)), key=lambda number: len(held[number].intersection(before)))
            restored[nearest] += f" ({' '.join(words)})"
    return restored


def chained_steps(texts: list[str], first_id: int) -> list[Step]:
    return [Step(id, text, needs=[id - 1] if id > first_id else []) for id, text in enumerate(texts, first_id)]


class Planner(SubAgent):
    def __init__(self, session_folder: Path, dialogue: Dialogue, agents: dict[str, str]) -> None:
        """`agents` are the user's own, each with its description."""
        super().__init__(session_folder, "planner")
        self._dialogue, self._agents = dialogue, dict(list(agents.items())[:MAX_OFFERED_AGENTS])

    def split(self, message: str) -> list[str]:
        """The things that one message asks for, in its own words. Only a message that is seen whole is split."""
        if len(message) > 1500:
            return []
        return with_lost_words(message, self._ask(SPLIT_FRONT, TASK_HEADING.format(task=message)))

    def plan(self, goal: str, facts: str) -> list[str]:
        """The user's own steps where they listed some, which costs no model call; else the model's."""
        if listed := listed_steps(goal):
            return listed
        parts = [facts]
        if lesson := self.lesson_for(goal):
            parts.append(EARLIER_LESSON.format(lesson=lesson))
        if listing := "\n".join(f"@{name}: {description}" for name, description in self._agents.items()):
            parts.append(PLAN_WITH_AGENTS.format(agents=listing))
        return self._ask(PLAN_FRONT, "\n".join([*parts, TASK_HEADING.format(task=goal)]).strip()) or [goal]

    def plan_again(self, task: Task, failed: Step) -> list[Step]:
        """The task's steps, with others in the place of one that failed. Empty if the model finds none."""
        texts = self._ask(PLAN_FRONT, PLAN_AGAIN.format(goal=task.goal, step=failed.text, reason=failed.result))[:3]
        if address := re.match(r"@[\w-]+[:,]? ", failed.text):  # the agent's limits hold for the new way too
            texts = [address[0] + text.removeprefix(address[0]) for text in texts]
        known = {step.text for step in task.steps}
        if not (steps := chained_steps([text for text in texts if text not in known], task.next_id())):
            return []
        steps[0].needs, steps[-1].stands_for = failed.needs, failed.stands_for or failed.text
        for step in task.steps:
            step.needs = [steps[-1].id if need == failed.id else need for need in step.needs]
        position = task.steps.index(failed)
        return [*task.steps[:position], *steps, *task.steps[position + 1 :]]

    def _ask(self, front: str, text: str) -> list[str]:
        transcript = self._dialogue.transcript
        instruction, _, examples = front.partition("\n\n")
        begun = f"{examples}\n\n{head_and_tail(text, transcript.chars(transcript.window // 2))}\n1."
        messages = continued_messages(instruction, begun, transcript.info)  # else a small model does the task
        stop = "\n\n" if messages[-1].role == "assistant" else ""
        said = self._dialogue.aside(messages, Sampling(PLAN_TOKENS, temperature=0, stop=stop, role="planner"))
        return steps_in_reply(said if re.search(r"(?m)^\s*1[.)]\s", said) else f"1. {said.strip()}")
