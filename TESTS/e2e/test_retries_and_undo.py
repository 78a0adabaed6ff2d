"""Through the real script: a retry does nothing twice, and loses nothing of the user's."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support.checkpoints import COMMIT, needs_git
from support.mishaps import Conversation, live_through_mishaps
from support.model import plays

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these need Linux's sandbox to watch calls")
HIDDEN_FOLDERS_GO = "for name in os.listdir():\n    if name.startswith('.'): {}"
WAIT = "print('waiting')\nwhile not os.path.exists('../user/go'): time.sleep(0.01)"


def shell(program, command):
    return subprocess.run(command, shell=True, cwd=program.workspace, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(program):
    shell(program, f"git init -q; for n in 1 2 3 4 5 6 7; do echo $n >a.txt; {COMMIT}; done")
    return program


@needs_git
def test_failed_attempts_that_each_drop_a_commit_leave_them_all(repository, server):
    plays(server, "change", *(f"os.system('git reset --soft HEAD~1'); {n} / 0" for n in range(9)))
    done = repository.task("Drop the last commit")
    assert done.status == 1 and len(done.events("result")) > 2 and "changed git's state" in done.texts("changes")
    assert shell(repository, "git rev-list --count HEAD; git status --short") == "7\n"


@pytest.mark.parametrize(
    ("target", "append", "stands"),
    [
        ("big.log", "open(path, 'a').write('once')", "changed big.log, which is over 1 MB"),
        ("../user/log", "os.system(f'printf once >>{path}')", "user/log"),
        ("node_modules/x/log", "os.system(f'printf once >>{path}')", "changed node_modules/"),
    ],
)
@pytest.mark.slow_cases
def test_an_effect_that_no_rollback_covers_happens_once_and_is_named(program, server, target, stands, append):
    program.configure(checkpoint_file_mb=1)
    program.write({"big.log": "x" * 1_100_000, "node_modules/x/log": "", "../user/log": ""})
    plays(server, "change", *(f"path = {target[::-1]!r}[::-1]; {append}; {n} / 0" for n in range(9)))
    with Conversation(program, "--allow-write", program.user / "log") as chat:
        chat.decide = lambda question: "y" if "Let it?" in question else "n"
        answer = chat.say("Add a line to the log")
    assert program.read(target).count("once") == 1 and answer["status"] == "failed" and stands in answer["text"]


@needs_git
def test_a_git_hook_stands_only_after_a_yes_even_under_yolo(program, server):
    shell(program, "git init -q --template=; mkdir .git/hooks")
    hook = program.workspace / ".git/hooks/pre-commit"
    plays(server, "change", "open('log', 'a').write('once'); os.system('echo true >.git/hooks/pre-commit')")
    done = program.task("Tidy up")
    assert done.status == 3 and ".git/hooks/pre-commit" in done.answer["text"]
    assert not hook.exists() and not (program.workspace / "log").exists()
    done = program.type("Tidy up", "n", flags=["--yolo", "--json"])
    assert done.answer["status"] == "failed" and not hook.exists()
    done = program.type("Add a hook", "y", "/commit", flags=["--yolo", "--json"])
    assert done.answer["status"] == "done" and hook.exists() and program.read("log") == "once"
    assert "outside the sandbox" in done.texts("error")


@needs_git
def test_a_repository_that_code_removes_without_naming_it_comes_back(repository, server):
    plays(server, "change", HIDDEN_FOLDERS_GO.format("shutil.rmtree(name)"), asked=True)
    assert repository.task("Tidy this folder").events("changes")[-1]["deleted"] == [".git/"]
    repository.type("/undo", flags=["--resume"])
    assert shell(repository, "git fsck && git rev-list --count HEAD") == "7\n"


@needs_git
def test_history_that_is_too_large_to_copy_is_not_removed(repository, server):
    repository.configure(checkpoint_file_mb=1)
    shell(repository, f"head -c 1100000 /dev/urandom >big; {COMMIT}; rm big; git gc -q")
    plays(server, "change", HIDDEN_FOLDERS_GO.format("subprocess.run(['rm', '-rf', name])"), asked=True)
    done = repository.task("Tidy this folder")
    assert done.status == 3 and "change or delete .git, which /undo could not" in done.answer["text"]
    assert shell(repository, "git fsck && git rev-list --count HEAD") == "8\n"
    plays(server, "change", "shutil.rmtree('.git')", asked=True)
    assert "Let it?" in repository.type("Delete the repository", "y", "y", flags=["--yolo"]).output
    assert not (repository.workspace / ".git").exists()


def test_a_child_that_code_leaves_running_changes_nothing_later(program, server):
    program.write({"keep.txt": "kept"})
    late = "while [ ! -e ../user/go ]; do sleep 0.01; done; rm keep.txt"
    plays(server, "change", f"Path('a.txt').write_text('a'); _ = subprocess.Popen({late!r}, shell=True)")
    with Conversation(program) as chat:
        chat.say("Create a.txt")
        (program.user / "go").touch()
        assert "removed a.txt" in chat.say("/undo")["text"] and "[Stopped, as the code ended" in chat.heard
        time.sleep(0.1)
    assert os.listdir(program.workspace) == ["keep.txt"]


def saves_during_the_run(program, name):
    def on_output(text):
        if "waiting" in text and not (program.user / "go").exists():
            with open(program.workspace / name, "a") as file:
                file.write("mine")
            (program.user / "go").touch()

    return on_output


def test_a_save_during_a_run_outlasts_rollbacks_and_undo_and_is_not_called_the_codes(program, server):
    program.write({"notes.txt": "old "})
    write = f"os.system('printf code >>a.txt')\n{WAIT}"
    plays(server, "change", f"{write}\n1 / 0", write)
    with Conversation(program) as chat:
        chat.on_output = saves_during_the_run(program, "notes.txt")
        assert chat.say("Create a.txt")["status"] == "done" and not chat.questions
        assert (program.read("a.txt"), program.read("notes.txt")) == ("code", "old mine")
        assert chat.say("/undo")["text"].startswith("Undo: removed a.txt.")
    assert "notes.txt" not in chat.heard and program.read("notes.txt") == "old mine"


@pytest.mark.parametrize("answer", ["n", "y"])
@pytest.mark.slow_cases
def test_a_save_of_the_file_that_the_code_writes_is_asked_about_and_can_be_recovered(program, server, answer):
    write = f"Path('a.txt').write_text('code ')\n{WAIT}"
    plays(server, "change", f"{write}\n1 / 0", write)
    with Conversation(program) as chat:
        chat.on_output, chat.decide = saves_during_the_run(program, "a.txt"), lambda question: answer
        chat.say("Create a.txt")
        assert "wrote a.txt while someone else saved it too" in chat.questions[0]
        if answer == "y":
            assert program.read("a.txt") == "code " and "1  a.txt, 9 bytes" in chat.say("/recover")["text"]
            assert chat.say("/recover 1")["text"] == "Saved as a.recovered.txt."
            assert "There is no version 2" in chat.say("/recover 2")["text"]
    assert program.read("a.txt" if answer == "n" else "a.recovered.txt") == "code mine"


@pytest.mark.slow
def test_an_undo_that_runs_out_of_space_is_tried_again(program, server):
    import resource

    program.write({"a.txt": "x" * 600_000})
    plays(server, "change", "Path('first.txt').write_text('1')", "Path('a.txt').write_text('short')", asked=True)
    with Conversation(program) as chat:
        chat.say("Create first.txt")
        chat.say("Shorten a.txt")
        soft, hard = resource.prlimit(chat.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(chat.process.pid, resource.RLIMIT_FSIZE, (500_000, hard))  # a write fails as on a full disk
        assert all("/undo tries the rest again" in chat.say("/undo")["text"] for _ in range(2))
        resource.prlimit(chat.process.pid, resource.RLIMIT_FSIZE, (soft, hard))
        assert "restored a.txt" in chat.say("/undo")["text"]
    assert program.read("first.txt") == "1" and len(program.read("a.txt")) == 600_000


def test_undo_keeps_a_hard_link(program, server):
    shell(program, "printf old >a.txt; ln a.txt ../user/twin")
    plays(server, "change", "open('a.txt', 'a').write('new')")
    program.type("Add to a.txt", "/undo", flags=["--yolo"])
    assert program.read("a.txt") == "old" and (program.workspace / "a.txt").samefile(program.user / "twin")


def test_code_that_finishes_while_the_program_is_suspended_has_finished(program, server):
    def suspend(text):
        if "waiting" in text and not (program.user / "go").exists():
            chat.process.send_signal(signal.SIGSTOP)
            (program.user / "go").touch()
            time.sleep(2.1)
            chat.process.send_signal(signal.SIGCONT)

    program.configure(python_exec_timeout=2)
    plays(server, "change", f"{WAIT}\nopen('a.txt', 'a').write('once')")
    with Conversation(program) as chat:
        chat.on_output = suspend
        assert chat.say("Create a.txt")["status"] == "done" and "Timeout" not in chat.heard
    assert program.read("a.txt") == "once"


def test_moves_are_shown_as_moves(program, server):
    program.write({f"{number:02}.txt": str(number) for number in range(14)})
    plays(server, "change", "os.mkdir('old')\nfor name in glob.glob('*.txt'): shutil.move(name, 'old')")
    done = program.type("Put the text files into a folder old", "/diff", "/undo", flags=["--yolo", "--json"])
    (changes,), (diff, undo) = done.events("changes"), done.events("info")[-2:]
    assert changes["text"].startswith("moved 00.txt to old/00.txt, ") and changes["text"].endswith(" and 9 more")
    assert len(changes["created"]) == len(changes["deleted"]) == diff["text"].count("moved ") == 14
    assert undo["text"].startswith("Undo: moved old/00.txt to 00.txt, ") and "restored" not in undo["text"]


@needs_git
def test_a_cut_off_run_is_rolled_back_with_its_commit_and_says_what_stands(repository, server):
    code = f"os.system('git reset -q --soft HEAD~1; echo >>' + '../user/log')\n{WAIT}"
    repository.write({"../user/log": ""})
    plays(server, "change", code)
    with Conversation(repository, "--allow-write", repository.user / "log") as chat:
        chat.on_output = lambda text: chat.kill()
        assert chat.say("Drop the last commit") is None
    (repository.user / "go").touch()
    with Conversation(repository, "--resume", "--allow-write", repository.user / "log") as chat:
        chat.decide = lambda question: "y"
        chat.say("/resume")
        assert shell(repository, "git rev-list --count HEAD") == "6\n"
        chat.say("/undo")
    assert "It changed: .git/." in chat.heard and "user/log. That stands, and another run may do it twice" in chat.heard
    assert shell(repository, "git rev-list --count HEAD") == "7\n"


def test_a_file_that_a_cut_off_run_overwrote_comes_back_though_the_user_has_edited_it_since(program, server):
    program.write({"a.txt": "old"})
    plays(server, "change", f"Path('a.txt').write_text('code')\n{WAIT}", asked=True)
    with Conversation(program) as chat:
        chat.on_output = lambda text: chat.kill()
        chat.say("Rewrite a.txt")
    program.write({"a.txt": "mine"})
    shown = program.type("/resume", "n", "/undo", "y", flags=["--resume"]).output
    assert "It changed a.txt, as have you since" in shown and "a.txt changed while the code ran" in shown
    assert program.read("a.txt") == "old"


def test_a_lasting_effect_is_not_forgotten_when_its_attempt_is_rolled_back_and_the_task_pauses(program, server):
    program.write({"../user/log": ""})
    code = "os.system('printf once >>../user/log'); 1 / 0"
    plays(server, "change", code)
    flags = ["--allow-write", program.user / "log"]
    program.type("Add a line to the log", "y", "y", flags=flags)  # run it, try again, and leave at the next approval
    shown = program.type("/resume", "n", flags=["--resume", *flags]).output
    assert "The last attempt wrote" in shown and "Run it?" not in shown and program.read("../user/log") == "once"


@needs_git
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4, 4 + int(os.environ.get("AGENTIC_TEST_SEEDS", 1))))
def test_whatever_goes_wrong_nothing_happens_twice_and_nothing_of_the_users_is_lost(program, server, seed):
    """The first seed meets a kill, a large file, the open database and a second process."""
    live_through_mishaps(program, server, seed)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_forget_erases_the_versions_that_only_checkpoints_have_if_you_agree(program, server, answer):
    program.write({"mine.txt": "heliotrope, as it is now"})
    plays(server, "change", "Path('pin.txt').write_text('the word is heliotrope')")
    lines = ["Save the word", "/undo", "/forget Heliotrope", "y", answer, "/recover", "/redo", "/diff"]
    done = program.type(*lines, flags=["--yolo", "--json"])
    copies = [path for path in program.home.glob("checkpoints/objects/*/*") if b"word is" in path.read_bytes()]
    assert "1 earlier version with that text" in done.texts("info") and "mine.txt" not in done.texts("info")
    assert bool(copies) == ("pin.txt" in program.files()) == ("the word is" in done.events("info")[-1]["text"])
    assert bool(copies) == (answer == "n") and "Internal" not in done.texts("error")
