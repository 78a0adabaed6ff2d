"""Finding the worked examples that are most like a task."""

from agentic.agents.aids.example_data import WORKED_EXAMPLES, WorkedExample
from agentic.agents.similarity import long_words_shared, question_proper, wording_likeness

LEAST_LIKENESS = 0.28  # a weaker match misleads, so below it, as in another language, the order of the list decides
LIKENESS_PER_LETTER = 0.02


def example_likeness(task: str, example: WorkedExample) -> float:
    return max(wording_likeness(task, example[0]), LEAST_LIKENESS)


def question_likeness(task: str, example: WorkedExample) -> float:
    """A long message is like no example. Its question proper says what it is after, and the rest breaks a tie."""
    if letters := long_words_shared(question_proper(task), example[0]):
        return LEAST_LIKENESS + LIKENESS_PER_LETTER * letters + wording_likeness(task, example[0]) / 2
    return example_likeness(task, example)


def nearest_examples(aid: str, kind: str, task: str) -> list[WorkedExample]:
    likeness = question_likeness if kind == "answer" else example_likeness
    return sorted(WORKED_EXAMPLES.get((aid, kind), []), key=lambda example: -likeness(task, example))


def aid_likeness(aid: str, kind: str, task: str) -> float:
    return max((example_likeness(task, example) for example in WORKED_EXAMPLES.get((aid, kind), [])), default=0)
