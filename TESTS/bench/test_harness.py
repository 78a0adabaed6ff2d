import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.protocols import WINDOW
from harness.proxy import Proxy
from harness.system import CHECKOUT, passes_confined
from support.model import plays
from support.program import SCRIPT, python_block
from support.server import FOREVER, Reply, ScriptedServer

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux")]
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


def bench(tmp_path, server, *arguments, **variables):
    places = ["--out", tmp_path / "run.json", "--transcripts", tmp_path, "--python", sys.executable]
    command = [sys.executable, CHECKOUT / "bench/run.py", "--host", server.url, "--model", "scripted", *places]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, env={**os.environ, **variables})


def results(tmp_path):
    return json.loads((tmp_path / "run.json").read_text())["results"]


def scripted(*replies):
    """The harness's one-token requests do not use up the script."""
    server = ScriptedServer(*replies)
    server.respond = lambda body: "." if body["options"].get("num_predict") == 1 else None
    return server


def chat(*texts):
    roles = ["user", "assistant"] * len(texts)
    return {"model": "scripted", "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}


@pytest.fixture
def socket_path(tmp_path_factory):
    return tmp_path_factory.mktemp("p") / "s"  # a socket's path must be short


def test_the_proxy_counts_only_what_follows_the_cached_prefix(socket_path):
    with ScriptedServer(default="b" * 400) as server, Proxy(server.url, socket_path) as proxy:
        reply = proxy.chat(chat("a" * 4000), 20)
        proxy.chat(chat("a" * 4000, reply, "c" * 200), 20)
        proxy.chat(chat("z" + "a" * 4000), 20)
    assert [call.evaluated for call in proxy.calls] == pytest.approx([1007, 58, 1007], abs=5)


def test_the_proxy_passes_on_a_hang_up_while_the_server_is_silent(socket_path):
    with ScriptedServer(Reply(silence=FOREVER)) as server, Proxy(server.url, socket_path) as proxy:
        body = json.dumps(chat("hello")).encode()
        with socket.create_connection(("127.0.0.1", proxy.port)) as client:
            client.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            server.wait_for(lambda: server.chats)
        server.wait_for(lambda: server.hang_ups)
    assert (server.chats[0]["options"], server.chats[0]["think"]) == ({"num_ctx": WINDOW}, False)


@needs_bubblewrap
def test_checks_run_confined_and_must_reach_their_end(tmp_path):
    work, python = tmp_path / "work", Path(sys.executable)
    work.mkdir()
    (tmp_path / "outside.txt").write_text("kept")
    assert passes_confined(python, "open('inside.txt', 'w')", work)
    assert (work / "inside.txt").exists()
    assert not passes_confined(python, "open('../outside.txt', 'r+')", work)
    assert not passes_confined(python, "raise SystemExit(0)", work)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert not passes_confined(python, f"import socket; socket.create_connection({listener.getsockname()})", work)


def test_without_confinement_nothing_runs(tmp_path):
    with scripted() as server:
        done = bench(tmp_path, server, "--only", "fix-median", PATH=str(tmp_path))
    assert "Install bubblewrap" in done.stderr
    assert not server.requests


def test_a_run_is_resumed_and_reported(tmp_path):
    data = tmp_path / "sums.jsonl"
    data.write_text("".join(json.dumps({"question": "2 and 3?", "answer": f"#### {n}"}) + "\n" for n in (5, 6)))
    arguments = ["--agent", "bare", "--set", "gsm8k", "--data", data]
    with scripted("2 + 3 = 5", "It is 5.") as server:
        bench(tmp_path, server, *arguments, "--only", "gsm8k-1")
        done = bench(tmp_path, server, *arguments)
        refused = bench(tmp_path, server, *arguments, "--limit", "9")
    assert "| run | 1/2 (50%) | 9% to 91% | 1/2 (50%) | 1/2 (50%) | - | 0/1 (0%) | 0 |" in done.stdout
    assert "It is 5." in (tmp_path / "run" / "gsm8k-2.txt").read_text()
    assert "other settings" in refused.stderr


def test_a_run_resumed_on_another_machine_names_both(tmp_path):
    data, out = tmp_path / "sums.jsonl", tmp_path / "run.json"
    data.write_text((json.dumps({"question": "2 and 3?", "answer": "#### 5"}) + "\n") * 2)
    arguments = ["--agent", "bare", "--set", "gsm8k", "--data", data]
    with scripted("It is 5.", "It is 5.") as server:
        bench(tmp_path, server, *arguments, "--only", "gsm8k-1")
        first = json.loads(out.read_text())
        out.write_text(json.dumps({**first, "hardware": "an abacus"}))
        bench(tmp_path, server, *arguments)
    assert json.loads(out.read_text())["hardware"] == f"an abacus; resumed on {first['hardware']}"


def test_a_second_run_reuses_the_replies_of_the_first(tmp_path):
    (tmp_path / "sums.jsonl").write_text(json.dumps({"question": "2 and 3?", "answer": "#### 5"}) + "\n")
    arguments = ["--agent", "bare", "--set", "gsm8k", "--data", tmp_path / "sums.jsonl", "--reuse", tmp_path / "kept"]
    for reply in ("It is 5.", "It is 6."):
        (tmp_path / "run.json").unlink(missing_ok=True)
        with scripted(reply) as server:
            bench(tmp_path, server, *arguments)
        assert results(tmp_path)["gsm8k-1"]["solved"]


@needs_bubblewrap
def test_the_bare_models_code_is_held_to_the_asserts(tmp_path):
    task = {"prompt": "Double it.", "test_imports": [], "test_list": ["assert double(4) == 8"]}
    (tmp_path / "tasks.json").write_text(json.dumps([{**task, "task_id": n} for n in (1, 2)]))
    with scripted(*(f"Here:\n```python\ndef double(n):\n    return n {sign} 2\n```" for sign in "*+")) as server:
        bench(tmp_path, server, "--agent", "bare", "--set", "mbpp", "--data", tmp_path / "tasks.json")
    assert [result["fault"] for result in results(tmp_path).values()] == ["", "failed its test"]
    assert {body["think"] for body in server.chats} == {False}


WRITE_NAMES = "import os\nwith open('high.txt', 'w') as file:\n    file.write('Dalia\\nFarah\\nIvo')"


@pytest.mark.parametrize("flags", [[], ["--per-message"]])
def test_our_script_is_run_as_a_users_script_would_run_it(tmp_path, flags):
    with scripted() as server:
        warm = server.respond

        def respond(body):
            last = body["messages"][-1]["content"]
            if warm(body) or body.is_side:
                return warm(body)
            if "save those names" in last:
                return python_block(WRITE_NAMES)
            if "who earns more" in last:
                return python_block("print([row.split(',')[0] for row in open('staff.csv') if ',104000' in row])")
            return "Farah."

        server.respond = respond
        done = bench(tmp_path, server, "--script", SCRIPT, "--only", "save-those", "--think", "quick", *flags)
    result = results(tmp_path)["save-those"]
    assert (result["solved"], result["status"]) == (True, "done"), done.stdout
    assert result["calls"] == len(server.chats) - 1  # all but the one that caches the prompt
    assert "who earns more" in json.dumps(server.chats[-1])


def test_a_run_on_llama_server_records_each_request_and_message(tmp_path):
    case = {"id": "q", "messages": ["Six sevens?", "And again?"], "files": {}, "answer": ["42"]}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    with ScriptedServer(mode="llama-server", default="It is 42.") as server:
        server.side = lambda body: body.choices[0] if body.choices else "{}"
        flags = ["--host", f"{server.url}/v1", "--script", SCRIPT, "--think", "quick"]
        done = bench(tmp_path, server, *flags, "--set", "sparc", "--data", tmp_path)
    result = results(tmp_path)["q"]
    assert [(one["right"], "42" in one["answer"]) for one in result["messages"]] == [(None, True), (True, True)]
    assert [one["role"] for one in result["requests"]] == [body.role for body in server.chats[1:]], done.stdout
    assert any(one["cached"] for one in result["requests"])
    assert not server.refusals


def test_each_message_of_a_conversation_is_judged(tmp_path):
    with ScriptedServer(default="It is 153.35.") as server:
        server.side = lambda body: body.choices[0] if body.choices else "{}"
        flags = ["--script", SCRIPT, "--think", "quick", "--set", "conversations", "--only", "monthly-spending"]
        done = bench(tmp_path, server, *flags)
    result = results(tmp_path)["monthly-spending"]
    assert [one["right"] for one in result["messages"]] == [True, False, False, False] and not result["solved"]
    assert "messages: right 1/4" in done.stdout


def test_one_command_measures_a_users_model_and_says_where_the_time_went(tmp_path):
    with ScriptedServer(default=".") as server:
        plays(server, "answer", "print(open('thesis.docx').read())")
        places = ["--out", tmp_path / "mine.json", "--transcripts", tmp_path, "--python", sys.executable]
        flags = ["--host", server.url, "--script", SCRIPT, "--only", "no-thesis", *places]
        command = [sys.executable, CHECKOUT / "bench/measure.py", "scripted", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
    table = done.stdout.rpartition("| run |")[2]
    assert "| mine | 1/1 (100%) |" in table and "| everyday-smollm3-3b |" in table, done.stderr
    assert "time, in 1 chores: reading" in table


@needs_bubblewrap
def test_the_table_of_parts_names_the_chores_that_a_part_wins(tmp_path):
    task = {"task_id": 1, "prompt": "Write a function to double a number.", "test_imports": []}
    (tmp_path / "tasks.json").write_text(json.dumps([{**task, "test_list": ["assert double(4) == 8"]}]))
    choice = ["--run", "without-module", "--set", "mbpp", "--data", tmp_path / "tasks.json", "--only", "mbpp-1"]
    with ScriptedServer(default=".") as server:
        plays(server, "change", "# solution.py\ndef double(n):\n    return n * 2")
        places = ["--folder", tmp_path, "--python", sys.executable, "--script", SCRIPT, "--host", server.url]
        command = [sys.executable, CHECKOUT / "bench/parts.py", "--model", "scripted", *places, *choice]
        done = subprocess.run(command, capture_output=True, text=True)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()[2:]]
    assert [(row[0], row[1], row[4]) for row in rows] == [
        ("default", "1/1 (100%)", ""),
        ("without-module", "0/1 (0%)", "mbpp-1"),
    ], done.stderr


PEER_REPLIES = {
    "smolagents": [
        "Thought: read it.\n<code>\nfinal_answer(open('app.log').read().count('ERROR'))\n</code>",
        "<code>\nfinal_answer('Three people.')\n</code>",
        f"<code>\n{WRITE_NAMES}\nfinal_answer('Saved.')\n</code>",
    ],
    "open-interpreter": [
        "Reading it.\n```python\nprint(open('app.log').read().count('ERROR'))\n```",
        "There are 13.",
        "Three people.",
        f"Saving.\n```python\n{WRITE_NAMES}\n```",
        "Saved.",
    ],
}


@pytest.mark.skipif(not os.environ.get("AGENTIC_TEST_PEERS"), reason="installs 200 packages; set AGENTIC_TEST_PEERS=1")
@pytest.mark.parametrize("peer", PEER_REPLIES)
def test_a_peer_reads_writes_and_follows_up(peer, tmp_path):
    # open-interpreter garbles code when a chunk holds a fence and its neighbours, as real tokens do not.
    with scripted(*(Reply(text, piece=1) for text in PEER_REPLIES[peer])) as server:
        done = bench(tmp_path, server, "--agent", peer, "--only", "count-errors,save-those")
    assert [(r["solved"], r["status"]) for r in results(tmp_path).values()] == [(True, "done")] * 2, done.stderr
    assert {body["options"]["num_ctx"] for body in server.chats} == {WINDOW}
    assert "who earns more" in json.dumps(server.chats[-1])
