"""Time checkpoints, and the empty round trip through python_exec, against their targets.

python bench/checkpoints.py [--json] [--files 10000]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools"))
sys.path.append(str(Path(__file__).resolve().parent.parent))

from agentic.base.config import Config  # noqa: E402
from agentic.base.events import EventBus, Unattended  # noqa: E402
from agentic.base.home import Home  # noqa: E402
from agentic.execution.checkpoints.store import Checkpoints  # noqa: E402
from agentic.execution.policy import SandboxPolicy  # noqa: E402
from agentic.execution.python_exec import PythonExec  # noqa: E402
from agentic.session.journal import Journal  # noqa: E402


def milliseconds(action, repeats=1, prepare=lambda: None):
    """The median of several runs."""
    times = []
    for _ in range(repeats):
        prepare()
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1000)
    return round(statistics.median(times), 2)


def make_project(folder, files):
    """A workspace of distinct 1 KB files, 100 to a folder, and a Home beside it."""
    workspace = folder / "workspace"
    for number in range(files):
        path = workspace / f"d{number // 100}" / f"f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number:9}\n" * 100)
    time.sleep(0.1)  # a file this fresh would be read twice
    return Home(folder / "home"), workspace


def time_checkpoints(folder, files):
    home, workspace = make_project(folder, files)
    config = Config(checkpoint_disk_mb=max(2048, files // 50))
    checkpoints = Checkpoints(home, workspace, config, EventBus())
    everything = [path.relative_to(workspace).as_posix() for path in workspace.rglob("*.txt")]
    figures = {"first, all files covered": milliseconds(lambda: checkpoints.take(everything))}
    figures["unchanged, after a restart"] = milliseconds(
        lambda: Checkpoints(home, workspace, config, EventBus()).take(), 3
    )
    checkpoints = Checkpoints(home, workspace, config, EventBus())
    before = checkpoints.take()
    figures["unchanged"] = milliseconds(checkpoints.take, 9)
    edited = workspace / everything[0]
    figures["one file changed"] = milliseconds(checkpoints.take, 5, lambda: edited.write_text(str(time.time_ns())))
    after = checkpoints.take()
    figures["undo of one file"] = milliseconds(lambda: checkpoints.rollback(before, after, None, Unattended()))
    if edited.read_bytes() != checkpoints.read(before, everything[0]):
        raise SystemExit("The undo did not restore the file.")
    return figures


def time_round_trip(folder):
    home, workspace = make_project(folder, 20)
    checkpoints, journal = Checkpoints(home, workspace, Config(), EventBus()), Journal(home.folder() / "journal.jsonl")
    tool = PythonExec(workspace, home, Config(), EventBus(), SandboxPolicy())

    def round_trip():
        before = checkpoints.take()
        journal.append({"type": "run", "before": before})
        result = tool.run("pass", 1000)
        after = checkpoints.take()
        journal.append({"type": "ran", "after": after})
        if not result.ok or checkpoints.changes(before, after):
            raise SystemExit(f"The empty run went wrong: {result.error}")

    try:
        round_trip()
        return {"checkpoint": milliseconds(checkpoints.take, 51), "empty python_exec": milliseconds(round_trip, 51)}
    finally:
        tool.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--files", type=int, default=10_000, help="files in the smaller workspace; the larger has 10x")
    arguments = parser.parse_args()
    small, large = arguments.files, arguments.files * 10
    with tempfile.TemporaryDirectory() as scratch:
        figures = {20: time_round_trip(Path(scratch, "trip"))}
        figures.update({files: time_checkpoints(Path(scratch, str(files)), files) for files in (small, large)})
    targets = {
        (20, "empty python_exec"): 20,
        (10_000, "unchanged"): 150,
        (large, "unchanged"): round(12 * figures[small]["unchanged"], 2),
    }
    rows = [
        {"files": files, "what": what, "ms": ms, "target_ms": targets.get((files, what))}
        for files, measured in figures.items()
        for what, ms in measured.items()
    ]
    if arguments.json:
        print(json.dumps(rows, indent=1))
    else:
        print("| files | what | ms | target, ms |\n|--:|---|--:|--:|")
        for row in rows:
            print(f"| {row['files']:,} | {row['what']} | {row['ms']:,.1f} | {row['target_ms'] or ''} |")
    return int(any(row["target_ms"] and row["ms"] > row["target_ms"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
