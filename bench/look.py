"""What looking costs, and whether it finds the evidence. No model is needed.

python bench/look.py [--files 10000]    the index: its first build, and what it then adds to a turn
python bench/look.py --data FOLDER      the `looking` chores: whether the words that settle each reach the prompt
"""

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "src"), str(ROOT / "tools"), str(ROOT / "TESTS"), str(ROOT)]

from agentic.base.config import Config  # noqa: E402
from agentic.base.events import EventBus  # noqa: E402
from agentic.base.home import Home  # noqa: E402
from agentic.execution.policy import SandboxPolicy  # noqa: E402
from agentic.execution.python_exec import PythonExec  # noqa: E402
from agentic.workspace.index import WorkspaceIndex  # noqa: E402
from chores.looking import EDITS, QUESTIONS, looking_chores  # noqa: E402
from support.model import replies_asked  # noqa: E402
from support.program import Program  # noqa: E402
from support.server import ScriptedServer, count_tokens  # noqa: E402


def make_notes(folder: Path, count: int) -> list[str]:
    """Notes of 300 words, as often used as in real text, under a .gitignore of 100 rules. Returns the words."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, len(words) + 10)))
    for number in range(count):
        path = folder / f"area{number % 20}" / f"topic{number % 400}" / f"note{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join(" ".join(chance.choices(words, cum_weights=weights, k=60)) for _ in range(5)))
    (folder / ".gitignore").write_text("".join(f"*.x{number}\nbuild{number}/\n" for number in range(50)))
    return words


def timed(work: Callable[[], object], times: int = 1) -> str:
    samples = []
    for _ in range(times):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        samples.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = (statistics.median(column) * 1000 for column in zip(*samples, strict=True))
    return f"{wall:,.0f} ms ({cpu:,.0f} ms of CPU)"


def measure_index(scratch: Path, count: int) -> None:
    words, home, chance = make_notes(scratch / "work", count), Home(scratch / "home"), random.Random(2)
    tool = PythonExec(scratch / "work", home, Config(), EventBus(), SandboxPolicy())

    def search(index: WorkspaceIndex) -> None:
        index.search(" ".join([*chance.sample(words[:100], 2), *chance.sample(words[:5000], 3)]))

    def turn(index: WorkspaceIndex) -> None:
        index.refresh()
        index.wait(3600)
        search(index)

    def after_an_edit() -> None:
        (scratch / "work/area0/topic0/note0.md").write_text(chance.choice(words))
        turn(first)

    first, second = WorkspaceIndex(tool), WorkspaceIndex(tool)
    print(f"{count:,} files\nfirst indexing, in the background: {timed(lambda: turn(first))}")
    print(f"the search alone, which is what a turn waits for: {timed(lambda: search(first), 25)}")
    print(f"with the check for changes, which runs while the model reads: {timed(lambda: turn(first), 15)}")
    print(f"the same, with one file changed: {timed(after_an_edit, 15)}")
    first.close()
    print(f"the same, in a new process: {timed(lambda: turn(second))}")
    second.close()
    print(f"index: {sum(path.stat().st_size for path in home.root.rglob('*.sqlite')) / 1e6:.0f} MB")


def labelling(*labels: str) -> Callable[[dict], str]:
    """A model that labels the message rightly, and gives no other help."""
    return lambda body: json.dumps(next((one for one in labels if one in body.choices), {}))


def measure_evidence(scratch: Path, data: Path) -> None:
    wanted = {one.id: (one.evidence, labelling("read", one.look)) for one in QUESTIONS}
    for edit in EDITS:
        mends = "wanted" if edit.slip[0] else "unwanted"
        wanted[edit.id] = (edit.slip[1] or edit.fix[0], labelling("write", mends))
    reached = 0
    for chore in looking_chores(data):
        with ScriptedServer(default="I do not know.", window=4096) as server:
            evidence, server.side = wanted[chore.id]
            program = Program(scratch / chore.id, server)
            chore.lay_out(program.workspace)
            program.task(chore.messages[0], "--think", "quick", timeout=300)
        messages = [message for body in replies_asked(server)[:1] for message in body["messages"]]
        found = " ".join(evidence.split()) in " ".join(" ".join(one["content"] for one in messages).split())
        reached += found
        print(f"{chore.id:18} {'shown ' if found else 'MISSED'} {count_tokens(messages):5} tokens", flush=True)
    print(f"The evidence reached the first prompt in {reached} of {len(wanted)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.data:
            measure_evidence(Path(folder).resolve(), args.data)
        else:
            measure_index(Path(folder).resolve(), args.files)
