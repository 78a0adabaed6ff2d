"""What a server's slots gain: each task with its replies drawn one by one, and then four at a time.

The scripted server has four slots, and none slows another, so it shows the most that there is to gain.
With --host the same tasks go to a real server, which should have been started with four slots.
"""

import argparse
import contextlib
import json
import re
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "TESTS"))

from support.model import AGREEMENT, ASKS_FOR_WORDS, last_asked  # noqa: E402
from support.program import Program, python_block  # noqa: E402
from support.server import ScriptedServer  # noqa: E402

SERVER_SLOTS = 4
REPLY_SECONDS, SIDE_QUESTION_SECONDS = 2.0, 0.2
CITIES = ("oslo", "lima", "rome", "pune")
TABLE = "item,amount\nink,12\npaper,30\ntape,5\n"
TASKS = {
    "checked": "What is the total amount in oslo.csv?",
    "retried": "What is the largest amount in lima.csv?",
    "independent": "@planner Copy each city's table to a backup file of its own",
    "dependent": "@planner " + " ".join(f"{n}. Copy {city}.csv to {city}.bak" for n, city in enumerate(CITIES, 1)),
    "debate": "/debate Should a small shop keep its stock list in a spreadsheet or a database?",
}


class SlottedModel:
    """Answers for a ScriptedServer. A request waits for a slot, and holds it for as long as its reply takes."""

    def __init__(self, task: str) -> None:
        self._task, self._slots = task, threading.Semaphore(SERVER_SLOTS)
        self._failures = iter(range(3 if task == "retried" else 0))

    def __call__(self, body: dict[str, Any]) -> str:
        with self._slots:
            reply = self._side_answer(body.schema) if body.is_side else self._reply(last_asked(body))
            time.sleep(SIDE_QUESTION_SECONDS if body.is_side else REPLY_SECONDS)
        return reply

    def _side_answer(self, schema: dict[str, Any]) -> str:
        if "enum" in schema:
            label = "read" if self._task in ("checked", "retried") else "write"
            return json.dumps(label if label in schema["enum"] else schema["enum"][0])
        return json.dumps({"steps": [{"step": f"Copy {city}.csv to {city}.bak", "needs": []} for city in CITIES]})

    def _reply(self, asked: str) -> str:
        if self._task == "debate" or re.search(ASKS_FOR_WORDS, asked):
            return "That is settled."
        if asked.endswith("corrected code.") or next(self._failures, None) is not None:  # it seldom mends its code
            return python_block("print(undefined)")
        if copied := re.findall(r"this step: Copy (\w+)", asked):
            return python_block(f"shutil.copy('{copied[-1]}.csv', '{copied[-1]}.bak')")
        return python_block("print(sum(row['amount'] for row in read_table('oslo.csv')))")


def run_task(task: str, slots: int, host: str, settings: dict[str, object]) -> dict[str, Any]:
    """The turn's `answer` event."""
    with tempfile.TemporaryDirectory() as folder, contextlib.nullcontext() if host else ScriptedServer() as server:
        if server:
            server.respond = SlottedModel(task)
        program = Program(folder, server, **({"OLLAMA_HOST": host} if host else {}))
        program.write({f"{city}.csv": TABLE for city in CITIES})
        program.configure(slots=slots, **settings)
        answer: dict[str, Any] = program.task(TASKS[task], env=AGREEMENT, timeout=600).answer
        return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default=",".join(TASKS), help="tasks, with commas between")
    parser.add_argument("--host", default="", help="a real server, in place of the scripted one")
    parser.add_argument("--model", default="")
    parser.add_argument("--num-ctx", type=int, default=0)
    arguments = parser.parse_args()
    settings = {"model": arguments.model, "num_ctx": arguments.num_ctx}
    print("| task | slots | median seconds | each run: seconds, model calls, outcome |\n|---|---|---|---|")
    for task in arguments.only.split(","):
        answers: dict[int, list[dict[str, Any]]] = {1: [], SERVER_SLOTS: []}
        for _ in range(arguments.runs):  # in turn, so that neither has all of the warm cache
            for slots, found in answers.items():
                found.append(run_task(task, slots, arguments.host, settings))
        for slots, found in answers.items():
            each = "; ".join(
                f"{one['seconds']:.1f}, {one['model_calls']}, {one['status']}/{one['checked']}" for one in found
            )
            median = statistics.median(one["seconds"] for one in found)
            print(f"| {task} | {slots} | {median:.1f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
