"""/allow and /tools, through the real script."""

import json
import sys

from support import mcp_scripted
from support.program import ProgramInProcess, python_block
from support.server import ScriptedServer


def test_allow_widens_and_narrows_the_sandbox(tmp_path):
    (folder := tmp_path / "my reports").mkdir()
    with ScriptedServer() as server:
        shown = (
            ProgramInProcess(tmp_path, server)
            .type(f'/allow write "{folder}"', "/allow NET", "/allow none", "/allow")
            .output
        )
    assert f"network allowed, may write in {folder}" in shown and "/undo does not cover" in shown
    assert "no network" in shown.rpartition("Sandbox:")[2] and "may write" not in shown.rpartition("Sandbox:")[2]


def test_allow_explains_what_it_cannot_grant(tmp_path):
    with ScriptedServer() as server:
        lines = ("/allow everything", "/allow write", "/allow write missing", f"/allow write {tmp_path}")
        shown = ProgramInProcess(tmp_path, server).type(*lines).output
    assert shown.count("Use /allow net") == 2 and "does not exist" in shown and "holds agentic-chat's Home" in shown


def test_a_trusted_servers_tools_are_offered_called_and_listed(tmp_path):
    with ScriptedServer(python_block("print(add_up(40, 2))"), "It is 42.") as server:
        program = ProgramInProcess(tmp_path, server)
        program.home.mkdir(exist_ok=True)
        servers = {"demo": {"command": sys.executable, "args": [mcp_scripted.__file__]}}
        (program.home / "config.json").write_text(json.dumps({"mcpServers": servers}))
        shown = program.type("@coder add the numbers 40 and 2", "y", "y", "/tools").output
        prompt = json.dumps(server.chats)
    assert "Trust the MCP server demo" in shown and "42" in shown
    assert "add_up(a: int" in prompt and "environment()" not in prompt
    assert all(text in shown for text in ("python_exec: ", "read_table: ", "environment()"))
