"""Score one part alone, with one reply a case.

`label` is the Orchestrator with the choice of files, and `columns` the check on a missing column. Both ask the
model through the source's own functions. `query` is run.py with a single attempt and no check, and takes its arguments.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from chores.messages import FOLDERS, Folder
from chores.stand_ins import STAND_IN_CASES

BENCH = Path(__file__).resolve().parent
sys.path[:0] = [str(BENCH.parent / folder) for folder in ("src", "tools", ".")]

from agentic.agents.checks.stand_ins import thing_lacking  # noqa: E402
from agentic.agents.focus import files_in_focus  # noqa: E402
from agentic.agents.orchestrator import classify  # noqa: E402
from agentic.agents.thread import Thread  # noqa: E402
from agentic.agents.work import Intent  # noqa: E402
from agentic.base.config import Config  # noqa: E402
from agentic.base.events import EventBus, Unattended  # noqa: E402
from agentic.base.home import Home  # noqa: E402
from agentic.execution.policy import SandboxPolicy  # noqa: E402
from agentic.execution.python_exec import PythonExec  # noqa: E402
from agentic.model.connect import connect_model  # noqa: E402
from agentic.model.dialogue import Dialogue  # noqa: E402
from agentic.model.transcript import Transcript  # noqa: E402
from agentic.session.turn import WorkDone  # noqa: E402
from agentic.workspace.survey import FileClues, Surveyor  # noqa: E402

KINDS = {"chat": "talk", "read": "answer", "write": "change", "-": "change"}
FIELDS = ("topic", "kind", "subject", "parts")


def cases_of(folder: Folder, scratch: Path) -> Iterator[tuple[str, str, list[str], Thread, FileClues]]:
    """Each with the thread as right answers would have left it."""
    for name, text in folder.files.items():
        (scratch / name).write_text(text)
    surveyor, thread = Surveyor(scratch, lambda path: True, lambda path, room: "", 6000), Thread()
    for text, labels, files in folder.cases:
        topic, kind, subject, _ = (label.partition("/")[0] for label in labels.split())
        right = Intent(KINDS[kind], subject, topic == "same")
        yield text, labels, files.split(), thread, surveyor.clues_in(text)
        if right.kind != "talk":
            thread = thread.extended(WorkDone(text, "", (), tuple(files.split()), right.kind, *right[1:3]))


def label_faults(intent: Intent, labels: str) -> list[str]:
    kind = next((word for word, kind in KINDS.items() if kind == intent.kind), "")
    said = ("same" if intent.follows else "new", kind, intent.subject, "many" if intent.has_parts else "one")
    right = labels.split()
    if right[0] == "new":  # a topic lasts while its files do, so only a follow-up that is cut off is a fault
        right[0] = "-"
    return [name for name, a, b in zip(FIELDS, said, right, strict=True) if b != "-" and a not in b.split("/")]


def score(dialogue: Dialogue, home: Home, scratch: Path, out: Path) -> None:
    results = json.loads(out.read_text()) if out.exists() else {}
    for number, folder in enumerate(FOLDERS):
        (workspace := scratch / str(number)).mkdir()
        tool = PythonExec(workspace, home, Config(), EventBus(), SandboxPolicy())
        for text, labels, files, thread, clues in cases_of(folder, workspace):
            if text in results:
                continue
            began = time.monotonic()
            got = classify(text, thread, clues, tool, dialogue)
            faults = label_faults(got, labels)
            if not set(files) <= set(files_in_focus(got, thread, clues, lambda words: [])):
                faults.append("files")
            results[text] = {"got": list(got), "faults": faults, "seconds": round(time.monotonic() - began, 1)}
            out.write_text(json.dumps(results, indent=1) + "\n")
            if faults:
                print(f"{', '.join(faults)}: {text} -> {list(got)[:5]}", flush=True)
        tool.close()
    print(f"{sum(not one['faults'] for one in results.values())} of {len(results)} wholly right")
    for name in (*FIELDS, "files"):
        print(f"{name}: {sum(name not in one['faults'] for one in results.values())}")


def score_columns(dialogue: Dialogue, out: Path) -> None:
    results = json.loads(out.read_text()) if out.exists() else {}
    for heading, *lines in map(str.splitlines, STAND_IN_CASES.split("\n\n")):
        table, _, columns = heading.partition(": ")
        for line in (line for line in lines if line not in results):
            results[line] = thing_lacking(line[2:], {table: columns.split(", ")}, dialogue)
            out.write_text(json.dumps(results, indent=1) + "\n")
    for sign, name in (("-", "cannot be answered"), ("+", "can")):
        own = [thing for line, thing in results.items() if line[0] == sign]
        print(f"of {len(own)} questions that {name}, {sum(map(bool, own))} lack something")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["label", "columns", "query"])
    parser.add_argument("--host", default="127.0.0.1:11434", help="Ollama, or any other server's /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True, help="the results; name an existing file to resume")
    args, rest = parser.parse_known_args()
    if args.part == "query":
        places = ["--host", args.host, "--model", args.model, "--out", str(args.out)]
        return subprocess.run([sys.executable, BENCH / "run.py", "--think", "quick", *places, *rest]).returncode
    with tempfile.TemporaryDirectory() as scratch:
        bus = EventBus(lambda event: event.kind == "notice" and print(event.data["text"], file=sys.stderr))
        (home := Home(Path(scratch).resolve() / "home")).prepare()
        backend = connect_model(Config(host=args.host, model=args.model), home, bus, Unattended())
        dialogue = Dialogue(Transcript(backend, bus, []), [], ())
        if args.part == "columns":
            score_columns(dialogue, args.out)
        else:
            score(dialogue, home, Path(scratch).resolve(), args.out)
    return 0


if __name__ == "__main__":
    sys.exit(main())
