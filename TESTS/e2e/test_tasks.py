"""Pausing and resuming across processes."""

import json
import re
import subprocess
import sys
import time
from datetime import date, timedelta

import pytest

from support.model import last_asked, shown_to_coder
from support.program import python_block
from support.server import FOREVER, Reply

TASK = "@planner 1. Create a.txt 2. create b.txt 3. create c.txt"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs the sandbox and POSIX signals")


def appends(name):
    return python_block(f"with open({name!r}, 'a') as file:\n    file.write('x')")


@pytest.fixture
def obliging(server):
    """A model that does each step as it is worded."""

    def respond(body):
        if body.is_side:
            return None
        return "Done." if body.role.endswith("/closing") else appends(re.findall(r"\w+\.txt", last_asked(body))[-1])

    server.respond = respond


@pytest.fixture
def paused(program, obliging):
    """The folder of a session whose task waits for approval of its second step."""
    assert program.type(TASK, "y").status == 3
    return program.sessions()[0]


def made(program):
    return {path.name: path.read_text() for path in program.workspace.iterdir()}


def resume(program, *lines, flags=()):
    return program.type("/resume", *lines, flags=["--json", *flags])


def test_a_new_session_names_the_task_and_resumes_at_its_unfinished_step(either_size, program, paused):
    assert "- [x] Create a.txt" in (paused / "PLAN.md").read_text()
    assert "Current step: create b.txt" in (paused / "TASK_CONTEXT.md").read_text()
    done = resume(program, "y", "y", flags=["--model", "another"])
    assert "1 paused task" in done.texts("notice") and done.answer["session"] == paused.name
    assert made(program) == {"a.txt": "x", "b.txt": "x", "c.txt": "x"} and len(done.events("code")) == 2


