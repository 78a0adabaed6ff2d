"""What people read: a chore's transcript, and the table over result files."""

import json
import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from chores.chore import Chore
from harness.agents import Attempt
from harness.proxy import Call, Json

STREAMED = ("text", "thinking", "output", "waiting")  # the calls show these already
COLUMNS = (
    "run | solved | 95% interval | one-step | done but wrong | checked and right | solved and checked | timed out | "
    "median s | median s to first result | s per solved | model calls | prompt tokens evaluated | start-up s | peak MB"
)


def transcript(chore: Chore, result: Json, attempt: Attempt, calls: list[Call]) -> Iterator[str]:
    """Each call shows only the messages that follow what it shares with the call before it."""
    yield from (f"{chore.id}: {result['fault'] or 'solved'} ({attempt.status}, {result['seconds']} s)", "")
    yield from (*(f"USER: {message}" for message in chore.messages), f"ANSWER: {attempt.answer}")
    before: list[tuple[str, str]] = []
    for number, call in enumerate(calls, 1):
        messages = [(one["role"], one.get("content", "")) for one in call.body["messages"]]
        same = next((n for n, one in enumerate(messages) if [one] != before[n : n + 1]), len(messages))
        yield f"\n======== call {number}: {max(call.ended - call.started, 0):.1f} s, {call.evaluated:.0f} new tokens"
        yield f"after the first {same} messages; {json.dumps(call.body.get('options'))} {call.body.get('format', '')}"
        yield from (f"---- {role}\n{content}" for role, content in messages[same:])
        yield f"---- REPLY\n{call.reply}"
        before = [*messages, ("assistant", call.reply)]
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
    yield from notes
