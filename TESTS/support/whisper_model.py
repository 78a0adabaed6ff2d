"""Writes Hugging Face's Whisper weights in whisper.cpp's format, for the live tests."""

import json
import re
import struct

HYPERPARAMETERS = (
    "vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers",
    "max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins",
)  # fmt: skip
RENAMINGS = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"final_layer_norm": "mlp_ln",
    r"layer_norm": "ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
}
NEEDED_FILES = ("config.json", "preprocessor_config.json", "vocab.json", "model.safetensors")


def integers(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def vocabulary(tokens):
    """In vocab.json a byte that does not print is spelled as a character from U+0100 on."""
    printing = [byte for byte in range(256) if byte > 32 and chr(byte).isprintable()]
    hidden = [byte for byte in range(256) if byte not in printing]
    byte_of = {chr(byte): byte for byte in printing} | {chr(256 + place): byte for place, byte in enumerate(hidden)}
    spelled = [bytes(map(byte_of.get, token)) for token in sorted(tokens, key=tokens.get)]
    return integers(len(spelled)) + b"".join(integers(len(token)) + token for token in spelled)


def tensor(name, shape, data):
    """Matrices are halved to 16 bits. Biases, norms and positions stay at 32."""
    for pattern, replacement in RENAMINGS.items():
        name = re.sub(pattern, replacement, name)
    halved = len(shape) > 1 and name.endswith(".weight")
    if halved:
        values = memoryview(data).cast("f")
        blocks = (values[start : start + 65536] for start in range(0, len(values), 65536))
        data = b"".join(struct.pack(f"<{len(block)}e", *block) for block in blocks)
    elif re.search(r"conv\d\.bias", name):
        shape = [*shape, 1]
    return integers(len(shape), len(name), halved, *reversed(shape)) + name.encode() + data


def convert_whisper(folder, target):
    config, features, tokens = (json.loads((folder / name).read_bytes()) for name in NEEDED_FILES[:3])
    filters = features["mel_filters"]
    with open(folder / "model.safetensors", "rb") as weights, open(target, "wb") as file:
        file.write(b"lmgg" + integers(*map(config.get, HYPERPARAMETERS), 1, len(filters), len(filters[0])))
        file.writelines(struct.pack(f"<{len(row)}f", *row) for row in filters)
        file.write(vocabulary(tokens))
        header = json.loads(weights.read(int.from_bytes(weights.read(8), "little")))
        base = weights.tell()
        for name, entry in header.items():
            if name.startswith("model."):
                start, end = entry["data_offsets"]
                weights.seek(base + start)
                file.write(tensor(name, entry["shape"], weights.read(end - start)))
