"""Score one part alone, with one reply a case: the label, the choice of files, or the first query.

`label` and `files` ask the model through the source's own functions. `query` is run.py with a single attempt and no
check, and takes its arguments.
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

BENCH = Path(__file__).resolve().parent
sys.path[:0] = [str(BENCH.parent / folder) for folder in ("src", "tools", ".")]

from agentic.agents.focus import files_in_focus  # noqa: E402
from agentic.agents.orchestrator import INTENT_KINDS, classify, read_intent  # noqa: E402
from agentic.agents.thread import Thread  # noqa: E402
from agentic.agents.work import Intent  # noqa: E402
from agentic.base.config import Config  # noqa: E402
from agentic.base.events import EventBus, Unattended  # noqa: E402
from agentic.base.home import Home  # noqa: E402
from agentic.model.connect import connect_model  # noqa: E402
from agentic.model.dialogue import Dialogue  # noqa: E402
from agentic.model.transcript import Transcript  # noqa: E402
from agentic.session.turn import WorkDone  # noqa: E402
from agentic.workspace.survey import Glance, Surveyor  # noqa: E402

FIELDS = ("topic", "kind", "subject", "parts")


def cases_of(folder: Folder, scratch: Path) -> Iterator[tuple[str, str, list[str], Intent, Thread, Glance]]:
    """Each with the right Intent, and with the thread as right answers would have left it."""
    scratch.mkdir()
    for name, text in folder.files.items():
        (scratch / name).write_text(text)
    surveyor, thread = Surveyor(scratch, lambda path: True, lambda path, room: "", 6000), Thread()
    for text, labels, files in folder.cases:
        right = read_intent(" ".join(label.partition("/")[0] for label in labels.split()), thread)
        yield text, labels, files.split(), right, thread, surveyor.glance(text)
        if right.kind != "talk":
            thread = thread.extended(WorkDone(text, "", (), tuple(files.split()), right.kind, *right[1:3]))


def label_faults(intent: Intent, labels: str) -> list[str]:
    kind = next((word for word, kind in INTENT_KINDS.items() if kind == intent.kind), "")
    said = ("same" if intent.follows else "new", kind, intent.subject, "many" if intent.has_parts else "one")
    right = labels.split()
    return [name for name, a, b in zip(FIELDS, said, right, strict=True) if b != "-" and a not in b.split("/")]


def score(part: str, dialogue: Dialogue, scratch: Path, out: Path) -> None:
    results = json.loads(out.read_text()) if out.exists() else {}
    for number, folder in enumerate(FOLDERS):
        for text, labels, files, right, thread, glance in cases_of(folder, scratch / str(number)):
            if text in results or (part == "files" and not files):
                continue
            began = time.monotonic()
            if part == "label":
                got = classify(text, thread, glance.listing, dialogue)
                faults = label_faults(got, labels)
            else:
                got = files_in_focus(right, thread, glance, lambda words: [], dialogue)
                faults = [] if set(files) <= set(got) else ["files"]
            results[text] = {"got": list(got), "faults": faults, "seconds": round(time.monotonic() - began, 1)}
            out.write_text(json.dumps(results, indent=1) + "\n")
            if faults:
                print(f"{', '.join(faults)}: {text} -> {list(got)[:4]}", flush=True)
    print(f"{sum(not one['faults'] for one in results.values())} of {len(results)} wholly right")
    for name in FIELDS if part == "label" else ():
        print(f"{name}: {sum(name not in one['faults'] for one in results.values())}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["label", "files", "query"])
    parser.add_argument("--host", default="127.0.0.1:11434", help="Ollama, or any other server's /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True, help="the results; name an existing file to resume")
    args, rest = parser.parse_known_args()
    if args.part == "query":
        places = ["--host", args.host, "--model", args.model, "--out", str(args.out)]
        return subprocess.run([sys.executable, BENCH / "run.py", "--think", "quick", *places, *rest]).returncode
    with tempfile.TemporaryDirectory() as scratch:
        bus = EventBus(lambda event: event.kind == "notice" and print(event.data["text"], file=sys.stderr))
        backend = connect_model(Config(host=args.host, model=args.model), Home(Path(scratch)), bus, Unattended())
        score(args.part, Dialogue(Transcript(backend, bus, []), [], ()), Path(scratch).resolve(), args.out)
    return 0


if __name__ == "__main__":
    sys.exit(main())
