"""--record and --replay."""

import threading

import pytest

from agentic.base.errors import Cancelled, ModelError, UsageError
from agentic.model.backend import Message, Sampling
from agentic.model.recording import ReplayMiss
from support.server import Reply, ScriptedServer


def ask(backend, text, **options):
    return list(backend.chat([Message("system", "Be brief."), Message("user", text)], Sampling(99), **options))


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "run.jsonl"


def test_replies_faults_and_vectors_come_back_with_no_server(connect, tape):
    call = {"name": "python_exec", "arguments": {"code": "1"}}
    with ScriptedServer(Reply("first é", "hmm", [call]), "second", Reply("half", done=False)) as server:
        live = connect(server.url, record=tape)
        replies, vectors = [ask(live, "again"), ask(live, "again")], live.embed("e", ["a", "b"])
        with pytest.raises(ModelError):
            ask(live, "break")
    replayed = connect(server.url, replay=tape)
    with pytest.raises(ModelError, match="broke off"):
        ask(replayed, "break")
    assert replayed.info == live.info and replayed.embed("e", ["b"]) == vectors[1:]
    assert [ask(replayed, "again"), ask(replayed, "again")] == replies
    with pytest.raises(ReplayMiss, match="every recorded reply is used"):
        ask(replayed, "again")


def test_a_miss_shows_the_first_difference_and_idle_work_gives_way(connect, tape):
    with ScriptedServer("1", "2") as server:
        live = connect(server.url, record=tape)
        ask(live, "Greet me."), ask(live, "Count the rows in a.csv")
    replayed = connect(server.url, replay=tape)
    with pytest.raises(ReplayMiss, match="message 2 was .*rows in a.csv.* is now .*rows in b.csv") as raised:
        ask(replayed, "Count the rows in b.csv")
    assert not isinstance(raised.value, ModelError)
    with pytest.raises(Cancelled):
        ask(replayed, "Summarise.", cancel=threading.Event())


def test_another_day_folder_and_machine_still_match(connect, tape):
    here = "Today is Friday 2026-12-25, time zone UTC.\nWorking folder: w1, on Linux.\nRead /home/a/w1"
    with ScriptedServer("done") as server:
        recorded = ask(connect(server.url, record=tape), here)
    elsewhere = "Today is Monday 2027-03-01, time zone CET.\nWorking folder: w2, on Windows.\nRead C:\\Users\\w2"
    assert ask(connect(server.url, replay=tape), elsewhere) == recorded


def test_a_reply_that_was_closed_early_replays_as_far_as_it_was_read(connect, tape):
    with ScriptedServer(Reply("more", endless=True)) as server:
        stream = connect(server.url, record=tape).chat([Message("user", "go")], Sampling(99))
        read = [next(stream), next(stream)]
        stream.close()
        server.wait_for(lambda: server.hang_ups == 1)
    stream = connect(server.url, replay=tape).chat([Message("user", "go")], Sampling(99))
    assert [next(stream), next(stream)] == read
    with pytest.raises(ReplayMiss, match="stopped reading"):
        next(stream)


def test_a_second_model_joins_the_recording_and_a_torn_end_costs_only_itself(connect, tape):
    with ScriptedServer("small", "large", "torn") as server:
        first = connect(server.url, record=tape)
        ask(first, "one"), ask(connect(server.url, record=tape, override="big"), "two"), ask(first, "three")
    tape.write_bytes(tape.read_bytes()[:-9])
    big = connect(server.url, replay=tape, override="big")
    assert big.info.name == "big" and ask(big, "two")[0].text == "larg"
    assert ask(connect(server.url, replay=tape), "one")[0].text == "smal"


@pytest.mark.parametrize("option", ["record", "replay"])
def test_a_file_that_is_no_recording_is_refused_and_kept(connect, tape, option):
    tape.write_bytes(b"my notes \xff")
    with ScriptedServer() as server:
        for path in (tape, tape.parent, tape.parent / "no" / "folder"):
            with pytest.raises(UsageError):
                connect(server.url, **{option: path})
    assert tape.read_bytes() == b"my notes \xff"
