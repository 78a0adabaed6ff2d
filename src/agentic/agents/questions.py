"""A doubt that the attempts did not settle is a question for the user, with its readings by number."""

import re

from agentic.agents.aids.sql import is_plain_query, query_in
from agentic.agents.work import Conclusion, Outcome, Result
from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.session.task import Option, Question, Task

MAX_OPTION_LINES = 6


def option_for(result: Result, was_approved: bool) -> Option:
    lines = result.text.split("\n")
    shown = [one_line(line, 200) if len(line) > 200 else line for line in lines[:MAX_OPTION_LINES]]
    if lines[MAX_OPTION_LINES:]:
        shown.append("...")
    return Option("\n".join([*shown, *(f"({line})" for line in result.account)]), "run", result.code, was_approved)


def is_replaced(word: str, sql: str) -> bool:
    """Whether a query looks for other words than this one, and not just for another spelling of it."""
    import difflib

    word = word.lower()
    values = [text.strip("%") or number for text, number in re.findall(r"'([^']*)'|\b(\d+)\b", sql.lower())]
    is_kept = any(word in value or (len(value) > 2 and value in word) for value in values)
    alike = [value for value in values if re.findall(r"\d+", value) == re.findall(r"\d+", word)]  # 12 is not 13
    return "'" in sql and not (is_kept or difflib.get_close_matches(word, alike, cutoff=0.85))


def question_on(outcome: Outcome) -> Question | None:
    attempt = outcome.attempt
    if attempt.failure or not attempt.result:
        return attempt.failure.question if attempt.failure else None
    first = option_for(attempt.result, was_approved=True)
    if attempt.lasting:  # it cannot be taken back and done again
        first = Option(first.label, "keep")
    if outcome.rivals:
        others = (option_for(rival, was_approved=is_plain_query(rival.code)) for rival in outcome.rivals)
        return Question(
            "I got different results. Which did you mean?", (first, *others, Option("None of these", "stop"))
        )
    if absence := next((setback for setback in outcome.setbacks if setback.missing), None):
        return Question(f"{absence.reason} Use this instead?", (first, Option("No", "stop")))
    absent = [word for setback in outcome.setbacks for word in setback.absent_cells]
    if replaced := [word for word in absent if is_replaced(word, query_in(attempt.result.code))]:
        return Question(f"No row has {one_line(replaced[0], 60)}. Use this instead?", (first, Option("No", "stop")))
    if attempt.doubt:
        return Question(f"{attempt.doubt} Is that what you want?", (first, Option("No", "stop")))
    return None


def asking(task: Task, question: Question, *remarks: str) -> Conclusion:
    lines = [question.text]
    for number, option in enumerate(question.options, 1):
        lines.append(f"{number}. {option.label}".replace("\n", "\n   "))
    lines += filter(None, remarks)
    if question.options:
        lines.append(f"Type a number, or say what you meant. Later: /resume {task.id} NUMBER")
    else:
        lines.append(f"Type your answer. Later: /resume {task.id} ANSWER")
    reason = f"it waits for your answer: {one_line(question.text, 200)}"
    return Conclusion("paused", "\n".join(lines), reason=reason, question=question, preformatted=True)


def option_chosen(question: Question | None, words: str) -> Option | None:
    """None for words that are no choice. Yes and no do where there is one thing to accept."""
    word = words.strip().lower().rstrip(".!)")
    if not (question and question.options):
        return None
    if word in ("n", "no"):
        return question.options[-1]
    if word in ("y", "yes") and len(question.options) == 2:
        return question.options[0]
    if not re.fullmatch(r"[0-9]{1,2}", word):
        return None
    if not 1 <= int(word) <= len(question.options):
        raise UsageError(f"There is no option {word}.", f"Type a number from 1 to {len(question.options)}.")
    return question.options[int(word) - 1]
