"""Settings: one table, checked on the way in. Flags beat the environment, which beats config.json."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from _new_ollama import split_login
from agentic.base.encoding import ENCODING_SETTING, is_text_codec
from agentic.base.errors import UsageError
from agentic.base.files import FileLock, read_text, write_atomic

THINK_LEVELS = ("quick", "standard", "deep", "exhaustive", "adaptive")
SETTING_VARIABLES = {"host": "OLLAMA_HOST", "model": "AGENTIC_CHAT_MODEL"}
SettingValue = TypeVar("SettingValue")


def setting(
    default: SettingValue, meaning: str, low: float = 1, high: float = 1e9, choices: tuple[str, ...] = ()
) -> SettingValue:
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high, "choices": choices})


@dataclass
class Config:
    """The settings in force. Read them when they are needed, so that a change applies at once."""

    model: str = setting("", "the model; empty picks the best installed one")
    fallback_model: str = setting("", "takes over a task that the first model fails")
    embedding_model: str = setting("", "adds search by meaning to recall, for example all-minilm")
    host: str = setting("", "the server's address; empty is Ollama on this machine")
    api: str = setting("auto", "the server's protocol", choices=("auto", "ollama", "openai"))
    num_ctx: int = setting(0, "the window in tokens; 0 sizes it from the model and the machine", low=0)
    think: str = setting("adaptive", "how hard to try", choices=THINK_LEVELS)
    slots: int = setting(0, "replies that the server can write at once; 0 finds out where it can", low=0, high=64)
    max_iterations: int = setting(20, "model replies in one step before the task pauses")
    max_tool_calls: int = setting(1255, "runs of code in one session")
    max_reply_tokens: int = setting(4096, "tokens in one reply", low=16)
    python: str = setting("", "the interpreter that runs code; empty finds the workspace's or the active one")
    python_exec_timeout: float = setting(120.0, "seconds that one run of code may take", low=0.1)
    max_output_chars: int = setting(15_000, "characters of a run's output that the model sees", low=200)
    max_input_mb: int = setting(4096, "megabytes of piped or attached input")
    encoding: str = setting("", "that of text that is not Unicode; empty is Windows-1252, and asks if it matters")
    max_model_calls: int = setting(500, "questions that ask_model, or reading a long text, puts to the model in a turn")
    test_command: str = setting("", "the command that runs a project's tests after an edit; empty finds one")
    search_url: str = setting("", "a SearXNG server for web_search; empty uses Ollama's, with OLLAMA_API_KEY")
    worker_memory_mb: int = setting(0, "megabytes of memory for code; 0 is half of the machine's", low=0)
    worker_file_mb: int = setting(4096, "megabytes in one file that code writes")
    checkpoint_file_mb: int = setting(50, "megabytes of the largest file that /undo covers")
    checkpoint_disk_mb: int = setting(2048, "megabytes that all checkpoints may take")
    auto_save_interval: int = setting(1, "turns between saves of session_state.json; the journal is always current")
    memory_budget: int = setting(16_000, "characters of memory in a prompt", low=0)
    compaction_token_threshold: int = setting(8000, "tokens of recent talk before it is summarised", low=200)
    memory_archive_threshold: float = setting(0.3, "importance under which a fact is archived", low=0, high=1)
    notify_command: str = setting("", "a command that gets the text of each notice on its input")
    notify_after: float = setting(30.0, "seconds after which a task rings when it ends or needs you", low=0)
    voice_transcriber: str = setting("", "whisper.cpp's program, or a transcription URL; empty finds whisper-cli")
    voice_model: str = setting("", "a ggml Whisper file, or the model at that URL; empty looks in Home's voice/")
    voice_language: str = setting("", "the spoken language, such as en or de; empty detects it")
    voice_speaker: str = setting("", "a piper .onnx voice, a command that speaks its input, or off; empty finds one")
    voice_recorder: str = setting("", "a command that prints 16 kHz 16-bit mono sound, or off; empty finds one")
    voice_pause: float = setting(0.8, "seconds of silence that end what you say", low=0.2, high=10)
    voice_interrupt: str = setting("speech", "what stops the voice: speech or a key", choices=("speech", "key"))
    mcp_servers: dict[str, Any] = field(default_factory=dict)  # "mcpServers" in config.json

    def set(self, key: str, value: object, origin: str = "") -> None:
        setattr(self, key, parse_setting(key, value, origin))
        if key == "encoding":
            ENCODING_SETTING["encoding"] = self.encoding


SETTINGS = {entry.name: entry for entry in fields(Config) if entry.metadata}


def parse_setting(key: str, value: object, origin: str = "") -> str | float:
    """Check a value, typed or from JSON, against the table."""
    where = f" in {origin}" if origin else ""
    if key not in SETTINGS:
        import difflib

        near = difflib.get_close_matches(key, SETTINGS, 1)
        remedy = f"Did you mean {near[0]}?" if near else "/config lists the settings."
        raise UsageError(f"There is no setting {key!r}{where}.", remedy)
    kind, rules = type(SETTINGS[key].default), SETTINGS[key].metadata
    if kind is str:
        word = value.strip() if isinstance(value, str) else None
        if key == "encoding" and word and not is_text_codec(word):
            raise UsageError(f"{key}{where} cannot be {value!r}.", "Use a name such as cp1250, cp1251 or shift-jis.")
        if word is not None and (not rules["choices"] or word.lower() in rules["choices"]):
            return word.lower() if rules["choices"] else word
        wanted = f"one of {', '.join(rules['choices'])}" if rules["choices"] else "text in quotes"
    else:
        number = parse_number(value)
        if number is not None and rules["low"] <= number <= rules["high"] and (kind is float or number.is_integer()):
            return number if kind is float else int(number)
        wanted = f"a {'whole ' * (kind is int)}number from {rules['low']:g} to {rules['high']:,.0f}"
    raise UsageError(f"{key}{where} cannot be {value!r}.", f"Use {wanted}.")


def parse_number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(read_text(path).strip() or "{}")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it readable, or remove it.") from error
    except (ValueError, RecursionError) as error:
        remedy = "Correct it, or remove it. JSON allows no comments, and no comma after a last item."
        raise UsageError(f"{path} is not valid JSON: {error}.", remedy) from error
    if not isinstance(stored, dict) or not isinstance(stored.get("mcpServers", {}), dict):
        raise UsageError(f"{path} and its mcpServers must be JSON objects.", 'Write it as {"model": "NAME"}.')
    return stored


def load_config(path: Path, flags: Mapping[str, object]) -> Config:
    stored = read_config_file(path)
    config = Config(mcp_servers=stored.pop("mcpServers", {}))
    config.set("encoding", "")  # an earlier chat of this process may have set it
    for key, value in stored.items():
        if value is not None:
            config.set(key, value, str(path))
    for key, variable in SETTING_VARIABLES.items():
        if value := os.environ.get(variable, "").strip():
            # A login stays in the environment, so that it is never shown or stored.
            config.set(key, split_login(value)[0] if key == "host" else value, variable)
    for key, value in flags.items():
        if value is not None:
            config.set(key, value)
    return config


def save_setting(path: Path, key: str, value: object) -> None:
    """Persist one setting, leaving the rest of the file as its owner wrote it."""
    with FileLock(path.with_suffix(".lock")):
        stored = {**read_config_file(path), key: value}
        write_atomic(path, json.dumps(stored, indent=2, ensure_ascii=False) + "\n", sync=True)
