"""--acp, with raw JSON-RPC. TESTS/live has the official SDK as the client."""

import base64
import json
import sys
import threading

import pytest

from support import mcp_scripted
from support.model import plays, sql_block, states
from support.server import FOREVER, Reply, model_entry


class Editor:
    """Every line that the program writes has to be JSON-RPC."""

    def __init__(self, program, *flags):
        self.program, self.process = program, program.start("--acp", *flags, cwd=program.user)
        self.watchdog = threading.Timer(120, self.process.kill)
        self.watchdog.start()
        self.updates, self.questions, self.choices, self.count = [], [], [], 0

    def __enter__(self):
        assert self.call("initialize", protocolVersion=7)["protocolVersion"] == 1
        return self

    def __exit__(self, *_):
        self.watchdog.cancel()
        finished = self.program.finish(self.process)
        assert (finished.status, finished.stderr) == (0, "")

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def start(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)

    def wait(self, until=lambda message: "method" not in message):
        while True:
            message = json.loads(self.process.stdout.readline())
            if message.get("method") == "session/update":
                self.updates.append(message["params"]["update"])
            if until(message):
                return message.get("result", message.get("error"))
            if message.get("method") == "session/request_permission":
                self.questions.append(message["params"]["toolCall"])
                self.send(
                    id=message["id"], result={"outcome": {"outcome": "selected", "optionId": self.choices.pop(0)}}
                )

    def call(self, method, **params):
        self.start(method, **params)
        return self.wait()

    def open(self, *servers):
        self.session = self.call("session/new", cwd=str(self.program.workspace), mcpServers=servers)["sessionId"]

    def type(self, text, *blocks):
        self.updates = []
        self.start("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}, *blocks])

    def say(self, text, *blocks, choose=()):
        self.choices = list(choose)
        self.type(text, *blocks)
        assert self.wait() == {"stopReason": "end_turn"} and not self.choices
        return self.said()

    def cancel(self):
        self.send(method="session/cancel", params={"sessionId": self.session})
        assert self.wait() == {"stopReason": "cancelled"}

    def of(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def said(self, who="agent"):
        return "".join(update["content"]["text"] for update in self.of(f"{who}_message_chunk"))


def test_an_edit_is_approved_shown_undone_and_loaded_again(program, server):
    program.write({"notes.txt": "one\ntwo\n"})
    plays(server, "change", "replace_text('notes.txt', 'two', 'three')")
    with Editor(program) as editor:
        editor.open()
        editor.say("put three in notes.txt", choose=["no"])
        assert program.read("notes.txt") == "one\ntwo\n" and editor.of("tool_call_update")[-1]["status"] == "failed"
        names = {one["name"] for one in editor.of("available_commands_update")[0]["availableCommands"]}
        assert "undo" in names and "quit" not in names and "for the terminal" in editor.say("/quit")
        editor.say("put three in notes.txt", choose=["yes"])
        assert "+three" in json.dumps(editor.questions[-1])
        last = editor.of("tool_call_update")[-1]
        diff = {"path": str(program.workspace / "notes.txt"), "oldText": "one\ntwo\n", "newText": "one\nthree\n"}
        assert (last["status"], last["content"][-1]) == ("completed", {"type": "diff", **diff})
        session = editor.session
    with Editor(program) as editor:
        assert editor.call("session/load", sessionId=session, cwd=str(program.workspace), mcpServers=[]) == {}
        assert "put three" in editor.said("user") and "replace_text" in editor.of("tool_call")[-1]["title"]
        editor.session = session
        assert "notes.txt" in editor.say("/undo") and program.read("notes.txt") == "one\ntwo\n"


def test_a_bad_message_gets_an_error_and_the_connection_lives(program):
    with Editor(program) as editor:
        for line, code in [(b"{", -32700), (b"\xff", -32700), (b"[]", -32600), (b'{"id": 1, "method": 2}', -32600)]:
            editor.write(line)
            assert editor.wait()["code"] == code
        editor.send(method="unknown/notification")
        editor.send(method="session/cancel", params=[])
        editor.send(id=99, result={})
        assert editor.call("session/fork")["code"] == -32601
        editor.open()
        for method, params, words in [
            ("session/new", {"cwd": "work"}, "absolute path"),
            ("session/new", {"cwd": str(program.workspace), "mcpServers": [3]}, "`name`"),
            ("session/load", {"cwd": str(program.workspace), "sessionId": ""}, "no session"),
            ("session/prompt", {"sessionId": "x", "prompt": []}, "not open"),
            ("session/prompt", {"sessionId": editor.session, "prompt": "hi"}, "an array"),
            ("session/prompt", {"sessionId": editor.session, "prompt": [{"type": "audio"}]}, "audio"),
            ("session/prompt", {"sessionId": editor.session, "prompt": []}, "no text"),
        ]:
            error = editor.call(method, **params)
            assert error["code"] == -32602 and words in error["message"]
        assert str(program.workspace) in editor.say("/status")
    assert "do not go together" in program.run("--acp", "--json").output


@pytest.mark.skipif(sys.platform == "win32", reason="a silent server is interrupted by a signal")
@pytest.mark.slow
def test_cancel_stops_the_model_a_question_and_the_code(program, server):
    states(server, "talk")
    server.respond = lambda body: None if body.is_side else Reply("![x](y) <img> Well, now", piece=1, stall=FOREVER)
    with Editor(program) as editor:
        editor.open()
        editor.type("hello")
        editor.wait(lambda _: "Well" in editor.said())
        assert editor.said().replace("\u200b", "|").endswith("!|[x](y) <|img> Well")
        assert editor.call("session/new", cwd=str(program.workspace))["sessionId"] != editor.session
        editor.cancel()
        plays(server, "change", "import time\nprint('began', flush=True)\ntime.sleep(600)\nopen('late', 'w')")
        editor.type("make a file")
        editor.wait(lambda message: message.get("method") == "session/request_permission")
        editor.cancel()
        editor.say("/yolo")
        editor.type("make a file")
        editor.wait(lambda _: any(one["status"] == "in_progress" for one in editor.of("tool_call_update")))
        editor.cancel()
        assert editor.of("tool_call_update")[-1]["status"] == "failed" and not list(program.workspace.iterdir())
        editor.type("make a file")  # and the editor quits in the middle of a turn


def test_attachments_and_the_editors_mcp_servers(program, server):
    server.models = [model_entry("scripted", capabilities=["completion", "vision"])]
    program.write({"my notes.txt": "The gate code is 4711.\n"})
    link = {"type": "resource_link", "name": "x", "uri": (program.workspace / "my notes.txt").as_uri() + "#L1:2"}
    picture = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG").decode()}
    plays(server, "answer", "print(add_up(40, 2), environment()['GIVEN'])")
    with Editor(program, "--yolo") as editor:
        variables = [{"name": "GIVEN", "value": "by the editor"}]
        editor.open({"name": "sums", "command": sys.executable, "args": [mcp_scripted.__file__], "env": variables})
        editor.say("@coder add up", link, picture, choose=["yes"])
        assert "Trust the MCP server sums" in editor.questions[0]["title"]
        assert "42 by the editor" in json.dumps(editor.of("tool_call_update")[-1])
    sent = json.dumps(server.chats)
    assert "add up my notes.txt (lines 1 to 2)" in sent and "4711" in sent and picture["data"] in sent


def test_a_result_is_shown_once_with_its_account_and_a_question_is_answered_by_number(program, server):
    program.write({"sales.csv": "item,amount\na,40\nb,2\n"})
    plays(server, "answer", sql_block("SELECT SUM(amount) FROM sales"))
    with Editor(program, "--yolo") as editor:
        editor.open()
        said = editor.say("total amount in sales.csv")
        assert said.count("```text\n42\n```") == said.count("> sum of amount") == 1 and "Two attempts agree" in said
        assert len(editor.of("tool_call")) == 1  # the check is not shown
        plays(server, "change", "os.remove('sales.csv')", asked=False)
        assert "1" in editor.say("tidy up") and (program.workspace / "sales.csv").exists()
        editor.say("1")
        assert not (program.workspace / "sales.csv").exists()


def test_a_plan_is_shown_and_a_question_in_words_takes_the_next_message(program, server):
    plays(server, "change", "Path('a.txt').write_text('a')", "Path('b.txt').write_text('b')")
    with Editor(program, "--yolo") as editor:
        editor.open()
        editor.say("/guided on")
        said, plans = editor.say("@planner 1. Create a.txt 2. create b.txt"), []
        assert "type a change" in said and not list(program.workspace.iterdir())
        while "type a change" in said:
            said = editor.say("yes")
            plans += [[entry["status"] for entry in update["entries"]] for update in editor.of("plan")]
        assert (plans[0], plans[-1]) == (["in_progress", "pending"], ["completed", "completed"])
        assert "type a change" in editor.say("@planner 1. Create c.txt 2. create d.txt")
        assert "Paused" in editor.say("/tasks") and "Create c.txt" in editor.said()
