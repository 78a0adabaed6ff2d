"""A server built on the official MCP SDK: on stdio, or on HTTP at a loopback socket that it inherits."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import Field

server = MCPServer("shop")


@server.tool()
def stock_level(
    item: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Item"})], warehouse: str = "north"
) -> dict[str, int | str]:
    """Count an item in a warehouse."""
    return {"item": item, "warehouse": warehouse, "count": 7}


@server.tool()
def divide(a: float, b: float) -> float:
    """Divide two numbers."""
    return a / b


if sys.argv[1:]:
    settings = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(settings).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
