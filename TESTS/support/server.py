"""A scripted model server on loopback. It speaks Ollama's API and, under /v1, OpenAI's.

with ScriptedServer("Hello.", Reply(status=503, error="busy"), window=4096) as server:
    ...  # point the program at server.url, then look at server.chats
"""

import json
import math
import os
import threading
import time
from collections import deque
from dataclasses import dataclass

from support.server_http import LoopbackServer
from support.server_ollama import OllamaRoutes
from support.server_openai import OpenAIRoutes
from support.server_rules import (
    chat_endpoint_fault,
    count_tokens,
    model_entry,
    render_prompt,
    schema_fault,
)

__all__ = ["FOREVER", "LoopbackServer", "Reply", "ScriptedServer", "count_tokens", "model_entry", "schema_fault"]
FOREVER = math.inf


@dataclass
class Reply:
    """One scripted answer to a chat request. A plain string stands for Reply(text)."""

    text: str = ""
    thinking: str = ""
    calls: tuple = ()  # native tool calls, as {"name": ..., "arguments": {...}}
    finish: str = "stop"  # or "length"
    status: int = 200  # any other status is sent with `error` as its body
    error: str = ""  # under status 200, an error line after the text
    done: bool = True  # False ends the stream without its last line
    silence: float = 0  # seconds before the first byte; FOREVER waits until the client hangs up
    stall: float = 0  # seconds of silence after the text
    endless: bool = False  # repeat the text until the client hangs up, whatever the token limit
    piece: int = 4  # characters in a chunk
    delay: float = 0  # seconds between chunks
    retry_after: str = ""  # a header, with a status other than 200


class Handler(OllamaRoutes, OpenAIRoutes):
    """Both APIs on one port."""


class ScriptedServer:
    """Answers chat requests from a queue of replies, and remembers what it was asked.

    `chats` holds the bodies of chat requests, side questions included, and `requests` every request.
    `respond(body)` is tried before the queue. `side(body)` answers labels, plans, and requests that carry a schema.
    With the queue empty, the answer is `default`, or a 400 that says so.
    `models` are names or model_entry()s. With None, "scripted:latest" is listed and every name is accepted.
    `routes` maps a path to a (status, body) pair or to a function of the request's body that returns one.
    `mode` says whose refusals are copied:
      "jinja"         Ollama 0.30 or later, where the model's own template makes the prompt. It refuses the most.
      "rendered"      Ollama, where it makes the prompt itself. That takes a schema together with an opened reply.
      "llama-server"  llama.cpp's server: /v1, /props and /apply-template, and nothing under /api.
    """

    def __init__(
        self,
        *replies,
        window=8192,
        capabilities=("completion",),
        models=None,
        version="0.33.0",
        default=None,
        port=0,
        mode="jinja",
    ):
        assert mode in ("jinja", "rendered", "llama-server")
        self.mode = mode
        self.refusals = []  # why requests were refused that the script did not say to refuse
        self.last_prompt = ""
        self.window, self.capabilities, self.version, self.default = window, capabilities, version, default
        self.any_model = models is None
        self.models = [
            model_entry(m) if isinstance(m, str) else m for m in (["scripted"] if models is None else models)
        ]
        self.replies = deque(replies)
        self.respond = None
        self.side = lambda body: "{}"
        self.chats, self.requests = [], []
        self.routes = {}
        self.loaded = {}  # model name -> the window that it is loaded with
        self.registry = {}  # what can be pulled: model name -> bytes, or the text of an error
        self.blobs = {}
        self.overflows = 0
        self.hang_ups = 0  # replies that the client did not read to their end
        self.closing = threading.Event()
        self._http = LoopbackServer(("127.0.0.1", port), Handler)
        self._http.script = self
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        if not self.closing.is_set():
            self.closing.set()
            self._http.shutdown()
            self._http.server_close()

    def add(self, *replies):
        self.replies.extend(replies)

    def prompt(self, number=-1):
        """The text of one chat request."""
        return "\n".join(message["content"] for message in self.chats[number]["messages"])

    def wait_for(self, condition, seconds=20):
        """Block until condition() holds, for example `lambda: server.chats`."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the scripted server waited in vain"
            time.sleep(0.01)

    def find(self, name):
        listed = (model for model in self.models if model["name"] in (name, name + ":latest"))
        return next(listed, model_entry(name) if self.any_model else None)

    def next_reply(self, body):
        reply = self.respond(body) if self.respond else None
        if reply is None and body.is_side:
            reply = self.side(body)
        if reply is None:
            reply = self.replies.popleft() if self.replies else self.default
        if reply is None:
            reply = Reply(status=400, error="the scripted server has no reply left")
        return Reply(reply) if isinstance(reply, str) else reply

    @property
    def runs_llama_server(self):
        return self.mode == "llama-server" or int(self.version.split(".")[1]) >= 30

    def refusal(self, body):
        if not self.runs_llama_server:
            return ""
        if self.mode == "rendered":
            fault = schema_fault(body.schema if isinstance(body.schema, dict) else {})
        else:
            fault = chat_endpoint_fault(body)
        if fault:
            self.refusals.append(fault)
        return fault

    def timings(self, messages):
        """The one slot reads only what follows the prefix that it holds."""
        prompt = render_prompt(messages)
        cached = len(os.path.commonprefix([prompt, self.last_prompt])) // 4
        self.last_prompt = prompt
        return {"cache_n": cached, "prompt_n": len(prompt) // 4 - cached}

    def overflow_error(self, tokens, window):
        self.overflows += 1
        if not self.runs_llama_server:
            return "the input length exceeds the context length"
        message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"
        return json.dumps({"error": {"code": 400, "message": message, "type": "exceed_context_size_error"}})
