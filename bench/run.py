"""Run an agent on a set of chores. `run.py report FILE...` compares the results of runs."""

import argparse
import hashlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from chores.chore import Chore
from chores.looking import LOOKING_FOLDERS, looking_chores
from chores.public_tables import CASES, TABLE_SETS, table_questions
from chores.sets import OWN_SETS, SAMPLE, gsm8k, mbpp
from harness.agents import PEERS, Agent, copy_script
from harness.judging import try_chore
from harness.protocols import WINDOW, Json
from harness.proxy import Proxy
from harness.reports import report
from harness.reuse import ReplyStore
from harness.system import CHECKOUT, bubblewrap, environment, hardware

BENCH = Path(__file__).resolve().parent
CONVERSATION_SETS = ("conversations", "conversations-aside", "sparc")  # each message has its own limit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--set", default="tuning", choices=[*OWN_SETS, "gsm8k", "mbpp", "looking", *TABLE_SETS])
    add("--data", type=Path, help="the file or folder of a public set")
    add("--count", type=int, help="how many of a public set's first cases to take")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N of those, as when they were tuned on")
    add("--agent", default="ours", choices=["ours", "bare", *PEERS])
    add("--only", default="", metavar="IDS", help="ids or kinds, comma-separated")
    add("--think", default="", metavar="LEVEL")
    add("--without", action="append", default=[], metavar="PART", help="parts of ours to switch off")
    add("--script", type=Path, default=CHECKOUT / "agentic_chat.py")
    add("--python", type=Path, help="runs our code and the checks; by default an environment with the data packages")
    add("--pandas", action="store_true", help="put pandas in that environment, or in the peer's")
    add("--host", default=os.environ.get("OLLAMA_HOST", "127.0.0.1:11434"), help="Ollama, or any other server's /v1")
    add("--model", default="smollm3:3b")
    add("--limit", type=float, default=150, metavar="SECONDS", help="for a chore, follow-ups included")
    add("--per-message", action="store_true", help="give ours the limit anew for each message")
    add("--reuse", type=Path, metavar="FOLDER", help="keep the model's replies here, and reuse them: times are rough")
    add("--out", type=Path, metavar="FILE", help="the results; name an existing file to resume its run")
    add("--transcripts", type=Path, default=BENCH / "transcripts", metavar="FOLDER")
    args = parser.parse_args()
    if problem := misuse(args):
        parser.error(problem)
    args.per_message |= args.agent == "ours" and args.set in CONVERSATION_SETS
    args.without = ",".join(args.without)
    args.out = args.out or BENCH / "scratch-results" / f"{args.agent}-{args.set}-{time.strftime('%m%d-%H%M%S')}.json"
    args.transcripts /= args.out.stem
    return args


def misuse(args: argparse.Namespace) -> str:
    if args.set in TABLE_SETS and not (args.data and (args.data / CASES).is_file()):
        return f"--set {args.set} needs --data FOLDER, with {CASES} in it"
    if args.set == "looking" and not (args.data and all((args.data / name).is_dir() for name in LOOKING_FOLDERS)):
        return "--set looking needs --data FOLDER, which bench/look_data.py fills"
    if args.set in ("gsm8k", "mbpp") and not (args.data and args.data.is_file()):
        return f"--set {args.set} needs --data FILE"
    if args.count is not None and (args.count < 1 or args.set in OWN_SETS):
        return "--count takes a number from 1, and a public set"
    if args.skip < 0:
        return "--skip takes a number from 0"
    if args.agent == "bare" and args.set not in ("gsm8k", "mbpp"):
        return "the bare model cannot touch files: it runs on gsm8k and mbpp"
    if args.agent != "ours" and (args.per_message or args.set.startswith("conversations")):
        return "--per-message, and the sets that judge each message, are for our agent only"
    return ""


def load_set(args: argparse.Namespace) -> list[Chore]:
    if args.set in OWN_SETS:
        return OWN_SETS[args.set]
    if args.set == "looking":
        return looking_chores(args.data)[: args.count]
    count = {"count": args.count} if args.count else {}
    if args.set in TABLE_SETS:
        return table_questions(args.set, args.data, **count)
    return gsm8k(args.data, **count) if args.set == "gsm8k" else mbpp(args.data, bare=args.agent == "bare", **count)


