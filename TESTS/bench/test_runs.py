"""Limits, reused replies and reports, through run.py, with a stand-in for our script."""

import json
import subprocess
import sys
import time

import pytest

from harness.reports import wilson_interval
from harness.reuse import ReplyStore
from harness.system import CHECKOUT
from support.server import FOREVER, Reply, ScriptedServer

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux")]

# It names its folder and the date in its prompt, and hangs up at the first STOP in a reply.
STAND_IN = """
import json, socket, sys, time, urllib.request
flag = dict(zip(sys.argv, sys.argv[1:]))
socket.setdefaulttimeout(float(flag["--timeout"]))
prompt = f"{flag['-p']} {time.strftime('%A %Y-%m-%d')} in {flag['--workspace']}"
body = {"model": "scripted", "messages": [{"role": "user", "content": prompt}], "options": {}}
text = ""
with urllib.request.urlopen(flag["--host"] + "/api/chat", json.dumps(body).encode()) as reply:
    for line in reply:
        text += json.loads(line)["message"]["content"]
        if STOP in text:
            break
print(json.dumps({"event": "answer", "text": text, "status": "done", "checked": "agreed"}))
"""


@pytest.fixture
def server():
    with ScriptedServer() as server:
        server.respond = lambda body: "." if body["options"].get("num_predict") == 1 else None
        yield server


def command(folder, server, *arguments, stop="!"):
    (folder / "agent.py").write_text(f"STOP = {stop!r}\n{STAND_IN}")
    (folder / "_new_ollama.py").touch()
    places = ["--script", folder / "agent.py", "--out", folder / "run.json", "--transcripts", folder]
    settings = ["--python", sys.executable, "--host", server.url, "--reuse", folder / "kept"]
    return [sys.executable, CHECKOUT / "bench/run.py", *places, *settings, *arguments]


def run(folder, server, *arguments, stop="!"):
    """The results of a run, which the next one does not resume."""
    subprocess.run(command(folder, server, *arguments, stop=stop), check=True, capture_output=True)
    results = json.loads((folder / "run.json").read_text())["results"]
    (folder / "run.json").replace(folder / "last.json")
    return list(results.values())


def sums(folder, count=1):
    cases = [{"id": f"q{n}", "task": f"Sum {n}?", "files": {}, "answer": ["42"]} for n in range(count)]
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    return ["--set", "wtq", "--data", folder]


def test_a_repeat_asks_nothing_even_if_the_agent_left_a_reply_early(tmp_path, server):
    server.add(Reply("It is 42! And", silence=0.5, stall=FOREVER))
    run(tmp_path, server, *sums(tmp_path))
    asked = len(server.chats)
    [result] = run(tmp_path, server, *sums(tmp_path))
    assert len(server.chats) == asked
    assert result["solved"]
    assert 0.5 <= result["first_result_seconds"] <= result["seconds"]


def test_a_repeat_of_a_time_out_asks_nothing(tmp_path, server):
    server.add(Reply(silence=FOREVER))
    for _ in range(2):
        [result] = run(tmp_path, server, *sums(tmp_path), "--limit", "3")
        assert (result["status"], len(server.chats)) == ("timeout", 2)


def test_a_reply_that_was_left_early_is_asked_anew_for_an_agent_that_reads_on(tmp_path, server):
    server.add(Reply("Well!", stall=FOREVER), "Well! It is 42.")
    assert not run(tmp_path, server, *sums(tmp_path))[0]["solved"]
    assert run(tmp_path, server, *sums(tmp_path), stop="never")[0]["solved"]


def test_a_failure_of_the_server_is_not_kept(tmp_path, server):
    server.add(Reply(status=500), "42")
    assert [run(tmp_path, server, *sums(tmp_path))[0]["solved"] for _ in range(2)] == [False, True]


def test_a_killed_run_resumes(tmp_path, server):
    server.add("42", Reply("4", stall=FOREVER), "42")
    with subprocess.Popen(command(tmp_path, server, *sums(tmp_path, 2))) as process:
        server.wait_for(lambda: len(server.replies) == 1)
        process.kill()
    assert [result["solved"] for result in run(tmp_path, server, *sums(tmp_path, 2))] == [True, True]
    report = subprocess.check_output([sys.executable, CHECKOUT / "bench/run.py", "report", tmp_path / "last.json"])
    assert b"| 2/2 (100%) | 34% to 100% | 2/2 (100%) | 0/2 (0%) | 2/2 (100%) | 2/2 (100%) |" in report


def test_cases_that_were_tuned_on_can_be_left_out(tmp_path, server):
    server.add("42")
    run(tmp_path, server, *sums(tmp_path, 3), "--skip", "2")
    assert [name[-2:] for name in json.loads((tmp_path / "last.json").read_text())["results"]] == ["q2"]


def test_a_follow_up_has_its_own_limit_when_asked(tmp_path, server):
    server.add(Reply(silence=FOREVER), "24.9")
    [result] = run(tmp_path, server, "--set", "everyday", "--only", "km-in-june", "--limit", "3", "--per-message")
    assert (result["solved"], result["checked"]) == (True, "agreed")


def test_a_kept_reply_is_whole_and_fits_another_day_and_folder(tmp_path, monkeypatch):
    def exchange(scratch, day):
        monkeypatch.setattr(time, "strftime", lambda form, real=time.strftime: real(form, (2031, 1, day, *[day] * 6)))
        store = ReplyStore(tmp_path, tmp_path / scratch, True, set())
        return store, store.place_of({"prompt": f"{time.strftime('%A %Y-%m-%d')} in {store.scratch}"})

    store, place = exchange("old", 1)
    messages = [{"thinking": "Hm."}, {"content": f"{tmp_path}/o"}, {"content": "ld/a.txt"}]
    store.keep(place, [{"message": message, "done": False} for message in messages], 7)
    monkeypatch.undo()
    store, place = exchange("newer", 2)
    chunks = store.recall(place)
    assert "".join(chunk["message"].get("content", "") for chunk in chunks) == f"{tmp_path}/newer/a.txt"
    assert chunks[0] == {"message": {"thinking": "Hm."}, "done": False}
    assert store.saved_seconds == 7


def test_the_wilson_interval():
    assert [wilson_interval(n, 30) for n in (0, 15, 30)] == ["0% to 11%", "33% to 67%", "89% to 100%"]
