"""Time what /run adds to a kept task's own code, against the target of 0.5 s, and an idle --tick.

python bench/kept.py [--json] [--rows 5000] [--repeats 7] [--script agentic_chat.py]

No server is used. CPU time is that of the program and all its processes, so it holds on a busy machine too.
It needs Linux, for /proc.
"""

import argparse
import contextlib
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 0.5
CODE = """totals = defaultdict(float)
for row in read_table('may.csv'):
    totals[row['Payee']] += row['Amount']
write_table('report.csv', [{'Payee': name, 'Spent': round(spent, 2)} for name, spent in totals.items()])"""
KEPT = f"""## Code
```python
_began = time.perf_counter(), time.process_time()
{CODE}
print(time.perf_counter() - _began[0], time.process_time() - _began[1])
```
## Inputs
- may.csv
  - separator: ','
  - column Date: date, YYYY-MM-DD
  - column Payee: text
  - column Amount: number, decimal point
## Checks
- writes: report.csv
- may lose: report.csv
"""


def write_exports(workspace, rows, count):
    """A different file for each run, so that each changes the report and none is served from a cache."""
    for number in range(count):
        dice = random.Random(number)
        lines = (
            f"2026-06-{dice.randint(1, 28):02},Shop {dice.choice('ABCDEFGH')},{dice.uniform(1, 90):.2f}\n"
            for _ in range(rows)
        )
        (workspace / f"month{number}.csv").write_text("Date,Payee,Amount\n" + "".join(lines))


def cpu_of_tree(pid):
    """Of a live process and its descendants, those that have ended included."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError):  # a thread may end meanwhile
            children += (task / "children").read_text().split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_of_tree, children))


def read_to(process, kind):
    return next(event for event in map(json.loads, process.stdout) if event["event"] in (kind, "error"))


def own_seconds(answer):
    assert answer.get("status") == "done" and answer["model_calls"] == 0, answer
    return map(float, answer["text"].split()[:2])


def in_a_chat(command, options, repeats):
    """Wall and CPU seconds added to each run. The first run of a chat also loads the worker's helpers."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*command, "--json", "--yolo"], **pipes, **options) as process:
        print("/status", file=process.stdin)  # it waits for the worker, as a user's typing does
        read_to(process, "info")
        for number in range(repeats + 1):
            cpu, began = cpu_of_tree(process.pid), time.perf_counter()
            print(f"/run monthly may.csv=month{number}.csv", file=process.stdin)
            own_wall, own_cpu = own_seconds(read_to(process, "answer"))
            yield time.perf_counter() - began - own_wall, cpu_of_tree(process.pid) - cpu - own_cpu
        process.stdin.close()


def whole_process(command, options):
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True, **options)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, sum(after[:2]) - sum(before[:2]), done.stdout


def with_p(command, options, number):
    run = [*command, "--json", "--yolo", "-p", f"/run monthly may.csv=month{number}.csv"]
    wall, cpu, output = whole_process(run, options)
    own_wall, own_cpu = own_seconds(json.loads(output.splitlines()[-1]))
    return wall - own_wall, cpu - own_cpu


def measure(script, folder, rows, repeats):
    workspace, memory = folder / "bank", folder / "home" / "agentic_memory"
    workspace.mkdir()
    (memory / "kept").mkdir(parents=True)
    (memory / "kept" / "monthly.md").write_text(KEPT)
    jobs = (
        f"## job{number}\n- every: 0 8 1 1 *\n- do: /run monthly\n- workspace: {workspace}\n" for number in range(10)
    )
    (memory / "JOBS.md").write_text("".join(jobs))
    write_exports(workspace, rows, repeats + 1)
    variables = {**os.environ, "AGENTIC_CHAT_HOME": str(folder / "home"), "PYTHONPATH": str(script.parent)}
    command, options = [sys.executable, "-m", script.stem], {"cwd": workspace, "env": variables}
    whole_process([*command, "--tick"], options)  # compiles the module, and notes the jobs
    first, *later = in_a_chat(command, options, repeats)
    samples = {
        "/run adds, the first in a chat": [first],
        "/run adds, later in a chat": later,
        "-p /run adds, launch included": [with_p(command, options, number) for number in range(repeats)],
        "the launch alone (--version)": [whole_process([*command, "--version"], options) for _ in range(repeats)],
        "--tick with 10 jobs, none due": [whole_process([*command, "--tick"], options) for _ in range(repeats)],
    }
    return {
        name: {kind: round(statistics.median(one[n] for one in times), 3) for n, kind in enumerate(("wall", "cpu"))}
        for name, times in samples.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--script", type=Path, default=Path(__file__).parent.parent / "agentic_chat.py")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(arguments.script.resolve(), Path(folder), arguments.rows, arguments.repeats)
    if arguments.json:
        print(json.dumps(figures, indent=1))
        return
    print(f"Median seconds, {arguments.rows:,} rows, load {os.getloadavg()[0]:.1f}. The target is {TARGET_SECONDS}.")
    for name, seconds in figures.items():
        print(f"{name:34} wall {seconds['wall']:6.3f}   CPU {seconds['cpu']:6.3f}")


if __name__ == "__main__":
    main()
