"""What each thinking level and each part buys. Other arguments, such as --only or --host, go to run.py."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from chores.sets import TUNING
from harness.protocols import Json
from harness.reports import share

BENCH = Path(__file__).resolve().parent
LEVELS = ("quick", "standard", "deep", "exhaustive")
# The aids come last, since their runs can reuse few replies.
PARTS = ("agreement", "sql", "rows", "json", "text", "folder", "module", "working", "examples")
VARIANTS = {
    "default": [],
    **{level: ["--think", level] for level in LEVELS},
    **{f"without-{part}": ["--without", part] for part in PARTS},
}
ONE_OF_EACH_KIND = ",".join({chore.kind: chore.id for chore in TUNING}.values())  # the last of each


def measure(name: str, folder: Path, passed_on: list[str]) -> Json:
    out = folder / f"{name}.json"
    places = ["--out", str(out), "--reuse", str(folder / "replies"), "--transcripts", str(folder / "transcripts")]
    command = [sys.executable, str(BENCH / "run.py"), "--only", ONE_OF_EACH_KIND, *places, *VARIANTS[name], *passed_on]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise SystemExit(f"The run of {name} stopped. The same command resumes it.")
    results: Json = json.loads(out.read_text("utf-8"))["results"]
    return results


def table(runs: dict[str, Json]) -> Iterator[str]:
    yield from ("| run | solved | done but wrong | seconds in all | lost | gained |", "|---" * 6 + "|")
    usual = {chore for chore, result in runs["default"].items() if result["solved"]}
    for name, run in runs.items():
        results, solved = list(run.values()), {chore for chore, result in run.items() if result["solved"]}
        wrong = share([result for result in results if result["status"] == "done"], "fault")
        seconds = sum(result["seconds"] for result in results)
        lost, gained = ", ".join(sorted(usual - solved)), ", ".join(sorted(solved - usual))
        yield f"| {name} | {share(results)} | {wrong} | {seconds:.0f} | {lost} | {gained} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--run", action="append", choices=list(VARIANTS), help="only this one, beside the default")
    parser.add_argument("--folder", type=Path, default=BENCH / "scratch-results" / "parts", help="for results; resumed")
    args, passed_on = parser.parse_known_args()
    names = dict.fromkeys(["default", *(args.run or VARIANTS)])
    print(*table({name: measure(name, args.folder, passed_on) for name in names}), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")
