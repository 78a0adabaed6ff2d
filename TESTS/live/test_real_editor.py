"""--acp with the protocol's official SDK as the client, which drops any update that does not fit its schema."""

import asyncio
import sys

import pytest

from support import mcp_scripted
from support.model import plays
from support.program import Program
from support.server import FOREVER, Reply, ScriptedServer

acp = pytest.importorskip("acp")
pytestmark = pytest.mark.live


def text_block(text):
    return acp.schema.TextContentBlock(type="text", text=text)


class Client:
    def __init__(self):
        self.updates, self.asked = [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, options, session_id, tool_call, **_):
        self.asked.append(tool_call.title)
        outcome = acp.schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
        return acp.RequestPermissionResponse(outcome=outcome)

    async def until(self, kind):
        while not (found := [update for update in self.updates if update.session_update == kind]):
            await asyncio.sleep(0.05)
        return found


async def conversation(program, server):
    client, folder = Client(), str(program.workspace)

    def connected():
        return acp.spawn_agent_process(client, *program.command("--acp"), env=program.environment, cwd=program.user)

    async def say(*blocks):
        client.updates.clear()
        return (await connection.prompt(session_id=session, prompt=list(blocks))).stop_reason

    async with connected() as (connection, _):
        assert (await connection.initialize(protocol_version=1)).agent_capabilities.load_session
        sums = acp.schema.McpServerStdio(name="sums", command=sys.executable, args=[mcp_scripted.__file__], env=[])
        session = (await connection.new_session(cwd=folder, mcp_servers=[sums])).session_id
        assert "undo" in [one.name for one in (await client.until("available_commands_update"))[0].available_commands]

        plays(server, "change", "Path('a.txt').write_text('new')", "Path('b.txt').write_text('b')")
        link = acp.schema.ResourceContentBlock(
            type="resource_link", name="a.txt", uri=(program.workspace / "a.txt").as_uri()
        )
        assert await say(text_block("@planner 1. Rewrite"), link, text_block("2. create b.txt")) == "end_turn"
        assert (await client.until("usage_update"))[0].size == 8192 and len(client.asked) == 3
        assert [entry.status for entry in (await client.until("plan"))[-1].entries] == ["completed"] * 2
        parts = [part for update in await client.until("tool_call_update") for part in update.content]
        assert [(one.old_text, one.new_text) for one in parts if one.type == "diff"] == [("old", "new"), (None, "b")]

        plays(server, "talk", Reply("Well, now", thinking="Hm.", stall=FOREVER))
        turn = asyncio.ensure_future(say(text_block("hello")))
        await client.until("agent_thought_chunk")
        await connection.cancel(session_id=session)
        assert await turn == "cancelled"
        with pytest.raises(acp.RequestError):
            await connection.prompt(session_id="none", prompt=[text_block("hi")])

    async with connected() as (connection, _):
        await connection.initialize(protocol_version=1)
        await connection.load_session(cwd=folder, session_id=session, mcp_servers=[])
        assert "Rewrite a.txt 2." in (await client.until("user_message_chunk"))[0].content.text
        assert await say(text_block("/undo")) == "end_turn" and program.read("a.txt") == "old"


def test_a_whole_conversation(tmp_path, caplog):
    with ScriptedServer() as server:
        program = Program(tmp_path, server)
        program.write({"a.txt": "old"})
        asyncio.run(asyncio.wait_for(conversation(program, server), 120))
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