def test_yolo_does_not_carry_over(program, obliging):
    program.configure(max_tool_calls=1)
    assert program.task(TASK).status == 3
    program.configure()
    assert program.run("--resume", "-p", "/resume").status == 3 and list(made(program)) == ["a.txt"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.slow_cases
def test_the_edited_checklist_is_the_plan(program, paused, encoding):
    lines = (paused / "PLAN.md").read_text().split("\n")
    a, b, c = (line for line in lines if line.startswith("- ["))
    edited = [lines[2], a, "* [ ] create new.txt", c.replace("c.txt", "z.txt"), b.replace("[~]", "[X]"), "Mind the cat"]
    (paused / "PLAN.md").write_bytes("\r\n".join(edited).encode(encoding))
    done = resume(program, flags=["--yolo"])
    started = [step["text"] for step in done.events("step") if step["status"] == "in_progress"]
    assert started == ["create new.txt", "create z.txt"] and sorted(made(program)) == ["a.txt", "new.txt", "z.txt"]
    assert "Mind the cat" in (paused / "PLAN.md").read_text()


def test_a_deleted_plan_is_an_edit_until_it_is_rebuilt(program, paused):
    (paused / "PLAN.md").unlink()
    assert "/rebuild" in resume(program, flags=["--yolo"]).events("error")[0]["remedy"]
    assert list(made(program)) == ["a.txt"] and not (paused / "PLAN.md").exists()
    done = program.type("/rebuild", "/resume", flags=["--resume", "--yolo"])
    assert "Restored PLAN.md" in done.stdout and made(program) == {"a.txt": "x", "b.txt": "x", "c.txt": "x"}


def test_plan_plans_without_running(program, obliging):
    done = program.type("/plan 1. Create a.txt 2. create b.txt", "/progress", flags=["--yolo"])
    assert "0 of 2 steps done" in done.stdout and not made(program)
    assert resume(program, flags=["--yolo"]).status == 0 and len(made(program)) == 2


def test_a_task_that_was_stopped_while_it_was_planned_is_planned_on_resuming(program, obliging):
    assert program.type("/guided on", TASK).status == 3
    assert resume(program, flags=["--yolo"]).status == 0 and len(made(program)) == 3


@pytest.mark.slow
def test_several_tasks_wait_and_one_can_be_dropped(program, obliging):
    done = program.type(TASK, "/pause", "@planner 1. Create d.txt 2. create e.txt", "/pause", "/tasks")
    newer, older = re.findall(r"\d\. (t\w{4})", done.stdout)
    program.type(f"/tasks drop {newer}", f"/resume {older}", flags=["--yolo"])
    assert sorted(made(program)) == ["a.txt", "b.txt", "c.txt"] and "No task" in program.run("-p", "/tasks").stdout


def test_changes_during_the_pause_are_pointed_out(program, server, paused):
    program.write({"a.txt": "mine"})
    assert "changed a.txt" in resume(program, flags=["--yolo"]).texts("notice")
    assert "changed a.txt" in shown_to_coder(server)


def test_plain_data_and_functions_return_and_the_rest_is_named(program, server):
    first = "import statistics\nsizes = [1, 5]\ndef mid(): return statistics.mean(sizes)\nlazy = iter(sizes)\n"
    server.add(
        python_block(first + "open('a.txt', 'a').write('x')"), python_block("open('b.txt', 'w').write(str(mid()))")
    )
    program.type("@planner 1. Create a.txt 2. create b.txt", "y")
    server.add("Hello.")
    done = resume(program, "y", "hi")
    assert made(program) == {"a.txt": "x", "b.txt": "3"}
    assert "gone: lazy" in done.texts("notice") and "gone: lazy" in shown_to_coder(server)


def test_a_lost_server_pauses_the_task(program, server):
    server.add(appends("a.txt"), Reply(silence=FOREVER))
    process = program.start("-p", TASK, "--yolo", "--json", stdin=subprocess.DEVNULL)
    server.wait_for(lambda: not server.replies)
    server.__exit__()
    assert program.finish(process).answer["status"] == "paused"
    assert "1 of 3 steps done" in program.run("-p", "/tasks").stdout


@pytest.fixture
def cut_off(program, server):
    """The program was killed in the middle of a run, and afterwards the user wrote a file."""
    server.add(python_block("open('a.txt', 'a').write('x')\nif not os.path.exists('mine.txt'): time.sleep(60)"))
    server.default = "Done."
    with program.start("-p", "Create a.txt", "--yolo", stdin=subprocess.DEVNULL) as process:
        server.wait_for(lambda: made(program) == {"a.txt": "x"})
        process.kill()
    server.wait_for((program.sessions()[0] / ".worker_ended").exists)
    time.sleep(0.05)  # more than a tick of the file system's clock
    program.write({"mine.txt": "mine"})


@posix_only
@pytest.mark.parametrize(("answer", "runs"), [("y", 1), ("n", 0)])
@pytest.mark.slow
def test_a_cut_off_run_is_redone_or_kept_only_on_your_word_and_your_file_is_left(program, cut_off, answer, runs):
    unattended = program.run("--resume", "-p", "/resume", "--yolo")
    assert unattended.status == 3 and "It changed: a.txt." in unattended.stderr
    done = resume(program, answer)
    assert len(done.events("result")) == runs and made(program) == {"a.txt": "x", "mine.txt": "mine"}
    assert ("cut off before its end" in done.answer["account"]) == (answer == "n")


@posix_only
@pytest.mark.slow
def test_a_cut_off_question_that_is_not_run_again_has_no_answer(program, server):
    server.add(python_block("print('counting', flush=True)\ntime.sleep(60)"))
    process = program.start("-p", "How many?", "--yolo", "--json", stdin=subprocess.DEVNULL)
    next(line for line in process.stdout if line.startswith(b'{"event": "output"'))
    process.terminate()
    assert program.finish(process).answer["status"] == "paused"
    assert resume(program, "n").answer["status"] == "failed"


@posix_only
@pytest.mark.slow
def test_a_full_disk_pauses_the_task_before_any_effect(program, server, paused):
    import resource

    size = (paused / "journal.jsonl").stat().st_size + 200
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))}
    done = program.run("--resume", "-p", "/resume", "--yolo", **full)
    assert done.status == 3 and "Cannot write" in done.stdout and list(made(program)) == ["a.txt"]
    assert resume(program, flags=["--yolo"]).status == 0 and made(program) == {"a.txt": "x", "b.txt": "x", "c.txt": "x"}


def test_next_ranks_what_is_due_and_later_sleeps(program, paused):
    old = date.today() - timedelta(3)
    lines = [
        "/later water plants in 7d",
        f"/later sweep on {old}",
        "/later pay the rent!",
        "/later x on 1/2/27",
        "/next",
    ]
    done = program.type(*lines, "/next done 1", "/next", flags=["--json"])
    first, _, second = (event["text"] for event in done.events("info")[-3:])
    assert re.fullmatch(r"1\. pay the rent!.*\n2\. /resume t.*\n3\. sweep.*\n1 more asleep.*", first)
    assert "rent" not in second and "YYYY-MM-DD" in json.dumps(done.events("error"))
