"""A Home that an earlier release wrote still works. The samples are never regenerated: a new format adds its own."""

import json
import shutil
from pathlib import Path

import pytest

from support.program import ProgramInProcess
from support.server import ScriptedServer

SAMPLE = Path(__file__).parents[1] / "samples" / "home-with-automation"
JUNE = "Date,Payee,Amount\n2026-06-01,Cafe,7.50\n2026-06-03,Cafe,1.25\n"


@pytest.fixture
def program(tmp_path):
    with ScriptedServer() as server:
        program = ProgramInProcess(tmp_path, server)
        shutil.copytree(SAMPLE, program.home)
        yield program


def test_its_links_agents_commands_and_checkpoints_are_there(program):
    workspace = next(program.home.glob("sessions/*/workspace"))
    for path in workspace.iterdir():
        path.chmod(0o644)  # git keeps no modes
    lines = ["/link", "/agents", "/help", "/next", "/global prefs", "/redo", "/undo 2"]
    shown = program.type(*lines, flags=["--resume"], cwd=program.user).stdout
    kept = ["staging database -> depends on -> the staging port is 5433", "checks figures against their sources"]
    for text in (*kept, "/brief", "renew the passport", "short answers", "Redo: restored spare.txt"):
        assert text in shown
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"list.txt": "milk\n"}


def test_its_kept_task_runs_by_hand_and_as_the_job_that_was_confirmed(program):
    program.write({"june.csv": JUNE, "latest.csv": JUNE.replace("Cafe", "Rail")})
    assert program.task("/run monthly may.csv=june.csv").answer["status"] == "done"
    assert program.read("report.csv").split() == ["Payee,Spent", "Cafe,8.75"]

    jobs, state = program.home / "agentic_memory/JOBS.md", program.home / "agentic_memory/.jobs/monthly.json"
    jobs.write_text(jobs.read_text().replace("/tmp/sample/work", str(program.workspace)))
    state.write_text(json.dumps({**json.loads(state.read_text()), "start": 1.0e9}))  # due, whatever today is
    assert program.run("--tick").status == 0
    assert program.read("report.csv").split() == ["Payee,Spent", "Rail,8.75"] and not program.server.chats
