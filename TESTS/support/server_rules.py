"""What a real model server makes of a request: its prompt, its tokens, its refusals and its models."""

import json
import math
import re
import zlib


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
