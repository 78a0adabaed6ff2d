"""MCP servers as functions in python_exec."""

import functools
import http.server
import importlib.util
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agentic.base.events import Unattended
from agentic.execution.mcp import begin_without_session, connect_mcp_servers
from agentic.execution.mcp_transport import McpRefusal
from support import mcp_scripted, mcp_sessionless
from support.worker import all_end

SCRIPTED = {"command": sys.executable, "args": [mcp_scripted.__file__]}
OFFICIAL = str(Path(mcp_scripted.__file__).with_name("mcp_official.py"))
needs_sdk = pytest.mark.skipif(not importlib.util.find_spec("mcp"), reason="needs the MCP SDK")


class Trusting(Unattended):
    def __init__(self):
        self.questions = []

    def confirm(self, question):
        self.questions.append(question)
        return True


def connect(rig, definition, asker=None):
    tool = rig.open(mcp_servers={"demo": definition})
    return connect_mcp_servers(tool.config, rig.home, rig.bus, asker or Trusting(), tool)


def warnings_of(rig):
    return " ".join(event.data["text"] for event in rig.events if event.kind == "notice")


def test_tools_become_functions(rig, monkeypatch):
    monkeypatch.setenv("GIVEN_KEY", "given")
    monkeypatch.setenv("OTHER_KEY", "other")
    with connect(rig, {**SCRIPTED, "env": {"KEY": "${GIVEN_KEY}", "LEVEL": "${UNSET_LEVEL:-3}"}}):
        assert rig.prints("add_up(1, 2), add_up(a=1, b=None), demo_open()") == "(3, 1, 'plain text')"
        assert rig.run("add_up(1)").irreversible
        assert "plain text" in rig.run("fail()").error and "it takes (a: int" in rig.run("add_up(1, 2, 3)").error
        assert rig.tools[0].relevant_functions("add the numbers") == ["add_up(a: int, b: int = None): Add two numbers."]
        seen = json.loads(rig.run("print(json.dumps(environment()))", 100_000).output)
        assert (seen["KEY"], seen["LEVEL"]) == ("given", "3") and "OTHER_KEY" not in seen
    assert all_end([seen["pid"]])


def test_a_server_that_dies_or_hangs_fails_one_call(rig):
    with connect(rig, SCRIPTED):
        assert "out of luck" in rig.run("kept = 1; die()").error
        assert rig.prints("add_up(1, 1)") == "2"
        rig.tools[0].config.python_exec_timeout = 0.3
        assert rig.run("hang()").timed_out
        rig.tools[0].config.python_exec_timeout = 60
        assert rig.prints("add_up(kept, 2)") == "3"


@pytest.mark.slow
def test_trust_is_asked_once_for_each_exact_definition(rig):
    started = rig.outside / "started"
    with connect(rig, {"command": "touch", "args": [str(started)]}, Unattended()):
        assert "not trusted" in warnings_of(rig) and not started.exists()
    asker = Trusting()
    for definition in (SCRIPTED, SCRIPTED, {**SCRIPTED, "env": {"A": "1"}}):
        connect(rig, definition, asker).close()
    assert len(asker.questions) == 2 and mcp_scripted.__file__ in asker.questions[0]
    with connect(rig, SCRIPTED, Unattended()):
        assert rig.prints("add_up(1)") == "1"


@pytest.mark.parametrize(
    ("definition", "said"),
    [
        ("text", 'either a "command" or a "url"'),
        ({"command": "x", "args": "y"}, '"args" must have the form []'),
        ({"url": "file:///x"}, "only stdio and streamable HTTP"),
        ({"command": "/no/such/server"}, "cannot start it"),
        ({"command": "${UNSET_COMMAND}"}, "UNSET_COMMAND is not set"),
        ({"command": sys.executable, "args": ["-c", "exit('needs a key')"]}, "it exited: needs a key"),
    ],
)
@pytest.mark.slow_cases
def test_a_bad_server_is_one_warning(rig, definition, said):
    with connect(rig, definition):
        assert said in warnings_of(rig) and not rig.tools[0].functions


def test_no_servers_start_nothing(rig):
    tool = rig.open()
    connect_mcp_servers(tool.config, rig.home, rig.bus, Unattended(), tool).close()
    assert not rig.events and not (rig.home.root / "cache").exists()


