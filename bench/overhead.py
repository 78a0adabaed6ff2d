"""What an agent itself costs, against a scripted server: start-up, first prompt, time in a turn, memory."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from harness.agents import PEERS, Agent, copy_script
from harness.conversation import converse, script_turn, scripted_server
from harness.proxy import Proxy
from harness.system import CHECKOUT, environment, hardware, install, peaks_mb

TASK = "What is the sum of the numbers in numbers.txt?"
TASK_WITHOUT_FILES = "Create a fibonacci calculator that prints the first 20 numbers"
CODE = "print(sum(int(line) for line in open('numbers.txt')))"
TURNS = {"talk": ("Thanks, that is good to know.", ""), "code": (TASK, CODE)}


def new_workspace(scratch: Path) -> Path:
    workspace = Path(tempfile.mkdtemp(dir=scratch)) / "work"
    workspace.mkdir()
    (workspace / "numbers.txt").write_text("20\n15\n7\n")
    return workspace


def install_command(script: Path, scratch: Path) -> list[str]:
    source = scratch / "source"
    source.mkdir()
    shutil.copy(script, source / "agentic_chat.py")
    for path in (script.with_name("_new_ollama.py"), CHECKOUT / "pyproject.toml", CHECKOUT / "LICENSE"):
        shutil.copy(path, source)
    (source / "README.md").touch()
    install(scratch / "installed", [source])
    return [str(scratch / "installed" / "bin" / "agentic-chat")]


def launches(agent: Agent, task: str, scratch: Path, runs: int) -> tuple[float, int, float]:
    """Seconds, the prompt's characters, and peak MB.

    The proxy refuses the request, so each launch ends there. The first one only warms the disk's cache.
    """
    seconds, peaks, agent.proxy.refusing = [], [], True
    for _ in range(runs + 1):
        workspace, seen, started = new_workspace(scratch), len(agent.proxy.calls), time.monotonic()
        if task != TASK:
            (workspace / "numbers.txt").unlink()
        attempt = agent.attempt([task], workspace, 120)
        if not (calls := agent.proxy.calls[seen:]):
            raise SystemExit(f"{agent.name} sent no request.\n{attempt.events[-3:]}\n{attempt.errors[-2000:]}")
        seconds.append(calls[0].started - started)
        peaks.append(attempt.peak_mb)
    agent.proxy.refusing = False
    asked = next((call for call in calls if task in call.prompt), calls[0])
    size = sum(len(message["content"]) for message in asked.body["messages"])
    return median(seconds[1:]), size, max(peaks)


def launch_row(agent: Agent, scratch: Path, runs: int) -> str:
    seconds, size, peak = launches(agent, TASK_WITHOUT_FILES, scratch, runs)
    with_file = launches(agent, TASK, scratch, runs)[0]
    memory = f"{peak:.0f}" if agent.name in PEERS else "see below"
    return f"| {agent.name} | {seconds:.2f} | {with_file:.2f} | {size} | {memory} |"


def turns(agent: Agent, server: object, workspace: Path, runs: int) -> None:
    with converse(agent, workspace) as conversation:
        for kind, (line, code) in TURNS.items():
            own = []
            for _ in range(runs + 1):
                script_turn(server, code)
                exchange = conversation.ask(line)
                ran = any(event["event"] == "result" for event in exchange.events)
                if exchange.events[-1]["status"] != "done" or ran != bool(code):
                    raise SystemExit(f"The scripted {kind} turn went another way: {exchange.events}")
                own.append(exchange.own_seconds * 1000)
                conversation.rest(0.2)
            print(f"Our own time in a {kind} turn: median {median(own[1:]):.1f} ms, most {max(own[1:]):.1f} ms")
        ours, *workers = peaks_mb(conversation.process.pid)
        print(f"Peak memory of {agent.name}: {ours:.1f} MB, and {sum(workers):.1f} MB in the processes that run code")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--script", type=Path, default=CHECKOUT / "agentic_chat.py")
    parser.add_argument("--runs", type=int, default=9, help="launches and turns behind each median")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, scripted_server() as server:
        scratch, python = Path(folder).resolve(), Path(sys.executable)
        with Proxy(server.url, scratch / "proxy") as proxy:
            script = Agent("our script", "scripted", proxy, python, copy_script(args.script, scratch))
            command = Agent("our command", "scripted", proxy, python, install_command(args.script, scratch))
            peers = [Agent(name, "scripted", proxy, environment(name)) for name in PEERS if not args.no_peers]
            print(
                hardware(),
                "\n\n| | launch to first request, s | for a task on a file | first prompt, characters | peak MB |",
            )
            print("|---" * 5 + "|")
            for agent in (script, command, *peers):
                print(launch_row(agent, scratch, args.runs), flush=True)
            print()
            turns(command, server, new_workspace(scratch), args.runs)


if __name__ == "__main__":
    main()
