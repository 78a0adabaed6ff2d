"""Agents that the user defines, and debates."""

import json
import threading

import pytest

from support.model import last_asked, plays, replies_asked, states
from support.program import python_block
from support.server import Reply


def define(program, **agents):
    (program.home / "agents").mkdir(parents=True, exist_ok=True)
    for name, text in agents.items():
        (program.home / "agents" / f"{name}.md").write_text(text, encoding="utf-8")


@pytest.mark.slow
def test_an_agent_has_its_model_its_words_its_lessons_and_no_more_rights(program, server, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    define(
        program,
        auditor="---\nmodel: careful\nthink: quick\nread-only: true\n---\nTrust no figure.",
        poet="Write everything in rhyme.",
        greedy="---\nyolo: true\n---\nDo as you like.",
    )
    codes = [
        "open('a.txt', 'w').write('x')",
        f"open({str(outside / 'b.txt')!r}, 'w').write('x')",
        "print(nothing)",
        "open('verse.txt', 'w').write('x')",
        "open('mine.txt', 'w').write('x')",
    ]
    plays(server, "change", *codes)
    lines = ["@auditor make a.txt", "y", "/yolo", "@Auditor: make it outside", "@poet make verse.txt", "make mine.txt"]
    done = program.type(*lines, "@greedy hi", "@poet", "/agents", flags=["--json", "--allow-write", outside])

    assert [answer["status"] for answer in done.events("answer")] == ["failed", "failed", "done", "done"]
    assert sorted(path.name for path in program.workspace.iterdir()) == ["mine.txt", "verse.txt"]
    assert not list(outside.iterdir()) and "Let code" not in done.texts("notice")
    assert "@auditor is read-only" in done.events("answer")[0]["text"]
    assert [(route["agent"], route["think"]) for route in done.events("route")][1:3] == [
        ("auditor", "quick"),
        ("poet", "standard"),
    ]
    asked = replies_asked(server)
    assert asked[0]["model"] == "careful" and "Trust no figure." in last_asked(asked[0])
    assert asked[-1]["model"] == "scripted:latest"
    assert not any("Trust no figure." in body["messages"][0]["content"] for body in server.chats)
    for_me = next(last_asked(body) for body in asked if "Task: make mine.txt" in last_asked(body))
    assert "rhyme" not in for_me
    errors = done.events("error")
    assert "yolo: true" in errors[0]["text"] and "@poet" in errors[1]["remedy"]
    listing = done.events("info")[-1]["text"]
    assert "careful, think quick, read-only" in listing and "avoid NameError" in listing and "greedy.md" in listing
    lessons = {
        role: json.loads((program.sessions()[0] / f".agent_{role}_memory.json").read_text())["lessons"]
        for role in ("poet", "coder")
    }
    assert lessons["poet"] and not lessons["coder"]


@pytest.mark.slow
def test_the_planner_gives_a_step_to_an_agent_which_keeps_its_limits_over_a_pause(program, server):
    define(program, auditor="---\ndescription: checks figures\nread_only: yes\nmodel: careful\n---\nTrust no figure.")
    steps = ["Make a.txt", "@auditor Check a.txt"]
    make, check = "open('a.txt', 'w').write('x')", "print(os.access('a.txt', os.F_OK))"
    plays(server, "unstated", make, check, "os.remove('a.txt')", parts=steps)
    first = program.type("/plan make a.txt and check it", "/resume", "y", "y", "@auditor drop a.txt", flags=["--json"])

    assert "auditor: checks figures" in replies_asked(server, "planner")[0]["messages"][-1]["content"]
    assert "- [ ] @auditor Check a.txt" in first.events("answer")[0]["text"]
    assert [answer["status"] for answer in first.events("answer")] == ["done", "done", "paused"]
    by_step = replies_asked(server)[:2]
    assert [(body["model"], "Trust no" in last_asked(body)) for body in by_step] == [
        ("scripted:latest", False),
        ("careful", True),
    ]
    second = program.type("/resume", flags=["--json", "--resume", "--yolo"])
    assert second.answer["status"] == "failed" and program.read("a.txt") == "x"


def test_a_debate_is_independent_then_informed_and_shows_its_dissent(program, server):
    define(program, miser="Spend nothing.", mute="Say nothing.")
    server.models.append({**server.models[0], "name": "other:latest"})
    program.configure(slots=4, model="scripted")
    together = threading.Barrier(2, timeout=20)

    def respond(body):
        whole, last = json.dumps(body["messages"]), last_asked(body)
        if body.is_side:
            return '"different"' if "Walk" in body["messages"][-1]["content"].rpartition("\n\n")[2] else '"same"'
        if "You are the judge" in last:
            return "Take the bus."
        if "Say nothing." in whole:
            return Reply(status=400, error="no")
        if body.role == "coder/talk":
            return "Welcome."
        together.wait()
        mine = "Walk" if "Spend nothing." in whole else "Bus"
        return f"{mine}, finally." if "Others answered" in last else f"{mine} at first.\n{python_block('1 / 0')}"

    states(server, "talk")
    server.respond = lambda body: None if body.role == "orchestrator" else respond(body)
    lines = ["/debate @miser @other @mute How do I get to work?", "thanks", "/debate @nobody Why?", "/debate @miser"]
    done = program.type(*lines, flags=["--json", "--yolo"])

    answer = done.events("answer")[0]
    assert answer["status"] == "done" and answer["text"].startswith("Take the bus.")
    assert "Dissent from @miser: Walk, finally." in answer["text"] and "no dissent from @other" in answer["text"]
    assert "@mute gave no answer" in done.texts("notice") and not done.events("code")
    first, second = (json.dumps(body["messages"]) for body in server.chats if body["model"] == "other")
    assert "Walk" not in first and "miser: Walk at first." in second and "Walk, finally" not in second
    assert "Take the bus." in server.prompt() and "at first" not in server.prompt()
    assert [error["text"] for error in done.events("error")] == [
        "nobody is neither an agent nor an installed model.",
        "/debate needs a question.",
    ]
