"""Finding the worked examples that are most like a task."""

from agentic.agents.aids.example_data import WORKED_EXAMPLES, WorkedExample
from agentic.agents.similarity import wording_likeness

LEAST_LIKENESS = 0.28  # a weaker match misleads, so below it, as in another language, the order of the list decides


def example_likeness(task: str, example: WorkedExample) -> float:
    return max(wording_likeness(task, example[0]), LEAST_LIKENESS)


def nearest_examples(aid: str, kind: str, task: str) -> list[WorkedExample]:
    return sorted(WORKED_EXAMPLES.get((aid, kind), []), key=lambda example: -example_likeness(task, example))


def aid_likeness(aid: str, kind: str, task: str) -> float:
    return max((example_likeness(task, example) for example in WORKED_EXAMPLES.get((aid, kind), [])), default=0)
