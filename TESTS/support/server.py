"""A scripted model server on loopback. It speaks Ollama's API and, under /v1, OpenAI's.

with ScriptedServer("Hello.", Reply(status=503, error="busy"), window=4096) as server:
    ...  # point the program at server.url, then look at server.chats
"""

import contextlib
import hashlib
import json
import math
import os
import re
import select
import socketserver
import threading
import time
import zlib
from collections import deque, namedtuple
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler

Request = namedtuple("Request", "method path body headers")
FOREVER = math.inf
CHAT_PATHS = ("/api/chat", "/v1/chat/completions")
LLAMA_SERVER_PATHS = ("/props", "/apply-template")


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


class ChatRequest(dict):
    """A request's body, with the role that is asking. A label's `choices` come with its role."""

    def __init__(self, body, role):
        super().__init__(body)
        self.role, _, choices = role.partition(" ")
        self.schema = body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema") or {}
        self.choices = choices.split("|") if choices else self.schema.get("enum", [])
        is_constrained = self.choices or body.get("format") or body.get("response_format")
        self.is_side = bool(is_constrained) or self.role == "planner"


def schema_fault(schema):
    """Why llama.cpp can make no grammar of a schema, or nothing."""
    if not isinstance(schema, dict):
        return f"Unrecognized schema: {json.dumps(schema)}"
    if schema.get("$ref") == "#":
        return "Unsupported ref: #"
    if max(schema.get("minItems", 0), schema.get("minLength", 0)) > 2000:
        return "number of repetitions exceeds sane defaults"
    if "pattern" in schema and (not re.fullmatch(r"\^.*\$", schema["pattern"]) or "\\d" in schema["pattern"]):
        return "Pattern must start with '^' and end with '$'"
    inner = [one for key in ("properties", "$defs", "definitions") for one in schema.get(key, {}).values()]
    inner += [one for key in ("anyOf", "oneOf", "allOf", "prefixItems") for one in schema.get(key, [])]
    if "items" in schema:
        inner += schema["items"] if isinstance(schema["items"], list) else [schema["items"]]
    return next(filter(None, map(schema_fault, inner)), "")


def chat_endpoint_fault(body):
    """Why llama-server's /v1/chat/completions refuses a request, or nothing."""
    roles = [message["role"] for message in body.get("messages", [])]
    if roles[-2:] == ["assistant", "assistant"]:
        return "Cannot have 2 or more assistant messages at the end of the list."
    if fault := schema_fault(body.schema if isinstance(body.schema, dict) else {}):
        return f"JSON schema conversion failed: {fault}"
    if body.schema and roles[-1:] == ["assistant"]:
        return "Failed to initialize samplers: std::exception"
    return ""


def render_prompt(messages, continues=True):
    """The messages as a ChatML template joins them."""
    prompt = "".join(f"<|im_start|>{message['role']}\n{message['content']}<|im_end|>\n" for message in messages)
    if continues and messages and messages[-1]["role"] == "assistant":
        return prompt.removesuffix("<|im_end|>\n")
    return prompt + "<|im_start|>assistant\n"


def count_tokens(messages):
    """Four characters a token, and a few for each message's frame."""
    return sum(math.ceil(len(str(message.get("content", ""))) / 4) + 4 for message in messages) + 3


def embedding_of(text):
    """A unit vector in which texts that share words are near."""
    vector = [0.001] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 64] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


