"""Replies that are drawn at the same time, on a server with several slots."""

import re
import threading

from support.model import AGREEMENT, ASKS_FOR_WORDS, last_asked, last_output, replies_asked, states
from support.program import python_block


def step_of(body):
    return "".join(re.findall(r"Step (\d) of", last_asked(body))[-1:])


def test_only_independent_steps_overlap_and_a_stale_reply_is_drawn_again(program, server):
    program.write({"a.txt": "old a", "b.txt": "old b", "c.txt": "old c"})
    texts = ["Change a.txt", "Change b.txt", "Copy a.txt over c.txt", "Sum up in d.txt"]
    states(server, "change", steps=[{"step": text, "needs": [2, 3] if "Sum" in text else []} for text in texts])
    together = threading.Barrier(3, timeout=20)

    def respond(body):
        if body.is_side or not (step := step_of(body)):
            return None if body.is_side else "All is done."
        if len(replies_asked(server)) <= 3:
            together.wait()
        seen = "new a" if "new a" in last_asked(body) else "stale"
        name, text = {"1": ("a", "new a"), "2": ("b", "new b"), "3": ("c", seen), "4": ("d", "sum")}[step]
        return python_block(f"open('{name}.txt', 'w').write('{text}')")

    server.respond = respond
    done = program.task("@planner tidy the notes", env={"OLLAMA_NUM_PARALLEL": "4"})

    assert done.answer["status"] == "done" and not together.broken
    assert [program.read(f"{name}.txt") for name in "abcd"] == ["new a", "new b", "new a", "sum"]
    assert sorted(filter(None, map(step_of, replies_asked(server)))) == ["1", "2", "3", "3", "4"]
    assert "write('new b')" in str(next(body for body in replies_asked(server) if step_of(body) == "4"))
    runs = [event["event"] for event in done.events() if event["event"] in ("code", "result")]
    assert runs == ["code", "result"] * 4


def test_attempts_overlap_and_ask_what_one_slot_would_be_asked(program, server):
    program.write({"t.txt": "a\nb\nc\n"})
    states(server, "answer")
    asked = {}
    for slots in (1, 4):
        together = threading.Barrier(min(slots, 2), timeout=20)

        def respond(body, together=together):
            if body.is_side or re.search(ASKS_FOR_WORDS, last_asked(body)):
                return None if body.is_side else last_output(body)
            together.wait()
            return python_block("print(len(read_text('t.txt').split()))")

        server.respond, server.chats = respond, []
        program.configure(slots=slots)
        answer = program.task("how many lines has t.txt", "--ephemeral", env=AGREEMENT).answer
        assert (answer["text"], answer["checked"]) == ("It is 3.", "agreed") and not together.broken
        asked[slots] = sorted(map(str, server.chats))
    assert asked[1] == asked[4]
