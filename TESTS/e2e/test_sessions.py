"""Sessions: finding, moving and deleting them, and opening them whatever state their files are in."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.program import ProgramInProcess, python_block

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def session(program, server):
    server.add(python_block("Path('a.txt').write_text('x')"))
    server.default = "Hello."
    program.type("/remember The staging port is 5433", "Create a.txt", "y", "hi")
    return program.sessions()[0]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_every_file_of_the_design_is_there(program, session):
    markdown = "L0_SUMMARY CONVERSATION MEMORY EPISODES SCRATCH GOAL CONTEXT PLAN PROGRESS TASK_CONTEXT ARCHIVE"
    names = {f"{name}.md" for name in markdown.split()} | {"session_state.json", "journal.jsonl"}
    names |= {f".agent_{role}_memory.json" for role in ("planner", "coder", "reviewer")}
    shared = "INDEX INSIGHTS USER_PREFS BENCHMARKS SKILLS ISSUES STRENGTHS WEAKNESSES TOOLS_LOG"
    assert names <= files_in(session).keys()
    assert {f"{name}.md" for name in shared.split()} <= files_in(program.home / "agentic_memory").keys()


def test_sessions_are_listed_renamed_loaded_and_archived(program, server, session):
    lines = ["hello", "/rename Second", "/sessions", "/load 2", "thanks", "/archive-session", "/new", "/sessions"]
    listings = [event["text"] for event in program.type(*lines, flags=["--json"]).events("info")]
    assert "Second (just now, 1 turn)" in listings[1] and "Create a.txt (just now, 2 turns)" in listings[1]
    assert "Created a.txt." in server.prompt() and "hello" not in server.prompt() and session.name not in listings[-1]
    assert f"Opened {session.name}" in program.run("-p", f"/load {session.name[-6:-1]}").stdout


def test_an_id_is_never_a_path(program, session):
    lines = [
        f"/{verb} {wanted}" for verb in ("load", "delete") for wanted in ("..", "../home", "/", "../sessions", "*")
    ]
    done = program.type(*lines, flags=["--json"])
    assert done.texts("error").count("There is no session") == len(lines) and session.is_dir()


def test_deleting_asks_and_search_forgets_the_session(program, session):
    assert "Nothing was deleted" in program.type("/delete 1", "n").stdout
    done = program.type("/search staging", "/delete 1", "y", "/search staging", flags=["--json"])
    assert [bool(event["hits"]) for event in done.events("search")] == [True, False] and not session.exists()


def test_deleting_asks_again_about_a_private_workspace(program, server):
    server.add(python_block("Path('a.txt').write_text('x')"))
    done = program.type("Create a.txt", "y", "/delete 1", "y", "n", cwd=program.user)
    assert "holds a.txt" in done.stdout and (program.sessions()[0] / "workspace" / "a.txt").exists()


def test_export_is_one_markdown_file(program, session):
    program.run("--resume", "-p", "/export talk.md")
    assert all(text in program.read("talk.md") for text in ("Create a.txt", "write_text('x')", "Created a.txt."))


def test_an_open_session_is_refused_and_a_dead_process_does_not_block(program, session):
    with program.start("--resume", "--json") as holder:
        holder.stdin.write(b"/session\n")
        holder.stdin.flush()
        holder.stdout.readline()
        refused = program.run("--resume", "-p", "hi")
        holder.kill()
    assert refused.status == 2 and "open in another" in refused.stderr
    assert program.run("--resume", "-p", "hi").status == 0


def test_a_session_copied_to_another_machine_opens(program, server, session, tmp_path):
    other = ProgramInProcess(tmp_path / "other", server)
    shutil.copytree(session, other.home / "sessions" / session.name)
    shutil.rmtree(program.workspace)
    assert "--workspace" in other.run("--resume", session.name, "-p", "hi").stderr
    done = other.task("Which port does staging use?", "--resume", session.name, "--workspace", other.workspace)
    assert done.status == 0 and "5433" in server.prompt() and "Created a.txt." in server.prompt()


def test_resume_in_a_renamed_folder_points_to_its_session(program, server, session, tmp_path):
    renamed = program.workspace.rename(tmp_path / "new name")
    refused = program.run("--resume", "-p", "hi", cwd=renamed)
    assert refused.status == 2 and f'"Create a.txt", which was in {program.workspace}' in refused.stderr
    flags = re.search(r"--resume \w+ --workspace .+", refused.stderr)[0].split()
    assert "5433" in program.run(*flags, "-p", "/memory", cwd=renamed).stdout
    assert program.run("--resume", "-p", "hi", cwd=renamed).status == 0 and "Created a.txt." in server.prompt()
    (tmp_path / "other").mkdir()
    assert "without --resume" in program.run("--resume", "-p", "hi", cwd=tmp_path / "other").stderr


@pytest.mark.parametrize("state", ["[" * 100_000, '{"format_version": 1, "tasks": {"t1": {"id": 3}}}'])
@pytest.mark.slow_cases
def test_a_session_with_ill_typed_records_opens_with_what_is_sound(program, session, state):
    lines = [
        '{"type": "turn", "number": null}',
        '{"type": "turn", "number": 3, "query": "kept words", "answer": "kept too", "runs": 7, "time": []}',
        '{"type": "turn", "number": 4, "query": "deep", "memory": {"a": ' + "[" * 900 + "]" * 900 + "}}",
        '{"type": "task", "id": ["t1"], "status": "paused"}',
        '{"type": "session", "project": null, "tasks": 1, "format_version": "2"}',
        '{"type": []}',
        "[" * 100_000,
    ]
    with open(session / "journal.jsonl", "a") as journal:
        journal.writelines(line + "\n" for line in lines)
    if state:
        (session / "session_state.json").write_text(state)
    done = program.type("/sessions", "/tasks", "/progress", "/export all.md", "hello", "/history", flags=["--resume"])
    assert done.status == 0 and not done.stderr and "3 turns" in done.stdout
    assert all(words in program.read("all.md") for words in ("Created a.txt.", "kept words", "kept too"))


def test_the_last_bytes_of_every_file_may_be_missing(program, session):
    for path in [*session.iterdir(), *(program.home / "agentic_memory").iterdir()]:
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-7])
    done = program.type("hello", "/history", "/memory", flags=["--resume"])
    assert done.status == 0 and "Created a.txt." in done.stdout and "5433" in done.stdout
    assert "session_state.json.unreadable" in done.stdout


def test_a_newer_format_is_refused_untouched(program, session):
    state = json.loads((session / "session_state.json").read_text())
    (session / "session_state.json").write_text(json.dumps({**state, "format_version": 99}))
    before = files_in(session)
    done = program.run("--resume", session.name, "-p", "hi")
    assert done.status == 1 and "Upgrade" in done.stderr
    program.type("hi", "/search staging", "/sessions", "/tasks")
    assert files_in(session) == before


def test_the_sample_home_of_format_1_opens_whole(program, server):
    """The sample is never regenerated: a later format adds a sample of its own."""
    shutil.copytree(SAMPLES / "home-format-1", program.home)
    lines = ["/search heron", "/next", "/global prefs", "/resume", "y", "/history", "/memory"]
    done = program.type(*lines, cwd=program.user)
    for kept in ("What is 17 * 23?", "staging port is 5433", "short answers", "renew the passport", "grey heron"):
        assert kept in done.stdout
    workspace = next(program.home.glob("sessions/*/workspace/total.txt")).parent
    assert done.status == 0 and (workspace / "total.txt").read_text() == "6"
    assert (workspace / "sizes.txt").read_text() == "1 2 3"