def model_entry(name, size=1_000_000_000, billions=1.7, family="llama", **extra):
    """An installed model. `capabilities` and `window` in `extra` override the server's; `shown` joins /api/show.

    With `closes=True` its template ends a last assistant message, and does not let the model go on with it.
    """
    details = {"family": family, "parameter_size": f"{billions}B", "quantization_level": "Q8_0"}
    name = name if ":" in name else name + ":latest"
    return {"name": name, "model": name, "size": size, "digest": "0" * 64, "details": details, **extra}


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


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Unlike http.server's class, this does not look up the host's name, which can take seconds."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        self.script = script = self.server.script
        self.close_connection = True
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_blob = self.path.startswith("/api/blobs/")
        body = data if is_blob else json.loads(data or "{}")
        script.requests.append(Request(self.command, self.path, body, dict(self.headers)))
        if self.path in CHAT_PATHS:
            body = ChatRequest(body, self.headers.get("X-Agentic-Role", ""))
        action = self.blob if is_blob else getattr(self, re.sub("[/-]", "_", self.path), None)
        if self.path.startswith("/api/") if script.mode == "llama-server" else self.path in LLAMA_SERVER_PATHS:
            action = None
        try:
            if route := script.routes.get(self.path):
                self.send(*(route(body) if callable(route) else route))
            elif action:
                action(body)
            else:
                self.send(404, b"404 page not found")
        except ConnectionError:
            script.hang_ups += 1

    do_GET = do_POST = do_HEAD = serve

    def send(self, status, body, retry_after=""):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    @contextlib.contextmanager
    def stream(self, frame="{}\n"):
        def write(item):
            data = frame.format(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))
            data = data.encode("utf-8", "replace")
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson" if frame == "{}\n" else "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        yield write
        self.wfile.write(b"0\r\n\r\n")

    def pause(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.script.closing.is_set() or select.select([self.connection], [], [], min(left, 0.05))[0]:
                raise ConnectionAbortedError

    def pieces(self, reply):
        """The reply as (field, text) pairs, at its own pace."""
        for field, text in (("thinking", reply.thinking), ("content", reply.text)):
            while text:
                for start in range(0, len(text), reply.piece):
                    yield field, text[start : start + reply.piece]
                    self.pause(reply.delay or 0.0005 * reply.endless)
                if not reply.endless or (field == "thinking" and reply.text):
                    break
        self.pause(reply.stall)

    def draw(self, body, token_limit):
        """The next reply, cut at the token limit as a real server would cut it."""
        reply = self.script.next_reply(body)
        self.pause(reply.silence)
        room = max(4 * token_limit - len(reply.thinking), 0)
        return replace(reply, text=reply.text[:room], finish="length") if len(reply.text) > room else reply

    def model(self, body):
        model = self.script.find(body.get("model", ""))
        if model is None:
            self.send(404, {"error": f"model '{body.get('model')}' not found"})
            return None
        return {"capabilities": self.script.capabilities, "window": self.script.window, **model}

    def _api_version(self, _):
        self.send(200, {"version": self.script.version})

    def _api_tags(self, _):
        hidden = ("capabilities", "window", "model_info", "shown", "closes")
        self.send(200, {"models": [{k: v for k, v in m.items() if k not in hidden} for m in self.script.models]})

    def _api_ps(self, _):
        loaded = [{**model_entry(name), "context_length": size} for name, size in self.script.loaded.items()]
        self.send(200, {"models": [{**model, "size_vram": 0} for model in loaded]})

    def _api_show(self, body):
        if model := self.model(body):
            family = model["details"]["family"]
            facts = {"general.architecture": family, f"{family}.context_length": model["window"]}
            shown = {"details": model["details"], "capabilities": list(model["capabilities"]), **model.get("shown", {})}
            self.send(200, {**shown, "model_info": {**facts, **model.get("model_info", {})}})

    def _api_chat(self, body):
        script = self.script
        only_renders = body.get("_debug_render_only")
        if not only_renders:
            script.chats.append(body)
        if not (model := self.model(body)):
            return None
        for key, capability in (("think", "thinking"), ("tools", "tools"), ("model", "completion")):
            if body.get(key) and capability not in model["capabilities"]:
                refused = capability.replace("completion", "chat")
                return self.send(400, {"error": f'"{body["model"]}" does not support {refused}'})
        options = body.get("options", {})
        window = script.loaded[model["name"]] = min(options.get("num_ctx", 4096), model["window"])
        if only_renders:
            rendered = {"rendered_template": render_prompt(body["messages"], not model.get("closes"))}
            return self.send(200, {"model": body["model"], "_debug_info": rendered})
        if fault := script.refusal(body):
            return self.send(400, {"error": json.dumps({"error": {"code": 400, "message": fault}})})
        tokens = count_tokens(body.get("messages", []))
        if tokens > window and body.get("truncate") is False:
            return self.send(400, {"error": script.overflow_error(tokens, window)})
        limit = options.get("num_predict", -1)
        limit = limit if limit > 0 else 10 * window
        reply = self.draw(body, min(limit, window - tokens) if body.get("shift") is False else limit)
        if reply.status != 200:
            return self.send(reply.status, {"error": reply.error or "scripted failure"}, reply.retry_after)
        return self.stream_chat(body["model"], reply, min(tokens, window))

    def stream_chat(self, name, reply, prompt_tokens):
        def line(**message):
            return {"model": name, "message": {"role": "assistant", "content": "", **message}, "done": False}

        with self.stream() as write:
            for field, text in self.pieces(reply):
                write(line(**{field: text}))
            for index, call in enumerate(reply.calls):
                write(line(tool_calls=[{"id": f"call_{index:08}", "function": {"index": index, **call}}]))
            if reply.error:
                write({"error": reply.error})
            elif reply.done:
                counts = {"prompt_eval_count": prompt_tokens, "eval_count": len(reply.thinking + reply.text) // 4 + 1}
                write({**line(), "done": True, "done_reason": reply.finish, **counts})

    def _api_embed(self, body):
        if self.model(body):
            texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
            self.send(200, {"embeddings": [embedding_of(text) for text in texts]})

    def _api_pull(self, body):
        size = self.script.registry.get(body["model"], "pull model manifest: file does not exist")
        with self.stream() as write:
            write({"status": "pulling manifest"})
            if isinstance(size, str):
                return write({"error": size})
            layer = {"status": "pulling 0123456789ab", "digest": "sha256:0123456789ab", "total": size}
            for progress in ({}, {"completed": size // 2}, {"completed": size}):
                write({**layer, **progress})
            self.script.models.append(model_entry(body["model"], size))
            write({"status": "verifying sha256 digest"})
            return write({"status": "success"})

    def blob(self, data):
        digest = self.path.rpartition("/")[2]
        if self.command == "HEAD":
            return self.send(200 if digest in self.script.blobs else 404, b"")
        if digest != "sha256:" + hashlib.sha256(data).hexdigest():
            return self.send(400, {"error": "digest mismatch"})
        self.script.blobs[digest] = data
        return self.send(201, b"")

    def _api_create(self, body):
        if body.get("quantize") == "q8_0" and tuple(map(int, self.script.version.split("."))) >= (0, 34, 1):
            return self.send(400, {"error": "unsupported quantize type"})
        with self.stream() as write:
            if not set(body["files"].values()) <= set(self.script.blobs):
                return write({"error": "no such file or directory"})
            write({"status": "converting model"})
            if config := body["files"].get("config.json"):
                if b"Qwen3ForCausalLM" in self.script.blobs[config]:
                    return write({"error": 'unsupported architecture "Qwen3ForCausalLM"'})
                if body["files"].get("model.safetensors") == config:
                    return write({"error": "unknown tokenizer format"})
            self.script.models.append(model_entry(body["model"]))
            return write({"status": "success"})

    def _v1_models(self, _):
        entries = [{"id": model["name"], "object": "model"} for model in self.script.models]
        if self.script.mode == "llama-server":
            parameters = round(float(self.script.models[0]["details"]["parameter_size"][:-1]) * 1e9)
            entries = [{**entries[0], "owned_by": "llamacpp", "meta": {"n_params": parameters}}]
        self.send(200, {"object": "list", "data": entries})

    def _props(self, _):
        settings = {"default_generation_settings": {"n_ctx": self.script.window}, "total_slots": 1}
        self.send(200, {**settings, "modalities": {"vision": False}, "chat_template": "{{ messages }}"})

    def _apply_template(self, body):
        self.send(200, {"prompt": render_prompt(body["messages"], not self.script.models[0].get("closes"))})

    def _v1_embeddings(self, body):
        vectors = [[2 * value for value in embedding_of(text)] for text in body["input"]]  # not all servers normalise
        self.send(200, {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})

    def _v1_chat_completions(self, body):
        """Ollama's own /v1 trims a long prompt in silence, and turns an error into an empty chunk."""
        script, is_llama_server = self.script, self.script.mode == "llama-server"
        script.chats.append(body)
        if not is_llama_server and script.find(body["model"]) is None:
            return self.send(404, {"error": {"message": f"model '{body['model']}' not found"}})
        if fault := script.refusal(body):
            return self.send(400, {"error": {"code": 400, "message": fault, "type": "invalid_request_error"}})
        tokens = count_tokens(body["messages"])
        if is_llama_server and tokens > script.window:
            return self.send(400, script.overflow_error(tokens, script.window).encode())
        timings = {"timings": script.timings(body["messages"])} if is_llama_server else {}
        reply = self.draw(body, body.get("max_tokens", 10**6))
        if reply.status != 200:
            return self.send(reply.status, {"error": {"message": reply.error, "type": "api_error"}}, reply.retry_after)
        return self.stream_completion(body, reply, min(tokens, script.window), timings)

    def stream_completion(self, body, reply, prompt_tokens, timings):
        def chunk(finish=None, **delta):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            return {"choices": choices, **(timings if body.get("timings_per_token") else {})}

        with self.stream("data: {}\n\n") as write:
            for field, text in self.pieces(reply):
                write(chunk(**{field.replace("thinking", "reasoning"): text}))
            for index, call in enumerate(reply.calls):
                arguments = json.dumps(call["arguments"])
                for part in ({"name": call["name"], "arguments": arguments[:5]}, {"arguments": arguments[5:]}):
                    write(chunk(tool_calls=[{"index": index, "function": part}]))
            if reply.error and self.script.mode == "llama-server":
                return write({"error": {"code": 500, "message": reply.error, "type": "server_error"}})
            if reply.error or not reply.done:
                return write(chunk(content=""))
            write(chunk("tool_calls" if reply.calls else reply.finish))
            usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(reply.text) // 4 + 1}
            write({"choices": [], "usage": usage, **timings})
            return write("[DONE]")
