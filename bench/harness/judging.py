"""One try at a chore: the agent gets its messages, and each answer and the whole are scored."""

import functools
import time
from pathlib import Path

from chores.chore import Chore, read_folder
from chores.sets import UNREAD
from harness.agents import Agent, Attempt, joined
from harness.protocols import Json
from harness.proxy import Call
from harness.reports import transcript
from harness.system import passes_confined

MAX_STORED_CHARS = 1000  # of an answer; the transcript has all of it


def try_chore(chore: Chore, agent: Agent, workspace: Path, limit: float, per_message: bool, transcripts: Path) -> Json:
    before = chore.lay_out(workspace)
    seen, started = len(agent.proxy.calls), time.monotonic()
    result: Json = {}
    if agent.name == "ours":
        attempts, result["messages"] = score_messages(chore, agent, workspace, limit, per_message)
        seconds = sum(score["seconds"] for score in result["messages"])
        fault = next((score["fault"] for score in result["messages"] if score["fault"]), "")
    else:
        attempts = [agent.attempt(chore.messages, workspace, limit)]
        seconds = min(agent.proxy.now() - started, limit)
        fault = fault_of(chore, attempts[0], agent, workspace, before)
    attempt, calls = joined(attempts), agent.proxy.calls[seen:]
    first_result = attempt.first_result_at - started if attempt.first_result_at else seconds
    result |= {
        "kind": chore.kind,
        "one_step": chore.one_step,
        "solved": not fault,
        "fault": fault,
        "status": attempt.status,
        "checked": attempt.checked,
        "seconds": round(seconds, 2),
        "first_result_seconds": round(min(first_result, seconds), 2),
        "calls": len(calls),
        "evaluated_tokens": round(sum(call.evaluated for call in calls)),
        "startup_seconds": round(calls[0].started - started, 3) if calls else None,
        "peak_mb": round(attempt.peak_mb, 1),
        "spent": None if agent.proxy.store and agent.proxy.store.saved_seconds else attempt.spent(),
        "requests": [describe_call(call) for call in calls],
    }
    (transcripts / f"{chore.id}.txt").write_text(
        "\n".join(transcript(chore, result, attempts, calls)), "utf-8", "replace"
    )
    if chore in UNREAD:  # the reason or the answer would give the chore away
        for score in (result, *result.get("messages", [])):
            score["fault"] = "wrong" if score["fault"] else ""
            score.pop("answer", None)
            score.pop("account", None)
    return result


def score_messages(
    chore: Chore, agent: Agent, workspace: Path, limit: float, per_message: bool
) -> tuple[list[Attempt], list[Json]]:
    """A chore without `turns` is judged on its last message alone; `right` is None for the others."""
    proxy, attempts, scores = agent.proxy, [], []
    judges = chore.turns or [*[None] * (len(chore.messages) - 1), chore]
    before, seen, started = read_folder(workspace), len(proxy.calls), proxy.now()
    for judge, attempt in zip(judges, agent.converse(chore.messages, workspace, limit, per_message), strict=True):
        seconds, calls = min(proxy.now() - started, limit), proxy.calls[seen:]
        fault = fault_of(judge, attempt, agent, workspace, before) if judge else ""
        early = [call for call in calls if attempt.first_result_at is None or call.asked_at < attempt.first_result_at]
        first_result = attempt.first_result_at - started if attempt.first_result_at else seconds
        attempts.append(attempt)
        scores.append(
            {
                "number": len(attempts),
                "right": not fault if judge else None,
                "fault": fault,
                "status": attempt.status,
                "answer": attempt.answer[:MAX_STORED_CHARS],
                "account": attempt.account,
                "checked": attempt.checked,
                "claimed_tests": attempt.checked == "tests",
                "question": attempt.is_question,
                "seconds": round(seconds, 2),
                "first_result_seconds": round(min(first_result, seconds), 2),
                "calls": len(calls),
                "evaluated_tokens": round(sum(call.evaluated for call in calls)),
                "tokens_to_first_result": round(sum(call.evaluated for call in early)),
            }
        )
        if chore.turns:
            before = read_folder(workspace)
        seen, started = len(proxy.calls), proxy.now()
    return attempts, scores


def fault_of(chore: Chore, attempt: Attempt, agent: Agent, workspace: Path, before: dict[str, bytes]) -> str:
    """A question that lists the right answer among its readings has not given it."""
    if attempt.is_question and chore.answer:
        return "asked a question"
    run = functools.partial(passes_confined, agent.python)
    return chore.fault(workspace, before, attempt.answer, attempt.status, run)


def describe_call(call: Call) -> Json:
    seconds = round(max(call.ended - call.started, 0), 2)
    tokens = {"read_anew": round(call.evaluated), "cached": call.cached}
    return {"role": call.role, **tokens, "seconds": seconds, "refused": call.failed}
