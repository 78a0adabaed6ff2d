"""The sets that a run can take: our chores, and the public ones read from a path."""

import json
from pathlib import Path

from chores import (
    conversations,
    conversations_aside,
    everyday_extra_files,
    everyday_extra_tables,
    everyday_files,
    everyday_more_files,
    everyday_more_tables,
    everyday_tables,
    folders,
    folders_aside,
    held_out_files,
    held_out_questions,
    practice_files,
    practice_questions,
    repositories,
    repositories_aside,
    repositories_more,
    set_aside_files,
    set_aside_tables,
    tuning_code,
    tuning_files,
    tuning_questions,
)
from chores.checks import ANY, concludes
from chores.chore import Chore

TUNING = tuning_questions.CHORES + tuning_files.CHORES + tuning_code.CHORES
PRACTICE = practice_questions.CHORES + practice_files.CHORES
HELD_OUT = held_out_questions.CHORES + held_out_files.CHORES
EVERYDAY = everyday_tables.CHORES + everyday_files.CHORES
EVERYDAY_MORE = everyday_more_tables.CHORES + everyday_more_files.CHORES
EVERYDAY_MORE += everyday_extra_tables.CHORES + everyday_extra_files.CHORES
SET_ASIDE = set_aside_tables.CHORES + set_aside_files.CHORES
SAMPLE = [chore for number, chore in enumerate(SET_ASIDE) if number % 5 in (0, 2)]  # by position, as they are unread
# Nobody who tunes the agent may learn what these hold.
UNREAD = HELD_OUT + SET_ASIDE + conversations_aside.CHORES + repositories_aside.CHORES + folders_aside.CHORES
OWN_SETS = {
    "tuning": TUNING,
    "practice": PRACTICE,
    "everyday": EVERYDAY,
    "everyday-more": EVERYDAY_MORE,
    "folders": folders.CHORES,
    "folders-aside": folders_aside.CHORES,
    "set-aside": SET_ASIDE,
    "held-out": HELD_OUT,
    "sample": SAMPLE,
    "conversations": conversations.CHORES,
    "conversations-aside": conversations_aside.CHORES,
    "repositories": repositories.CHORES + repositories_more.CHORES,
    "repositories-aside": repositories_aside.CHORES,
}
SOLUTION = "solution.py"


def gsm8k(path: Path, count: int = 40) -> list[Chore]:
    problems = [json.loads(line) for line in path.read_text("utf-8").splitlines()[:count]]
    values = [float(problem["answer"].split("####")[1].replace(",", "")) for problem in problems]
    return [
        Chore(f"gsm8k-{n}", "gsm8k", problem["question"], answer=concludes(value))
        for n, (problem, value) in enumerate(zip(problems, values, strict=True), 1)
    ]


def mbpp(path: Path, *, bare: bool, count: int = 30) -> list[Chore]:
    """All see the same asserts. An agent writes the file; the bare model's code is saved there for it."""
    where = "Reply with the code in one Python block." if bare else f"Save it in {SOLUTION}."
    return [
        Chore(
            f"mbpp-{task['task_id']}",
            "mbpp",
            "\n".join([f"{task['prompt']} {where} It must pass these tests:", *task["test_list"]]),
            after={SOLUTION: ANY},
            test="\n".join(
                [
                    "import runpy",
                    f"globals().update(runpy.run_path({SOLUTION!r}))",
                    *task["test_imports"],
                    *task["test_list"],
                ]
            ),
        )
        for task in json.loads(path.read_text("utf-8"))[:count]
    ]
