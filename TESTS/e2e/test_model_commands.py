"""/model, /doctor, /benchmark, --record and --replay, through the real script."""

import re
import sys

import pytest

from support.model import plays, sql_block
from support.program import Program, ProgramInProcess
from support.server import Reply, ScriptedServer, model_entry


def test_model_lists_switches_and_pulls(tmp_path):
    with ScriptedServer(models=[model_entry("big:8b", billions=8), "small:1b"], default="Hello.") as server:
        server.registry["new:3b"] = 2_000_000
        lines = ["hi", "/model", "/model small:1b", "hello", "/model pull new:3b", "y", "/model a b c"]
        output = ProgramInProcess(tmp_path, server).type(*lines).output
    assert re.search(r"big:8b +8B, 1.0 GB, in use", output)
    assert (server.chats[0]["model"], server.chats[-1]["model"]) == ("big:8b", "small:1b")
    assert "about 2 MB" in output and "new:3b is installed" in output and "takes one name" in output


def test_a_failed_switch_keeps_the_model(tmp_path):
    with ScriptedServer(models=["only:1b"], default="Hello.") as server:
        output = ProgramInProcess(tmp_path, server).type("hi", "/model typo", "n", "hello").output
    assert "typo is not installed" in output and output.count("Hello.") == 2
    assert {body["model"] for body in server.chats} == {"only:1b"}


def test_doctor_gives_a_remedy_for_each_problem(tmp_path):
    models = [model_entry("tiny", billions=0.1)]
    with ScriptedServer(models=models, window=2048, default="1 2 3 4 5 6 7 8 9 10 11 12") as server:
        text = ProgramInProcess(tmp_path, server).type("/doctor", flags=["--json"]).events("info")[-1]["text"]
    for expected in ("Ollama 0.33.0", "/model qwen3", "/config num_ctx", "sandbox", "tokens a second", "transcriber"):
        assert expected in " ".join(text.split())


def test_doctor_names_the_cause_when_labels_are_refused(tmp_path):
    with ScriptedServer(default="1 2 3") as server:
        server.side = lambda body: Reply(status=400, error="Failed to initialize samplers")
        text = ProgramInProcess(tmp_path, server).type("/doctor", flags=["--json"]).events("info")[-1]["text"]
    assert re.search(r"labels +The server failed: Failed to initialize samplers\.\s+Remedy: Update", text)


def test_doctor_works_without_a_server(tmp_path):
    text = ProgramInProcess(tmp_path).type("/doctor", flags=["--json"]).events("info")[-1]["text"]
    assert "No server answers" in text and text.count("not checked") == 4


def test_a_benchmark_is_recorded_and_shown_in_a_later_session(tmp_path):
    with ScriptedServer(default=Reply("Hello there, friend.", delay=0.01)) as server:
        program = ProgramInProcess(tmp_path, server)
        program.type("/benchmark hi")
        history = program.type("/benchmark", flags=["--json"]).events("info")[-1]["text"]
    assert re.search(r'"hi": done in [\d.]+ s, first token after .* wrote [\d.,]+ tokens/s', history)
    assert "first token after" in (program.home / "agentic_memory" / "BENCHMARKS.md").read_text()


def test_a_conversation_replays_in_another_folder_and_time_zone_and_a_miss_fails(tmp_path):
    tape, lines = tmp_path / "run.jsonl", ["total rain at Hill?", "save that as hill.csv"]
    hill = "SELECT SUM(Rain) FROM rain WHERE Station = 'Hill'"
    here, elsewhere = Program(tmp_path / "one", TZ="AAA+12"), Program(tmp_path / "two", TZ="BBB-13")  # another date
    elsewhere.workspace = elsewhere.workspace.rename(tmp_path / "renamed")
    for program in (here, elsewhere):
        program.write({"rain.csv": "Station;Rain\nHill;4,5\nCoast;12,25\nHill;7,0\n"})
    with ScriptedServer() as server:
        saving, differing = sql_block(f'CREATE TABLE "hill.csv" AS {hill}'), sql_block("SELECT SUM(Rain) FROM rain")
        kinds = {lines[1]: "change"}
        plays(server, "answer", sql_block(hill), saving, checks=[differing], subject="table", follows=True, kinds=kinds)
        recorded = here.type(*lines, flags=["--yolo", "--json", "--record", tape, "--host", server.url])
    replayed = elsewhere.type(*lines, flags=["--yolo", "--json", "--replay", tape])
    for done in (recorded, replayed):
        endings = [(answer["text"], answer["checked"]) for answer in done.events("answer")]
        assert endings == [("11.5", "agreed"), ("Created hill.csv.", "none")], done.output
    missed = ProgramInProcess(tmp_path / "three").run("--yolo", "--replay", tape, "-p", "goodbye")
    assert missed.status == 1 and "left the recording" in missed.output


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a real Ollama is also looked for off PATH")
def test_with_no_server_and_nobody_to_ask_the_status_is_4(tmp_path):
    finished = Program(tmp_path, PATH=str(tmp_path)).run("-p", "hi")
    assert finished.status == 4 and "--yes" in finished.stderr


def test_the_password_in_ollama_host_is_sent_and_never_shown_or_stored(tmp_path):
    with ScriptedServer("Use `<think>` and `</think>` as tags.", default=Reply(status=401)) as server:
        program = ProgramInProcess(tmp_path, server, OLLAMA_HOST=server.url.replace("//", "//me:heliotrope@"))
        lines = ("hi", "/status", "/config", "/config host", "/config num_ctx 4096", "/doctor", "/model", "hi")
        output = program.type(*lines, flags=["--record", tmp_path / "run.jsonl"]).output
    assert {request.headers["Authorization"] for request in server.requests} == {"Basic bWU6aGVsaW90cm9wZQ=="}
    assert "</think>" in output and "as tags" in output and "refused access" in output
    output += program.type(*lines).output  # with the server gone
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "No server answers" in output and not re.search(rb"heliotrope|bWU6aGVs", output.encode() + stored)
