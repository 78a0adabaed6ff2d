"""--import: a session from each JSON Lines chat log."""

import contextlib
import json
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.base.text import count_of, decode_text, one_line
from agentic.memory.exchanges import Spoken
from agentic.memory.manager import MemoryManager
from agentic.memory.markdown import storable
from agentic.model.backend import Message
from agentic.session.session import Session
from agentic.session.turn import Turn, timestamp

MAX_LOG_MB, MAX_LOG_MESSAGES = 200, 500_000
LOG_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant", "gpt": "assistant",
             "developer": "system", "function": "tool"}  # fmt: skip
LOG_FORMAT = 'Write one message a line: {"role": "user", "content": "...", "name": "...", "time": "2025-01-31T09:00"}.'


def import_chat_logs(paths: Iterable[str | Path], home: Home, project: str, config: Config, bus: EventBus) -> list[str]:
    """Every log is checked before any is imported, so a bad one leaves nothing half done."""
    logs = [(Path(path), read_chat_log(Path(path))) for path in paths]
    home.prepare()
    sessions = []
    for path, messages in logs:
        turns = pair_into_turns(messages)
        with contextlib.closing(Session.create(home, project, turns[0].time)) as session:
            session.add_turns(*turns)
            with contextlib.closing(MemoryManager(session, home, config, bus)) as memory, memory.library.locked():
                memory.library.verify([session.id])
        sessions.append(session.id)
        bus.emit("info", text=f"Imported {count_of(len(messages), 'message')} from {path.name} as {session.id}.")
    return sessions


def read_chat_log(path: Path) -> list[Spoken]:
    try:
        if path.stat().st_size > MAX_LOG_MB * 1_000_000:
            raise UsageError(f"{path} is larger than {MAX_LOG_MB} MB.", "Split it into several files.")
        with open(path, "rb") as file:
            text = decode_text(file.read(MAX_LOG_MB * 1_000_000))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its name.") from error
    decoder, at = json.JSONDecoder(strict=False), 0
    messages: list[Spoken] = []
    value_start = re.compile(r"[^\s,\x1a\ufeff]")
    while found := value_start.search(text, at):
        try:
            value, at = decoder.raw_decode(text, found.start())
            messages += map(read_log_message, value if isinstance(value, list) else [value])
        except json.JSONDecodeError as error:
            # In an array the fault may lie far below its start. A line that was cut short is noticed only at the next.
            line = text.count("\n", 0, error.pos if found[0] == "[" else found.start()) + 1
            raise UsageError(f"{path}, line {line}: this is not JSON ({error.msg}).", LOG_FORMAT) from error
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, found.start()) + 1
            raise UsageError(f"{path}, line {line}: {error}.", LOG_FORMAT) from error
    messages = [message for message in messages if message.text.strip()]
    if not 0 < len(messages) <= MAX_LOG_MESSAGES:
        raise UsageError(f"{path} must hold from 1 to {MAX_LOG_MESSAGES:,} messages.", LOG_FORMAT)
    return messages


def read_log_message(value: Any) -> Spoken:
    fields = {key.strip().lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
    role, content = str(fields.get("role") or "").strip(), fields.get("content")
    if not role or "content" not in fields or isinstance(content, dict):
        raise ValueError("a message needs a role, and text as its content")
    if isinstance(content, list):  # parts, of which only the text can be kept
        content = "\n".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in content).strip()
    known = LOG_ROLES.get(role.lower(), role.lower())
    name = str(fields.get("name") or "")
    if known not in ("user", "assistant", "system", "tool"):  # a log between people may name them as roles
        known, name = "user", name or role
    text = "" if content is None else storable(str(content))
    return Spoken(known, text, one_line(storable(name), 80), read_log_time(fields.get("time")))


def read_log_time(value: Any) -> str:
    if value is None or not str(value).strip():
        return ""
    text = re.sub(r"(?<=:\d\d)[.,]\d+", "", str(value).strip())
    text = re.sub(r"(?<=:\d\d) ?([+-]\d\d):?(\d\d)$", r"\1:\2", re.sub(r"(?i) ?(z|utc)$", "+00:00", text))
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", text):  # seconds or milliseconds since 1970
            seconds = float(text) / (1000 if float(text) > 1e11 else 1)
            return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.astimezone()).isoformat(timespec="seconds")
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"the time {one_line(str(value), 40)!r} is not in ISO form") from None


def pair_into_turns(messages: list[Spoken]) -> list[Turn]:
    """A message and the assistant's reply to it make one turn. Any other message makes a turn alone."""
    turns: list[Turn] = []
    time = next((message.time for message in messages if message.time), timestamp())
    for message in messages:
        side, time = "assistant" if message.role == "assistant" else "user", message.time or time
        if side == "user" or not turns or turns[-1].answer:
            turns.append(Turn("", time=time, route="imported", memory={"speakers": {}}))
        turn = turns[-1]
        setattr(turn, "query" if side == "user" else "answer", message.text)
        turn.messages.append(Message(side, message.text))
        turn.memory["speakers"][side] = {
            "role": message.role,
            "name": message.name,
            "time": "" if time == turn.time else time,
        }
    return turns
