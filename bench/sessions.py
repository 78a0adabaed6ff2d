"""Durability's figures, through the real script and a scripted server.

python bench/sessions.py crash [--kills 1000] [--seed 1]
python bench/sessions.py open [--turns 10000]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "TESTS"))
from support.crashing import survive_kills
from support.program import Program
from support.server import ScriptedServer


def crash(arguments, folder):
    tasks = survive_kills(folder, arguments.kills, arguments.seed)
    print(f"{arguments.kills:,} kills in {tasks:,} tasks, seed {arguments.seed}: nothing lost, nothing done twice")


def median_seconds(program, *arguments):
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        finished = program.run(*arguments)
        seconds.append(time.perf_counter() - started)
        assert finished.status == 0, finished.output
    return f"{statistics.median(seconds):.2f} s"


def open_long_session(arguments, folder):
    with ScriptedServer(default="Fine.") as server:
        program, log = Program(folder, server), folder / "log.jsonl"
        messages = (
            {"role": role, "content": f"Message {number} is about item {number * 7919 % 1000}, at some length. " * 3}
            for number in range(arguments.turns)
            for role in ("user", "assistant")
        )
        log.write_text("".join(json.dumps(message) + "\n" for message in messages))
        program.run("--import", log, timeout=600)
        for program.as_script in (True, False):
            print(f"From launch to exit, median of 5, as a {'script' if program.as_script else 'module'}:")
            print("  --version:", median_seconds(program, "--version"))
            print(f"  opening {arguments.turns:,} turns:", median_seconds(program, "--resume", "-p", "/session"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=["crash", "open"])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (crash if arguments.figure == "crash" else open_long_session)(arguments, Path(folder))


if __name__ == "__main__":
    main()
