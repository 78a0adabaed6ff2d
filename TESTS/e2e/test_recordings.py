"""Real runs of smollm2:1.7b, replayed with no server."""

import pytest

from support.model import AGREEMENT
from support.program import Program
from support.recorded import RECORDED_TASKS, RECORDINGS, without_packages


@pytest.mark.parametrize("name", RECORDED_TASKS)
def test_a_real_run_ends_as_it_did(tmp_path, name):
    task, files, status, expected = RECORDED_TASKS[name]
    program = Program(tmp_path)
    program.write(files)
    done = program.task(task, "--replay", RECORDINGS / f"{name}.jsonl", *without_packages(tmp_path), env=AGREEMENT)
    assert done.answer["status"] == status, done.answer["text"]
    assert all(text in (program.read(file) if file else done.answer["text"]) for file, text in expected.items())


def test_another_task_misses_loudly(tmp_path):
    done = Program(tmp_path).run("-p", "hi", "--replay", RECORDINGS / "disagreement.jsonl")
    assert done.status == 1 and "recording" in done.output