class HttpTwin(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.seen.append(self.headers)
        known = request["method"] == "initialize" or self.headers["Mcp-Session-Id"] == server.session
        status = 307 if self.path == "/moved" else 404 if not known else 200 if "id" in request else 202
        self.send_response(status)
        self.send_header("Mcp-Session-Id", server.session)
        self.send_header("Location", "/")
        self.send_header("Content-Type", server.content_type)
        self.end_headers()
        if status == 200:
            text = json.dumps({"id": request["id"], "result": mcp_scripted.answer(request)}, indent=1)
            if server.content_type == "text/event-stream":
                text = ": hello\n\ndata: {}\n\n" + "".join(f"data: {line}\r\n" for line in text.split("\n")) + "\r\n"
            self.wfile.write(text.encode())


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
@pytest.mark.slow
def test_http(rig, monkeypatch, content_type):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), HttpTwin) as server, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        server.seen, server.session, server.content_type = [], "first", content_type
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        with connect(rig, {"url": url, "headers": {"Authorization": "Bearer made-up"}}):
            assert rig.prints("add_up(1, 2)") == "3"
            server.session = "second"
            assert rig.prints("add_up(2, 2)") == "4"
        last = server.seen[-1]
        assert (last["Authorization"], last["MCP-Protocol-Version"]) == ("Bearer made-up", "2025-03-26")
        connect(rig, {"url": url + "moved"}).close()
        connect(rig, {"url": f"http://127.0.0.1:{dead.getsockname()[1]}"}).close()
        assert "HTTP 307" in warnings_of(rig) and "cannot reach it" in warnings_of(rig)
        server.shutdown()


class SessionlessTwin(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(self.headers)
        answer = mcp_sessionless.answer(request, self.server.version)
        self.send_response(400 if "error" in answer else 200)
        self.end_headers()
        if request["params"].get("name") == "hang":
            self.rfile.read()
            self.server.hung_up.set()
        else:
            self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def sessionless():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SessionlessTwin) as server:
        server.seen, server.version, server.hung_up = [], "2026-07-28", threading.Event()
        server.definition = {"url": f"http://127.0.0.1:{server.server_port}/"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sessionless_on_stdio(version):
    return {"command": sys.executable, "args": [mcp_sessionless.__file__, version]}


def test_a_server_without_sessions_on_stdio(rig):
    with connect(rig, sessionless_on_stdio("2026-07-28")):
        assert rig.prints("echo(fast=True), later(fast=False)") == "({'fast': True}, {'fast': False})"
        assert "more input" in rig.run("ask()").error and "no result" in rig.run("never()").error


def test_a_server_without_sessions_on_http(rig, sessionless):
    with connect(rig, sessionless.definition):
        assert rig.prints("echo({'city': 'Köln'}, True)['fast']") == "True"
        names = ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-City", "Mcp-Param-Fast")
        sent = [sessionless.seen[-1][name] for name in names]
        assert sent == ["2026-07-28", "tools/call", "echo", "=?base64?S8O2bG4=?=", "true"]
        assert "'broken' of demo is left out" in warnings_of(rig) and "broken" not in rig.tools[0].functions
        rig.tools[0].config.python_exec_timeout = 1
        assert rig.run("hang()").timed_out and sessionless.hung_up.wait(20)


def test_a_server_of_an_unknown_revision_is_quoted(rig, sessionless):
    sessionless.version = "2099-01-01"
    for definition in (sessionless.definition, sessionless_on_stdio("2098-01-01")):
        connect(rig, definition).close()
    assert "(it speaks 2099-01-01)" in warnings_of(rig) and "(it speaks 2098-01-01)" in warnings_of(rig)


@pytest.fixture(params=["2025-06-18", "2026-07-28"])
def either_revision(request, monkeypatch):
    """The SDK speaks both, so the newer one is reached only by leaving out the handshake."""
    if request.param == "2026-07-28":
        without = functools.partial(begin_without_session, refusal=McpRefusal("no handshake"))
        monkeypatch.setattr("agentic.execution.mcp.agree_on_mcp_version", without)


def check_official(rig, definition):
    with connect(rig, definition):
        assert not warnings_of(rig)
        assert rig.prints("stock_level('écrou')['count'], divide(a=1, b=4)") == "(7, 0.25)"
        assert "divide failed" in rig.run("divide(1, 0)").error
        (line,) = rig.tools[0].relevant_functions("How many bolts are in stock?")
        assert line == "stock_level(item: str, warehouse: str = None): Count an item in a warehouse."


@needs_sdk
def test_the_official_sdk_on_stdio(rig, either_revision):
    check_official(rig, {"command": sys.executable, "args": [OFFICIAL]})


@needs_sdk
def test_the_official_sdk_on_http(rig, either_revision):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen([sys.executable, OFFICIAL, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    try:
        check_official(rig, {"url": url})
    finally:
        server.kill()
        server.wait()
