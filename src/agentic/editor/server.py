"""The Agent Client Protocol, version 1: the methods that an editor calls."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.errors import AgenticError, UsageError
from agentic.base.events import Asker, EventBus
from agentic.base.home import VERSION
from agentic.editor.content import editor_mcp_servers, read_prompt_blocks
from agentic.editor.rpc import (
    RPC_INTERNAL_ERROR,
    RPC_INVALID_PARAMS,
    RPC_UNKNOWN_METHOD,
    RpcCall,
    RpcConnection,
    RpcError,
    rpc_field,
)
from agentic.editor.turns import EditorAsker, EditorChat, EditorPrompt, EditorSession, PromptQueue
from agentic.editor.updates import EditorUpdates

ACP_GREETING = {
    "protocolVersion": 1,
    "agentInfo": {"name": "agentic-chat", "version": VERSION},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True},
        "mcpCapabilities": {"http": True},
    },
    "authMethods": [],
}


class SessionRequest(NamedTuple):
    workspace: Path
    resume: str | None
    mcp_servers: dict[str, Any]
    bus: EventBus
    asker: Asker


class AcpServer:
    """A thread reads and answers all but prompts, so that a cancel or a new session need not wait for a turn."""

    def __init__(self, open_chat: Callable[[SessionRequest], EditorChat]) -> None:
        self._open_chat = open_chat
        self._connection = RpcConnection()
        self._prompts = PromptQueue(self._connection)
        self._sessions: dict[str, EditorSession] = {}
        self._closing = contextlib.ExitStack()

    def serve(self) -> None:
        """Until the editor closes our input. Call it on the main thread."""
        with contextlib.closing(self._connection), self._closing:
            threading.Thread(target=self._read, daemon=True).start()
            self._prompts.run()

    def _read(self) -> None:
        try:
            for call in self._connection.calls():
                if call.id is not None:
                    self._handle(call)
                elif call.method == "session/cancel":
                    with contextlib.suppress(RpcError):  # a notification has no answer
                        self._prompts.cancel(rpc_field(call.params, "sessionId", str))
        finally:
            self._prompts.end()

    def _handle(self, call: RpcCall) -> None:
        try:
            if call.method == "initialize":
                self._connection.respond(call, ACP_GREETING)
            elif call.method == "session/new":
                self._new_session(call)
            elif call.method == "session/load":
                self._load_session(call)
            elif call.method == "session/prompt":
                self._add_prompt(call)
            else:
                raise RpcError(f"There is no method {call.method[:60]!r}.", RPC_UNKNOWN_METHOD)
        except RpcError as error:
            self._connection.refuse(call.id, error)
        except Exception as error:
            code = RPC_INVALID_PARAMS if isinstance(error, UsageError) else RPC_INTERNAL_ERROR
            cause = str(error) if isinstance(error, AgenticError | OSError) else f"Internal error: {error!r}."
            self._connection.refuse(call.id, RpcError(cause, code))

    def _new_session(self, call: RpcCall) -> None:
        session = self._open(call.params, None)
        self._connection.respond(call, {"sessionId": session.id})
        self._begin_updates(session)
        self._offer_commands(session)

    def _load_session(self, call: RpcCall) -> None:
        wanted = rpc_field(call.params, "sessionId", str)
        if not (session := self._sessions.get(wanted)):
            self._begin_updates(session := self._open(call.params, wanted))
        session.updates.replay()
        self._connection.respond(call, {})
        self._offer_commands(session)

    def _add_prompt(self, call: RpcCall) -> None:
        wanted = rpc_field(call.params, "sessionId", str)
        if not (session := self._sessions.get(wanted)):
            raise RpcError(f"The session {wanted[:60]!r} is not open. Call session/new or session/load first.")
        message = read_prompt_blocks(rpc_field(call.params, "prompt", list), session.chat.agent.workspace)
        self._prompts.add(EditorPrompt(call, session, message))

    def _open(self, params: Any, resume: str | None) -> EditorSession:
        folder, servers = rpc_field(params, "cwd", str), editor_mcp_servers(rpc_field(params, "mcpServers", list, []))
        if not os.path.isabs(folder) or not os.path.isdir(folder):
            raise RpcError(f"`cwd` has to be the absolute path of a folder, and {folder[:200]!r} is not.")
        updates = EditorUpdates()
        bus, asker = EventBus(self._prompts.stop_if_cancelled, updates), EditorAsker(self._prompts, updates)
        chat = self._open_chat(SessionRequest(Path(folder), resume, servers, bus, asker))
        self._closing.callback(chat.close)
        session = self._sessions[chat.agent.session.id] = EditorSession(chat.agent.session.id, chat, updates)
        return session

    def _begin_updates(self, session: EditorSession) -> None:
        def send(update: dict[str, Any]) -> None:
            self._connection.notify("session/update", {"sessionId": session.id, "update": update})

        session.updates.begin(session.chat.agent, send)

    def _offer_commands(self, session: EditorSession) -> None:
        commands = [
            {"name": name, "description": summary, "input": {"hint": arguments} if arguments else None}
            for name, arguments, summary in session.chat.offered_commands()
        ]
        session.updates.update("available_commands_update", availableCommands=commands)
