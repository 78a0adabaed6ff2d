"""The scripted server as an OpenAI-compatible one, under /v1, with llama-server's own paths."""

import json

from support.server_http import ScriptedHandler
from support.server_rules import (
    count_tokens,
    embedding_of,
    render_prompt,
)


class OpenAIRoutes(ScriptedHandler):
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
