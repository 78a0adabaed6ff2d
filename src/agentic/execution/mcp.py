"""The tools of MCP servers, as Python functions inside python_exec. Each server needs the user's trust."""

import builtins
import contextlib
import functools
import json
import keyword
import os
import re
from typing import Any

from agentic.base.config import Config
from agentic.base.events import Asker, EventBus
from agentic.base.files import read_text, write_atomic
from agentic.base.home import VERSION, Home
from agentic.base.text import make_visible, one_line
from agentic.execution.mcp_http import McpHttp
from agentic.execution.mcp_transport import McpError, McpRefusal, McpSessionLost, McpStdio, McpTransport
from agentic.execution.python_exec import PythonExec

MCP_PROTOCOL_VERSION = "2025-06-18"
MCP_SESSIONLESS_VERSION = "2026-07-28"
MCP_CLIENT_INFO = {"name": "agentic-chat", "version": VERSION}
MAX_MCP_ROUNDS = 10  # of one call that the server puts off
MCP_START_SECONDS = 60
MCP_PYTHON_TYPES = {
    "string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list", "object": "dict",
}  # fmt: skip


class McpServer:
    """One entry of `mcpServers`. It reconnects to a server that has gone, but repeats no call that may have run."""

    def __init__(self, definition: Any, home: Home, config: Config) -> None:
        check_mcp_definition(definition)
        self.definition, self.home, self.config = definition, home, config
        self.transport: McpTransport | None = None

    def connected(self) -> McpTransport:
        if self.transport and self.transport.alive:
            return self.transport
        self.close()
        wanted = expand_mcp_variables(self.definition)
        if "command" in wanted:
            # Never in the workspace, where code could leave a module for the server to import.
            folder = wanted.get("cwd") or str(self.home.folder("cache", "mcp"))
            self.transport = McpStdio([wanted["command"], *wanted.get("args", [])], wanted.get("env", {}), folder)
        else:
            self.transport = McpHttp(wanted["url"], wanted.get("headers", {}))
        try:
            agree_on_mcp_version(self.transport)
        except BaseException:
            self.close()
            raise
        return self.transport

    def tools(self) -> list[dict[str, Any]]:
        tools: list[Any] = []
        params: dict[str, Any] = {}
        for _ in range(100):
            page = self.connected().request("tools/list", params, MCP_START_SECONDS)
            tools += page["tools"] if isinstance(page.get("tools"), list) else []
            if not (params := {"cursor": page.get("nextCursor")})["cursor"]:
                break
        return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]

    def call(self, tool: dict[str, Any], /, *args: Any, **kwargs: Any) -> Any:
        names = list(mcp_parameters(tool))
        if len(args) > len(names):
            raise TypeError(f"it takes {mcp_signature(tool)}")
        spelled = {python_name_for(name): name for name in names}
        arguments = dict(zip(names, args, strict=False)) | {spelled.get(key, key): kwargs[key] for key in kwargs}
        optional = {name for name, (_, required) in mcp_parameters(tool).items() if not required}
        arguments = {name: value for name, value in arguments.items() if value is not None or name not in optional}
        try:
            return mcp_value(self._result_of(tool, arguments))
        except McpSessionLost:
            return mcp_value(self._result_of(tool, arguments))

    def _result_of(self, tool: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
        """A server may answer with its state so far, to be asked again with it."""
        transport, state = self.connected(), dict[str, Any]()
        transport.admit(tool)
        for _ in range(MAX_MCP_ROUNDS):
            params = {"name": tool["name"], "arguments": arguments, **state}
            result = transport.request("tools/call", params, self.config.python_exec_timeout)
            if result.get("resultType") != "input_required":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                raise McpError("it asks for more input, which this client cannot give")
            state = {"requestState": result["requestState"]}
        raise McpError(f"it gave no result in {MAX_MCP_ROUNDS} rounds")

    def close(self) -> None:
        transport, self.transport = self.transport, None
        if transport:
            transport.close()


def agree_on_mcp_version(transport: McpTransport) -> None:
    """The handshake comes first: a server without it has to refuse it, while an older one may ignore a probe."""
    greeting = {"protocolVersion": MCP_PROTOCOL_VERSION, "capabilities": {}, "clientInfo": MCP_CLIENT_INFO}
    try:
        agreed = transport.request("initialize", greeting, MCP_START_SECONDS)
    except McpRefusal as refusal:
        begin_without_session(transport, refusal)
    else:
        transport.version = str(agreed.get("protocolVersion", MCP_PROTOCOL_VERSION))
        transport.deliver({"jsonrpc": "2.0", "method": "notifications/initialized"})


def begin_without_session(transport: McpTransport, refusal: McpRefusal) -> None:
    facts = {"protocolVersion": MCP_SESSIONLESS_VERSION, "clientCapabilities": {}, "clientInfo": MCP_CLIENT_INFO}
    transport.version = MCP_SESSIONLESS_VERSION
    transport.meta = {f"io.modelcontextprotocol/{key}": value for key, value in facts.items()}
    try:
        spoken = transport.request("server/discover", {}, MCP_START_SECONDS).get("supportedVersions")
    except McpError as error:
        if error.cause == refusal.cause:
            raise
        raise McpError(f"{refusal.cause}; and for revision {MCP_SESSIONLESS_VERSION}, {error.cause}") from error
    if isinstance(spoken, list) and MCP_SESSIONLESS_VERSION not in spoken:
        raise McpError(one_line(f"it speaks only {', '.join(map(str, spoken))}", 300))


def check_mcp_definition(definition: Any) -> None:
    shapes = {"command": str, "url": str, "cwd": str, "args": list, "env": dict, "headers": dict}
    if not isinstance(definition, dict) or ("command" in definition) == ("url" in definition):
        raise McpError('it needs either a "command" or a "url"')
    for key, kind in shapes.items():
        value = definition.get(key, kind())
        if not isinstance(value, kind):
            raise McpError(f'its "{key}" must have the form {json.dumps(kind())}')
    if definition.get("type") == "sse" or not re.match(r"https?://|\$\{", definition.get("url", "http://")):
        raise McpError("only stdio and streamable HTTP are supported")


def expand_mcp_variables(value: Any) -> Any:
    """Fill in ${NAME} and ${NAME:-default}, so that keys need not stand in config.json."""
    if isinstance(value, dict):
        return {key: expand_mcp_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_mcp_variables(item) for item in value]

    def fill(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1], found[2])) is None:
            raise McpError(f"the variable {found[1]} is not set")
        return str(text)

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", fill, str(value))


