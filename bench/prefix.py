"""How well a 30-turn conversation keeps the server's cache, with every role and idle time for memory upkeep."""

import argparse
import contextlib
import tempfile
from pathlib import Path

from chores.tuning_questions import APP_LOG, EXPENSES, STAFF
from harness.agents import Agent, copy_script
from harness.conversation import converse, script_turn, scripted_server
from harness.proxy import Proxy
from harness.system import CHECKOUT, environment, hardware

# Model-written. `>` marks a turn that needs code, and a command is no turn. Turns 2 and 30 are alike on purpose.
LINES = """Hello!
In one sentence, what is a spreadsheet?
My name is Robin and I keep the books for a small bakery.
> How many rows does expenses.csv have?
> What is the total Amount in expenses.csv?
> now only for Groceries
I prefer short answers, and amounts in euros.
> Count the ERROR lines in app.log
In one sentence, what is a log file?
/think deep
> Copy the ERROR lines of app.log into errors.txt, then count them, and then write that count to count.txt
/think adaptive
Thanks, that helps.
We decided to close the books on the last Friday of each month.
> Who has the highest salary in staff.csv?
> and the lowest?
What is my name?
> What is 17.5% of 2340?
> Write vat.py with a function add_vat(amount) that adds 20%
Our accountant is called Jo.
> How many days are there from 2025-01-15 to 2025-09-01?
> Convert staff.csv to staff.json
When do we close the books?
/think exhaustive
> What is the average salary in staff.csv?
/think adaptive
Actually, we now close the books on the first Monday.
> Rename errors.txt to errors.log
Give me one short tip for naming files.
> First total expenses.csv by Category, then save the totals as totals.json, and finally tell me the largest
Who is our accountant?
> How many files are in this folder?
Great, that is nearly all for today.
In one sentence, what is a database?"""
SCRIPTED_CODE = "print(len(open('expenses.csv').readlines()) + 29)"
FIRST_TOKEN = ("thinking", "text", "code", "answer")


def talk(agent: Agent, server: object, workspace: Path, idle: float) -> list[float]:
    """Returns each turn's time to the first token that the user sees."""
    waits: list[float] = []
    with converse(agent, workspace) as conversation:
        for line in LINES.splitlines():
            if line.startswith("/"):
                conversation.type(line)
                continue
            if server:
                script_turn(server, SCRIPTED_CODE if line.startswith(">") else "")
            seen = len(agent.proxy.calls)
            events = conversation.ask(line.removeprefix("> ")).events
            waits.append(next(event["at"] for event in events if event["event"] in FIRST_TOKEN))
            answered = len(agent.proxy.calls)
            conversation.rest(idle)
            calls, kinds = agent.proxy.calls[seen:], {event["event"] for event in events}
            print(
                f"turn {len(waits):2} {events[-1]['status']:6} first token {waits[-1]:6.2f} s, {answered - seen} calls "
                f"and {len(agent.proxy.calls) - answered} when idle, {sum(c.evaluated for c in calls):4.0f} new tokens",
                *sorted(kinds & {"step", "code", "check", "phase"}),
                flush=True,
            )
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--script", type=Path, default=CHECKOUT / "agentic_chat.py")
    parser.add_argument("--host", help="a real server; without it, a scripted one answers")
    parser.add_argument("--model", default="smollm2:1.7b")
    parser.add_argument("--idle", type=float, default=2, metavar="SECONDS", help="of quiet before each next line")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))).resolve()
        server = None if args.host else stack.enter_context(scripted_server())
        proxy = stack.enter_context(Proxy(server.url if server else args.host, scratch / "proxy"))
        workspace = scratch / "work"
        workspace.mkdir()
        for name, text in {"expenses.csv": EXPENSES, "staff.csv": STAFF, "app.log": APP_LOG}.items():
            (workspace / name).write_text(text, "utf-8")
        agent = Agent("ours", args.model, proxy, environment("plain"), copy_script(args.script, scratch))
        waits = talk(agent, server, workspace, args.idle)
    share = sum(call.shared for call in proxy.calls) / sum(len(call.prompt) for call in proxy.calls)
    print(f"\n{hardware()}; {'a scripted server' if server else args.model}")
    print(f"{share:.1%} of the text of {len(proxy.calls)} prompts was a prefix of the request and reply before it.")
    print(
        f"Time to first token: {waits[1]:.2f} s at turn 2, {waits[29]:.2f} s at turn 30 ({waits[29] / waits[1]:.2f}x)."
    )


if __name__ == "__main__":
    main()
