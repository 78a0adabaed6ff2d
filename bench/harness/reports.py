"""What people read: a chore's transcript, and the table over result files."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from chores.chore import Chore
from harness.agents import Attempt, joined
from harness.protocols import Json, text_of
from harness.proxy import Call

STREAMED = ("text", "thinking", "output", "waiting")  # the calls show these already
SHOWN_SETTINGS = ("options", "format", "max_tokens", "temperature", "seed", "response_format")
COLUMNS = (
    "run | solved | 95% interval | one-step | done but wrong | checked and right | solved and checked | timed out | "
    "median s | median s to first result | s per solved | model calls | prompt tokens evaluated | start-up s | peak MB"
)


def transcript(chore: Chore, result: Json, attempts: list[Attempt], calls: list[Call]) -> Iterator[str]:
    """Each call shows only the messages that follow what it shares with the call before it."""
    yield from (f"{chore.id}: {result['fault'] or 'solved'} ({result['status']}, {result['seconds']} s)", "")
    if "messages" in result:
        for message, attempt, score in zip(chore.messages, attempts, result["messages"], strict=True):
            yield from (f"USER: {message}", f"ANSWER ({attempt.status}; {score['fault'] or '-'}): {attempt.answer}")
            if attempt.account:
                yield f"ACCOUNT: {attempt.account}"
    else:
        yield from (*(f"USER: {message}" for message in chore.messages), f"ANSWER: {attempts[-1].answer}")
    before: list[tuple[str, str]] = []
    for number, call in enumerate(calls, 1):
        messages = [(one["role"], text_of(one)) for one in call.body["messages"]]
        same = next((n for n, one in enumerate(messages) if [one] != before[n : n + 1]), len(messages))
        seconds = max(call.ended - call.started, 0)
        yield f"\n======== call {number} {call.role}: {seconds:.1f} s, {call.evaluated:.0f} new tokens"
        settings = {key: call.body[key] for key in SHOWN_SETTINGS if key in call.body}
        yield f"after the first {same} messages; {json.dumps(settings)}{' REFUSED' if call.failed else ''}"
        yield from (f"---- {role}\n{content}" for role, content in messages[same:])
        yield f"---- REPLY\n{call.reply}"
        before = [*messages, ("assistant", call.reply)]
    attempt = joined(attempts)
    yield "\n======== events"
    yield from (json.dumps(event, ensure_ascii=False) for event in attempt.events if event["event"] not in STREAMED)
    yield f"\n======== stderr\n{attempt.errors[-4000:]}"


def share(part: Sequence[Json], key: str = "solved") -> str:
    count = sum(bool(result[key]) for result in part)
    return f"{count}/{len(part)} ({count / len(part):.0%})" if part else "-"


def wilson_interval(successes: int, trials: int) -> str:
    if not trials:
        return "-"
    z = statistics.NormalDist().inv_cdf(0.975)
    middle = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return f"{max(middle - reach, 0):.0%} to {middle + reach:.0%}"


def table_row(name: str, results: list[Json]) -> str:
    def column(key: str) -> list[float]:
        return [result[key] for result in results if result[key] is not None] or [0]

    results = [{**result, "checked": result.get("checked", "none") != "none"} for result in results]
    solved = [result for result in results if result["solved"]]
    waits = [result["first_result_seconds"] for result in results if "first_result_seconds" in result]
    cells = [
        name,
        share(results),
        wilson_interval(len(solved), len(results)),
        share([result for result in results if result["one_step"]]),
        share([result for result in results if result["status"] == "done"], "fault"),
        share([result for result in results if result["checked"]]),
        share(solved, "checked"),
        str(sum(result["status"] == "timeout" for result in results)),
        f"{statistics.median(column('seconds')):.1f}",
        f"{statistics.median(waits):.1f}" if waits else "-",
        f"{sum(column('seconds')) / len(solved):.1f}" if solved else "-",
        f"{statistics.mean(column('calls')):.1f}",
        f"{statistics.mean(column('evaluated_tokens')):.0f}",
        f"{statistics.median(column('startup_seconds')):.2f}",
        f"{max(column('peak_mb')):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def time_shares(results: Collection[Json]) -> list[str]:
    """Of the chores that ended by themselves, with no reused reply."""
    timed = [result for result in results if result.get("spent") and result["status"] != "timeout"]
    if not (total := sum(result["seconds"] for result in timed)):
        return []
    parts = {name: sum(result["spent"][name] for result in timed) for name in timed[0]["spent"]}
    parts["the rest"] = total - sum(parts.values())
    shares = ", ".join(f"{name} {part / total:.0%}" for name, part in parts.items())
    return [f"  time, in {len(timed)} chores: {shares}"]


def message_notes(messages: list[Json]) -> Iterator[str]:
    if not (judged := [one for one in messages if one["right"] is not None]):
        return
    done = [one for one in judged if one["status"] == "done"]
    statuses = ", ".join(f"{status} {count}" for status, count in Counter(one["status"] for one in judged).items())
    yield f"  messages: right {share(judged, 'right')}; done but wrong {share(done, 'fault')}; {statuses}"
    wrong = [one for one in judged if not one["right"]]
    yield f"  ended in a question: {share(judged, 'question')}; wrong with tests: {share(wrong, 'claimed_tests')}"
    waits = [one["first_result_seconds"] for one in messages]
    yield f"  seconds to a message's first result: median {statistics.median(waits):.1f}"
    if later := [one["tokens_to_first_result"] for one in messages if one["number"] > 1]:
        yield f"  tokens read anew up to a follow-up's first result: median {statistics.median(later):.0f}"


def call_notes(requests: list[Json]) -> Iterator[str]:
    for role in sorted({one["role"] for one in requests} - {""}):
        own = [one for one in requests if one["role"] == role]
        tokens, seconds = (statistics.median(one[key] for one in own) for key in ("read_anew", "seconds"))
        refused = sum(one["refused"] for one in own)
        yield f"  {role}: {len(own)} calls, {refused} refused; median {tokens:.0f} tokens read anew, {seconds:.1f} s"


def report(paths: Sequence[Path], only: Collection[str] = (), by_kind: bool = False) -> Iterator[str]:
    """A Markdown table. Calls and tokens are means for a chore."""
    yield from (f"| {COLUMNS} |", "|---" * (COLUMNS.count("|") + 1) + "|")
    notes = []
    for path in paths:
        stored = json.loads(path.read_text("utf-8"))
        results = {name: result for name, result in stored["results"].items() if not only or name in only}
        yield table_row(path.stem, list(results.values()))
        for kind in sorted({result["kind"] for result in results.values()}) if by_kind else ():
            yield table_row(f"- {kind}", [result for result in results.values() if result["kind"] == kind])
        settings = ", ".join(f"{key} {value}" for key, value in stored["settings"].items() if value)
        scripts = " ".join(sorted({result["script"] for result in results.values()})) or "none"
        failed = ",".join(name for name, result in results.items() if not result["solved"]) or "none"
        notes += ["", f"{path.stem}: {settings}; script {scripts}; {stored['hardware']}", f"  failed: {failed}"]
        notes += time_shares(results.values())
        notes += message_notes([one for result in results.values() for one in result.get("messages", [])])
        notes += call_notes([one for result in results.values() for one in result.get("requests", [])])
    yield from notes
