"""What /delete and /forget leave behind."""

import re

import pytest

from agentic.memory.forgetting import Forgetting
from agentic.session.session import Session
from agentic.session.task import StepRun, Task
from agentic.session.turn import CodeRun
from support.memory import SideModel, reading
from support.program import ProgramInProcess, python_block
from support.server import ScriptedServer


def files_holding(place, word):
    files = (path for path in place.home.root.rglob("*") if path.is_file())
    return [path.name for path in files if word.encode() in path.read_bytes().lower()]


def work(talk, word):
    failed = CodeRun("row['x']", "", f"KeyError: '{word}'", kept=False)
    talk.say(f"Sum the {word} column", "9", code=f"print(row['{word}'])", runs=[failed])


@pytest.mark.parametrize("format_1", [False, True])
def test_a_deleted_session_leaves_none_of_its_words(place, talk, format_1):
    model, other = SideModel(reading({"port": "fact", "": "personal"}, changes=True)), place.open()
    work(other, "walnut")
    other.say("i like walnut. The port is 80.")
    other.idle(model)
    work(talk, "zebra")
    talk.say("The port is zebra. my pet zebra bites. call me zebra.")
    talk.idle(SideModel(reading({"port": "fact", "": "personal"})))
    links = talk.memory.facts.links
    talk.memory.facts.replace(*links.find("port is 80"), *links.find("port is zebra"))
    talk.edit("USER_PREFS.md", "call me zebra")
    (place.home.root / "history").write_text('"Sum the zebra column"\n"hello"\n')
    talk.say("hi")
    talk.close()
    for name in ("SKILLS.md", "ISSUES.md", "INSIGHTS.md") if format_1 else ():
        talk.path(name).write_text(re.sub(r" session=\S+", "", talk.read(name)))
    with Session(talk.folder) as session:
        other.memory.erase_session(session)
        session.delete()
    assert files_holding(place, "zebra") == []
    assert all("walnut" in other.read(name) for name in ("SKILLS.md", "ISSUES.md", "INSIGHTS.md", "USER_PREFS.md"))
    assert "walnut" in place.open("elsewhere").say("hello") and files_holding(place, "hello")


def test_forget_leaves_a_paused_task_no_altered_code(talk):
    code = "doomed = all_files()\ndoomed.remove('diary.txt')\ndelete(doomed)"
    tasks = [
        Task("Tidy", status="paused", pending=code),
        Task("Tidy", status="paused", running=StepRun(code, "before")),
        Task("Count", status="paused", pending="print(1)"),
    ]
    for task in tasks:
        talk.session.record("task", **task.to_record())
    talk.say("Tidy the folder", code=code)
    forgetting = Forgetting(talk.memory.library, "diary")
    forgetting.matches()
    talk.memory.forget(forgetting)
    waiting, cut_off, untouched = (Task.from_record(talk.session.state.tasks[task.id]) for task in tasks)
    assert (waiting.pending, untouched.pending, cut_off.running.before) == ("", "print(1)", "before")
    assert "delete" not in cut_off.running.code and talk.memory.nearest_skill("Tidy the folder") is None


def test_forget_does_not_alter_a_job(talk):
    jobs, text = talk.memory.library.path("", "JOBS.md"), "## tidy\n\n- do: Delete old files. Keep the diary.\n"
    jobs.write_text(text)
    talk.say("My diary is blue")
    forgetting = Forgetting(talk.memory.library, "diary")
    forgetting.matches()
    talk.memory.forget(forgetting)
    assert jobs.read_text() == text


def test_code_that_forget_would_alter_does_not_run_on_resuming(tmp_path):
    code = "keep = []\nkeep.append('diary.txt')\nimport os\n[os.remove(n) for n in os.listdir() if n not in keep]"
    with ScriptedServer(python_block(code), default="Fine.") as server:
        program = ProgramInProcess(tmp_path, server)
        program.write({"diary.txt": "mine"})
        shown = program.type("Tidy up", "/forget diary", "y", "/resume", "y").output
    assert "Erased" in shown and program.read("diary.txt") == "mine"
    assert not [
        path for path in program.sessions()[0].iterdir() if path.is_file() and b"keep.append" in path.read_bytes()
    ]
