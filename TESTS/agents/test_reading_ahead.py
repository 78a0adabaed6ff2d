"""What the server reads while the user types is how the next request begins."""

import contextlib
import os
import time

import pytest

from support.kept import User
from support.model import plays, replies_asked
from support.server import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


def text_of(body):
    return "\n".join(message["content"] for message in body["messages"])


def read_ahead(user):
    asked = len(user.server.chats)
    user.agent.idle()
    for _ in range(3000):
        if warming := [body for body in user.server.chats[asked:] if body["options"]["num_predict"] == 1]:
            user.agent.wake()
            return text_of(warming[0]).rstrip()
        time.sleep(0.01)
    pytest.fail("Nothing was read ahead.")


@pytest.mark.parametrize("earlier_turns", [0, 1])
def test_only_the_message_is_left_to_read_for_its_label(tmp_path, server, earlier_turns):
    (tmp_path / "work").mkdir()
    with contextlib.closing((user := User(tmp_path / "work", server)).repl):
        assert user.agent.transcript.info
        for _ in range(earlier_turns):
            user.has_done("make a.txt", "Path('a.txt').write_text('x')")
        known = read_ahead(user)
        plays(server, "talk", "```text\nHello.\n```")
        user.type("good morning")
    label = text_of(replies_asked(server, "orchestrator")[-1])
    assert label.removeprefix(os.path.commonprefix([known, label])) == "good morning\n=>"