def choose_chores(args: argparse.Namespace) -> list[Chore]:
    chores = load_set(args)[args.skip :]
    only = set(filter(None, args.only.split(",")))
    if unknown := only - {name for chore in chores for name in (chore.id, chore.kind)}:
        raise SystemExit(f"Not an id or a kind in {args.set}: {', '.join(sorted(unknown))}.")
    return [chore for chore in chores if not only or only & {chore.id, chore.kind}]


def open_results(args: argparse.Namespace) -> Json:
    settings = {key: getattr(args, key) for key in ("agent", "set", "model", "think", "without", "limit")}
    settings |= {"reuses replies": True} if args.reuse else {}
    settings |= {"per message": True} if args.per_message else {}
    settings |= {"pandas": True} if args.pandas else {}
    stored = {"settings": {**settings, "window": WINDOW}, "hardware": hardware(), "results": {}}
    earlier: Json = json.loads(args.out.read_text("utf-8")) if args.out.exists() else stored
    if earlier["settings"] != stored["settings"]:
        raise SystemExit(f"{args.out} holds a run with other settings: {earlier['settings']}. Name another file.")
    if stored["hardware"] not in earlier["hardware"]:
        earlier["hardware"] += f"; resumed on {stored['hardware']}"
    return earlier


def run_chore(chore: Chore, agent: Agent, scratch: Path, args: argparse.Namespace) -> Json:
    """With --reuse, the first try has only kept replies. If it lacks one, the chore starts again with the server."""
    proxy, may_ask = agent.proxy, not args.reuse
    too_short: set[Path] = set()
    proxy.store, rehearsal = None, Path(tempfile.mkdtemp(dir=scratch), "work")
    chore.lay_out(rehearsal)
    opening = agent.opening_request(rehearsal)
    while True:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        proxy.store = None
        if may_ask:
            proxy.chat(opening, 1800)  # off the clock: the server finishes what it was doing, and caches the prompt
        else:
            proxy.note(opening)  # so that the same tokens count as cached
        proxy.store = ReplyStore(args.reuse, folder, may_ask, too_short) if args.reuse else None
        result = try_chore(chore, agent, folder / "work", args.limit, args.per_message, args.transcripts)
        if not (proxy.store and proxy.store.gave_up):
            return result
        may_ask = True


def run_set(args: argparse.Namespace, scratch: Path) -> None:
    stored = open_results(args)
    chores = [chore for chore in choose_chores(args) if chore.id not in stored["results"]]
    if not chores:
        return
    if args.agent in PEERS or any(one.test for chore in chores for one in (chore, *chore.turns)):
        bubblewrap()
    name = args.agent if args.agent in PEERS else "plain"
    python = args.python.absolute() if args.python and name == "plain" else environment(name, args.pandas)
    launcher = copy_script(args.script, scratch) if args.agent == "ours" else []
    script = hashlib.sha256(Path(launcher[1]).read_bytes()).hexdigest()[:8] if launcher else ""
    for folder in (args.transcripts, args.out.parent):
        folder.mkdir(parents=True, exist_ok=True)
    print(f"{len(chores)} to run; results in {args.out}; transcripts in {args.transcripts}", flush=True)
    with Proxy(args.host, scratch / "proxy") as proxy:
        launcher += ["--think", args.think] if args.think else []
        agent = Agent(args.agent, args.model, proxy, python, launcher, args.without)
        for number, chore in enumerate(chores, 1):
            result = run_chore(chore, agent, scratch, args)
            stored["results"][chore.id] = {**result, "script": script}
            args.out.with_suffix(".part").write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
            args.out.with_suffix(".part").replace(args.out)
            line = "{status:8}{seconds:6.1f} s {calls:3} calls {evaluated_tokens:5} tokens  {fault}".format(**result)
            print(f"{number:2}/{len(chores)} {'ok  ' if result['solved'] else 'FAIL'} {chore.id:20} {line}", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["report"]:
        parser = argparse.ArgumentParser(prog="run.py report")
        parser.add_argument("files", nargs="+", type=Path)
        parser.add_argument("--sample", action="store_true", help="count only the chores that the peers run")
        parser.add_argument("--by-kind", action="store_true")
        args = parser.parse_args(sys.argv[2:])
        print(*report(args.files, [chore.id for chore in SAMPLE if args.sample], args.by_kind), sep="\n")
        return
    args = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as scratch:
        run_set(args, Path(scratch).resolve())
    print("", *report([args.out]), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Name the results file with --out to resume.")
