"""A small MCP server on stdio, with the awkward habits of real ones. Its HTTP twin uses the same answers."""

import json
import os
import sys

NUMBERS = {"type": "object", "properties": {"b": {"type": "integer"}, "a": {"type": "integer"}}, "required": ["a"]}
PAGES = {
    None: {"tools": [{"name": "add-up", "description": "Add two numbers.", "inputSchema": NUMBERS}], "nextCursor": "2"},
    "2": {"tools": [*({"name": name} for name in ("open", "fail", "die", "hang", "environment")), "junk"]},
}


def answer(request):
    params = request.get("params", {})
    if request["method"] == "initialize":
        return {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}}
    if request["method"] == "tools/list":
        return PAGES[params.get("cursor")]
    if params["name"] == "die":
        sys.exit("out of luck")
    if params["name"] == "add-up":
        return {"content": [], "structuredContent": {"result": sum(params["arguments"].values())}}
    text = json.dumps({**os.environ, "pid": os.getpid()}) if params["name"] == "environment" else "plain text"
    return {"content": [{"type": "text", "text": text}], "isError": params["name"] == "fail"}


if __name__ == "__main__":
    print("a stray line", flush=True)
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message and message["params"].get("name") != "hang":
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "method": "ping"}))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer(message)}), flush=True)
