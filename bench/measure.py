"""Measure a model of your own on the everyday chores, beside the models that we measured. Run it again to resume."""

import argparse
import contextlib
import re
import subprocess
import sys
from pathlib import Path

from harness.reports import report

BENCH = Path(__file__).resolve().parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --host, go to run.py.")
    parser.add_argument("model", help="its name on the server, as /model lists it")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the results; by default in bench/scratch-results/")
    args, more = parser.parse_known_args()
    name = re.sub(r"[^\w.]+", "-", args.model)
    out = args.out or BENCH / "scratch-results" / f"yours-{name}.json"
    flags = ["--set", "everyday", "--per-message", "--model", args.model, "--out", str(out), *more]
    status = 130
    with contextlib.suppress(KeyboardInterrupt):
        status = subprocess.run([sys.executable, str(BENCH / "run.py"), *flags]).returncode
    if status == 0:
        print("", *report([out, *sorted(BENCH.glob("results/everyday-*.json"))]), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
