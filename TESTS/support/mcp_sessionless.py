"""A small MCP server of revision 2026-07-28 alone, on stdio. Its HTTP twin uses the same answers."""

import json
import sys

PLACE = {"properties": {"city": {"type": "string", "x-mcp-header": "City"}}}
SCHEMA = {"properties": {"place": PLACE, "fast": {"type": "boolean", "x-mcp-header": "Fast"}}}
TOOLS = [{"name": name, "inputSchema": SCHEMA} for name in ("echo", "later", "never", "ask", "hang")]
TOOLS.append({"name": "broken", "inputSchema": {"properties": {"a": {"x-mcp-header": "two words"}}}})


def result_of(method, params, version):
    if method == "server/discover":
        return {"supportedVersions": [version], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": TOOLS}
    if params["name"] == "ask":
        return {"resultType": "input_required", "inputRequests": {"who": {"method": "elicitation/create"}}}
    if params["name"] == "never" or (params["name"] == "later" and params.get("requestState") != "half"):
        return {"resultType": "input_required", "requestState": "half"}
    return {"resultType": "complete", "content": [], "structuredContent": params["arguments"]}


def answer(request, version):
    meta = request["params"].get("_meta", {})
    if meta.get("io.modelcontextprotocol/protocolVersion") != version:
        problem = {"code": -32022, "message": "Unsupported protocol version", "data": {"supported": [version]}}
        return {"id": request["id"], "error": problem}
    assert meta["io.modelcontextprotocol/clientCapabilities"] == {}
    return {"id": request["id"], "result": result_of(request["method"], request["params"], version)}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        print(json.dumps(answer(message, sys.argv[1])), flush=True)
