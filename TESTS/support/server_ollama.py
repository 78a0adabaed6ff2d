"""The scripted server as Ollama, under /api."""

import hashlib
import json

from support.server_http import ScriptedHandler
from support.server_rules import (
    count_tokens,
    embedding_of,
    model_entry,
    render_prompt,
)


class OllamaRoutes(ScriptedHandler):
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