def python_name_for(name: str) -> str:
    plain = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
    return f"{plain}_" if keyword.iskeyword(plain) else plain


def mcp_parameters(tool: dict[str, Any]) -> dict[str, tuple[str, bool]]:
    """Each parameter's Python type and whether it is required, those that are coming first."""
    try:
        schema = tool["inputSchema"]
        found = {
            name: (MCP_PYTHON_TYPES.get(str(rules.get("type")), "") if isinstance(rules, dict) else "")
            for name, rules in schema["properties"].items()
        }
        required = {name: name in (schema.get("required") or ()) for name in found}
    except (KeyError, TypeError, AttributeError):
        return {}
    return {name: (found[name], required[name]) for name in sorted(found, key=lambda name: not required[name])}


def mcp_signature(tool: dict[str, Any]) -> str:
    parts = [
        python_name_for(name) + (f": {kind}" if kind else "") + ("" if required else " = None")
        for name, (kind, required) in mcp_parameters(tool).items()
    ]
    return f"({', '.join(parts)})"


def mcp_value(result: dict[str, Any]) -> Any:
    """What code expects: the structured value if there is one, else the text, parsed if it is a JSON object or list."""
    parts = [part["text"] if part.get("type") == "text" else part for part in result.get("content") or []]
    if result.get("isError"):
        raise McpError(one_line(" ".join(map(str, parts)), 500))
    if (structured := result.get("structuredContent")) is not None:
        return structured["result"] if isinstance(structured, dict) and list(structured) == ["result"] else structured
    if not all(isinstance(part, str) for part in parts):
        return parts
    text = "\n".join(parts)
    with contextlib.suppress(ValueError):
        return json.loads(text) if text.startswith(("{", "[")) else text
    return text


def is_mcp_server_trusted(name: str, definition: dict[str, Any], home: Home, asker: Asker) -> bool:
    """Ask once for each exact definition. The record is a digest, as a definition may hold a key."""
    import hashlib

    record = home.folder("cache") / "trusted-mcp-servers.txt"
    entry = hashlib.sha256(json.dumps([name, definition], sort_keys=True).encode()).hexdigest()
    if entry in read_text(record):
        return True
    what = definition.get("url") or " ".join(map(str, (definition["command"], *definition.get("args", []))))
    question = f"Trust the MCP server {name} ({what})? Code can call it, and it acts outside the sandbox and /undo."
    if not asker.confirm(make_visible(question)):
        return False
    write_atomic(record, f"{read_text(record)}{entry} {json.dumps(name)}\n")
    return True


def add_mcp_functions(server_name: str, server: McpServer, tool: PythonExec, bus: EventBus) -> None:
    taken = tool.defined_names() | set(dir(builtins))
    for offered in server.tools():
        try:
            server.connected().admit(offered)
        except ValueError as error:
            bus.warn(f"The tool {offered['name']!r} of {server_name} is left out: {error}.")
            continue
        name = python_name_for(offered["name"])
        while name in taken:
            name = python_name_for(f"{server_name}_{name}")
        taken.add(name)
        doc = str(offered.get("description") or f"A tool of {server_name}.")
        tool.add_function(name, functools.partial(server.call, offered), mcp_signature(offered), doc)


def connect_mcp_servers(
    config: Config, home: Home, bus: EventBus, asker: Asker, tool: PythonExec
) -> contextlib.ExitStack:
    """Add the tools of each trusted server. One that fails is reported and left out. Close the result at the end."""
    with contextlib.ExitStack() as servers:
        for name, definition in config.mcp_servers.items():
            if isinstance(definition, dict) and definition.get("disabled"):
                continue
            try:
                server = servers.enter_context(contextlib.closing(McpServer(definition, home, config)))
                if is_mcp_server_trusted(name, definition, home, asker):
                    bus.emit("waiting", label=f"starting {name}")
                    add_mcp_functions(name, server, tool, bus)
                else:
                    bus.warn(f"The MCP server {name} is not trusted, so it is left out. A chat in a terminal asks you.")
            except McpError as error:
                bus.warn(f"The MCP server {name} is left out: {error}. Check its entry in {home.config_file}.")
        return servers.pop_all()
