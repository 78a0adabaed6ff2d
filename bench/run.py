"""Run an agent on a set of chores. `run.py report FILE...` compares the results of runs."""

import argparse
import functools
import hashlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from chores.chore import Chore
from chores.sets import OWN_SETS, SAMPLE, UNREAD, gsm8k, mbpp
from harness.agents import PEERS, Agent, copy_script
from harness.proxy import WINDOW, Json, Proxy
from harness.reports import report, transcript
from harness.reuse import ReplyStore
from harness.system import CHECKOUT, bubblewrap, environment, hardware, passes_confined

BENCH = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--set", default="tuning", choices=[*OWN_SETS, "gsm8k", "mbpp"], help="sample is 20 of the held-out chores")
    add("--data", type=Path, help="the file of a public set")
    add("--agent", default="ours", choices=["ours", "bare", *PEERS])
    add("--only", default="", metavar="IDS", help="ids or kinds, comma-separated")
    add("--think", default="", metavar="LEVEL")
    add("--without", action="append", default=[], metavar="PART", help="parts of ours to switch off")
    add("--script", type=Path, default=CHECKOUT / "agentic_chat.py")
    add("--python", type=Path, help="runs our code and the checks; by default an environment with the data packages")
    add("--host", default=os.environ.get("OLLAMA_HOST", "127.0.0.1:11434"))
    add("--model", default="smollm2:1.7b")
    add("--limit", type=float, default=150, metavar="SECONDS", help="for a chore, follow-ups included")
    add("--per-message", action="store_true", help="give ours the limit anew for each message")
    add("--reuse", type=Path, metavar="FOLDER", help="keep the model's replies here, and reuse them: times are rough")
    add("--out", type=Path, metavar="FILE", help="the results; name an existing file to resume its run")
    add("--transcripts", type=Path, default=BENCH / "transcripts", metavar="FOLDER")
    args = parser.parse_args()
    if args.set not in OWN_SETS and not (args.data and args.data.is_file()):
        parser.error(f"--set {args.set} needs --data FILE")
    if args.agent == "bare" and args.set in OWN_SETS:
        parser.error("the bare model cannot touch files: it runs on gsm8k and mbpp")
    if args.per_message and args.agent != "ours":
        parser.error("--per-message is for our agent only")
    args.without = ",".join(args.without)
    args.out = args.out or BENCH / "scratch-results" / f"{args.agent}-{args.set}-{time.strftime('%m%d-%H%M%S')}.json"
    return args


def choose_chores(args: argparse.Namespace) -> list[Chore]:
    if args.set in OWN_SETS:
        chores = OWN_SETS[args.set]
    else:
        chores = gsm8k(args.data) if args.set == "gsm8k" else mbpp(args.data, bare=args.agent == "bare")
    only = set(filter(None, args.only.split(",")))
    if unknown := only - {name for chore in chores for name in (chore.id, chore.kind)}:
        raise SystemExit(f"Not an id or a kind in {args.set}: {', '.join(sorted(unknown))}.")
    return [chore for chore in chores if not only or only & {chore.id, chore.kind}]


def open_results(args: argparse.Namespace) -> Json:
    settings = {key: getattr(args, key) for key in ("agent", "set", "model", "think", "without", "limit")}
    settings |= {"reuses replies": True} if args.reuse else {}
    settings |= {"per message": True} if args.per_message else {}
    stored = {"settings": {**settings, "window": WINDOW}, "hardware": hardware(), "results": {}}
    earlier: Json = json.loads(args.out.read_text("utf-8")) if args.out.exists() else stored
    if earlier["settings"] != stored["settings"]:
        raise SystemExit(f"{args.out} holds a run with other settings: {earlier['settings']}. Name another file.")
    if stored["hardware"] not in earlier["hardware"]:
        earlier["hardware"] += f"; resumed on {stored['hardware']}"
    return earlier


def run_chore(chore: Chore, agent: Agent, workspace: Path, limit: float, per_message: bool, transcripts: Path) -> Json:
    before = chore.lay_out(workspace)
    if store := agent.proxy.store:
        store.begin_chore()
    seen, started = len(agent.proxy.calls), time.monotonic()
    attempt = (agent.attempt_each if per_message else agent.attempt)(chore.messages, workspace, limit)
    limit *= len(chore.messages) if per_message else 1
    seconds = min(time.monotonic() - started + (store.saved_seconds if store else 0), limit)
    calls = agent.proxy.calls[seen:]
    if seconds >= limit:
        attempt.time_out()
    run = functools.partial(passes_confined, agent.python)
    fault = chore.fault(workspace, before, attempt.answer, attempt.status, run)
    result = {
        "kind": chore.kind,
        "one_step": chore.one_step,
        "solved": not fault,
        "fault": fault,
        "status": attempt.status,
        "checked": attempt.checked,
        "seconds": round(seconds, 2),
        "calls": len(calls),
        "evaluated_tokens": round(sum(call.evaluated for call in calls)),
        "startup_seconds": round(calls[0].started - started, 3) if calls else None,
        "peak_mb": round(attempt.peak_mb, 1),
    }
    (transcripts / f"{chore.id}.txt").write_text(
        "\n".join(transcript(chore, result, attempt, calls)), "utf-8", "replace"
    )
    return {**result, "fault": "wrong"} if fault and chore in UNREAD else result  # the reason would give it away


def run_set(args: argparse.Namespace, scratch: Path) -> None:
    stored = open_results(args)
    chores = [chore for chore in choose_chores(args) if chore.id not in stored["results"]]
    if not chores:
        return
    if args.agent in PEERS or any(chore.test for chore in chores):
        bubblewrap()
    python = environment(args.agent) if args.agent in PEERS else (args.python or environment("plain")).absolute()
    launcher = copy_script(args.script, scratch) if args.agent == "ours" else []
    script = hashlib.sha256(Path(launcher[1]).read_bytes()).hexdigest()[:8] if launcher else ""
    transcripts = args.transcripts / args.out.stem
    for folder in (transcripts, args.out.parent):
        folder.mkdir(parents=True, exist_ok=True)
    print(f"{len(chores)} to run; results in {args.out}; transcripts in {transcripts}", flush=True)
    with Proxy(args.host, scratch / "proxy", ReplyStore(args.reuse) if args.reuse else None) as proxy:
        launcher += ["--think", args.think] if args.think else []
        agent = Agent(args.agent, args.model, proxy, python, launcher, args.without)
        opening = agent.opening_request(scratch / "opening" / "work")
        for number, chore in enumerate(chores, 1):
            proxy.chat(opening, 1800)  # off the clock: the server finishes what it was doing, and caches the prompt
            result = run_chore(chore, agent, scratch / str(number) / "work", args.limit, args.per_message, transcripts)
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
