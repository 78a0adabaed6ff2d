"""Tasks that a real model has done, for replay. Run this file to record them again, with smollm2:1.7b installed."""

import os
import sys
import tempfile
import venv
from pathlib import Path

RECORDINGS = Path(__file__).resolve().parents[1] / "recordings"
RAIN = "Station;Day;Rain\nHill;01.03.2025;4,5\nCoast;13.03.2025;12,25\nHill;14.03.2025;7,0\n"
# name: the task, the files that it starts with, the status, and what the answer or a file must then hold
RECORDED_TASKS = {
    # The second attempt is wrong, and the third sides with the first.
    "disagreement": (
        "What is the total rain at Hill? See rain.csv",
        {"rain.csv": RAIN},
        "done",
        {"": "The total rain at Hill is 11.5."},
    ),
    # At step 1 the three attempts differ. The last answer has to say so, though its value is right.
    "three-steps": (
        "@planner 1. Save the rows of rain.csv whose Station is Hill as hill.csv 2. Convert hill.csv to hill.json "
        "3. What is the total Rain in hill.csv?",
        {"rain.csv": RAIN},
        "done",
        {
            "": "11.5.\nThe attempts disagree, so check this. Another gave: other contents in hill.csv",
            "hill.json": '"Rain": 4.5',
        },
    ),
    "impossible": (
        "What is the average in wind.csv?",
        {"rain.csv": RAIN},
        "failed",
        {"": "There is no wind.csv"},
    ),
}


def without_packages(folder):
    """Flags for a Python that has none, as the model is told when one is missing."""
    venv.create(Path(folder) / "bare", symlinks=os.name != "nt")
    return ["--python", Path(folder) / "bare" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")]


def record(names):
    from support.model import AGREEMENT
    from support.program import Program

    RECORDINGS.mkdir(exist_ok=True)
    for name in names:
        task, files, _, _ = RECORDED_TASKS[name]
        with tempfile.TemporaryDirectory() as folder:
            program = Program(folder, OLLAMA_HOST=os.environ.get("OLLAMA_HOST", "127.0.0.1"))
            program.write(files)
            flags = ["--yolo", "--model", "smollm2:1.7b", "--record", RECORDINGS / f"{name}.jsonl"]
            finished = program.run("-p", task, *flags, *without_packages(folder), timeout=900, env=AGREEMENT)
            print(f"> {task}\n{finished.stderr}{finished.stdout}", flush=True)


if __name__ == "__main__":
    sys.path[0] = str(RECORDINGS.parent)
    record(sys.argv[1:] or RECORDED_TASKS)
