"""What the server reads while the user types is how the next request begins."""

import contextlib
import time

import pytest

from support.kept import User
from support.model import plays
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
        plays(server, "talk", "```text\nHello.\n```")
        assert user.agent.transcript.info
        for _ in range(earlier_turns):
            user.type("hello")
        known = read_ahead(user)
        asked = len(server.chats)
        user.type("good morning")
    label, reply = (text_of(body) for body in server.chats[asked : asked + 2])
    assert label.removeprefix(known).strip() == "good morning"
    assert reply.startswith(known.partition("Today is")[0] + "Today is")
