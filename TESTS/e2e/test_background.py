"""/bg: tasks that run while the user types."""

import threading

import pytest

from support.model import classified, last_asked, plays, replies_asked, shown_to_coder
from support.program import python_block
from support.server import FOREVER, Reply
from support.terminal import APPROVAL, Terminal


def works(server, **replies):
    """A task that holds one of these words gets its code, or what its function returns. Other messages are talk."""

    def respond(body):
        if body.role == "orchestrator":
            return "write log.txt" if any(word in classified(body) for word in replies) else "chat"
        if body.is_side:
            return "{}"
        if body.role == "coder/talk":
            return "Just talk."
        task = last_asked(body).rpartition("Task:")[2]
        reply = next(reply for word, reply in replies.items() if word in task)
        reply = reply() if callable(reply) else reply
        return python_block(reply) if isinstance(reply, str) else reply

    server.respond = respond


def appends(letter):
    return f"open('log.txt', 'a').write('{letter}')"


def test_talk_overlaps_work_waits_and_undo_goes_back_in_order(program, server):
    talked = threading.Event()

    def after_the_talk():
        server.wait_for(lambda: replies_asked(server, "coder/talk"))
        talked.set()
        return f"kept = 'C'\n{appends('A')}"

    works(server, alpha=after_the_talk, beta=appends("B"), gamma="open('log.txt', 'a').write(kept)")
    program.write({"log.txt": "-"})
    show = "!cat log.txt >> ../seen; echo >> ../seen"
    lines = ["/bg alpha log.txt", "/bg beta log.txt", "/tasks", "/undo", "hello", "gamma log.txt", show]
    done = program.type(*lines, "/undo", show, "/undo", show, "/undo", show, "/tasks", flags=["--json", "--yolo"])

    assert talked.is_set() and (program.workspace.parent / "seen").read_text().split() == ["-ABC", "-AB", "-A", "-"]
    assert [answer["text"] for answer in done.events("answer")] == ["Just talk.", "Changed log.txt."]
    assert "beta log.txt (queued)" in done.texts("info") and done.events("info")[-1]["text"] == "No task is paused."
    assert ["has the workspace" in error["text"] for error in done.events("error")] == [True]
    assert "(alpha log.txt): done, not cross-checked\nChanged log.txt." in done.texts("notice")
    (session,) = program.sessions()
    assert "beta log.txt" in (session / "EPISODES.md").read_text()
    assert "beta log.txt" in shown_to_coder(server)


@pytest.mark.slow
def test_a_question_waits_for_the_user_and_a_stopped_task_goes_on(program, server):
    slow = (
        "with open('log.txt', 'a') as log:\n    log.write('S')\nwhile not os.path.exists('go'):\n    time.sleep(0.01)"
    )
    works(server, alpha=appends("A"), slow=slow, never=Reply(silence=FOREVER))
    program.write({"log.txt": "-"})
    (program.home / "agents").mkdir(parents=True)
    (program.home / "agents" / "scribe.md").write_text("Keep the log.")
    with Terminal(program, columns=200) as terminal:
        terminal.enter("/bg @scr\talpha log.txt")
        terminal.expect("waits for you: /tasks resume")
        terminal.send("y\r")
        terminal.expect("Just talk.")
        assert program.read("log.txt") == "-"
        terminal.enter("/tasks resume")
        assert appends("A") in terminal.expect(APPROVAL)
        terminal.send("yolo\r")
        terminal.expect("(@scribe alpha log.txt): done")

        terminal.send("/bg slow log.txt\r")
        server.wait_for(lambda: program.read("log.txt") == "-AS")
        terminal.send("/tasks stop\r")
        terminal.expect("Paused: it was stopped")
        terminal.enter("/tasks resume")
        terminal.expect("Roll that back and run it again?")
        program.write({"go": ""})
        terminal.send("y\r")
        terminal.expect("(slow log.txt): done")
        assert program.read("log.txt") == "-AS"

        terminal.send("/bg never log.txt\r")
        server.wait_for(lambda: "Task: never" in server.prompt())
        terminal.wait_until_read()
        terminal.send("\x04")
        terminal.expect("and type /resume")
        assert terminal.wait() == 0

    # Work of the user's own does not wait for an answer that cannot come: the background task pauses.
    works(server, never=appends("N"), beta=appends("B"))
    lines = ["/tasks resume", "beta log.txt", "y", "/tasks", "/tasks resume", "y", "/tasks wait"]
    done = program.type(*lines, flags=["--resume"])
    assert "never log.txt (0 of 1 steps done; the code was not approved" in done.stdout
    assert program.read("log.txt") == "-ASBN" and len(program.sessions()) == 1


def test_redo_brings_back_the_attempt_of_a_task_that_failed(program, server):
    plays(server, "change", f"{appends('A')}; 1 / 0")
    program.write({"log.txt": "-"})
    flags = ["--yolo", "--json", "--think", "quick"]
    done = program.type("/bg alpha log.txt", "/tasks wait", "/redo", flags=flags)
    assert "/redo has the attempt" in done.texts("notice") and program.read("log.txt") == "-A"
