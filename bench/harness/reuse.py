"""Replies kept from earlier runs. Two variants of the agent then differ only where their requests do."""

import hashlib
import json
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class ReplyStore:
    """The kept replies, as one try at a chore sees them."""

    folder: Path
    scratch: Path  # holds this try's workspace and Home
    may_ask: bool  # whether a request with no kept reply goes to the server
    too_short: set[Path]  # kept replies that an earlier try found to end too soon
    saved_seconds: float = 0
    gave_up: bool = False  # it lacked a reply, so this try does not count
    drawn: Counter[str] = field(default_factory=Counter)

    def circumstances(self) -> dict[str, str]:
        """What a prompt may hold that differs between runs and makes no other request of it. Longest first."""
        return {"scratch": str(self.scratch), "day": time.strftime("%A %Y-%m-%d"), "date": time.strftime("%Y-%m-%d")}

    def place_of(self, body: Json) -> Path:
        """A request that is sent again within a chore draws its next sample."""
        text = json.dumps(body, sort_keys=True, ensure_ascii=False)
        for name, value in self.circumstances().items():
            text = text.replace(value, f"<{name}>")
        key = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:24]
        self.drawn[key] += 1
        return self.folder / f"{key}-{self.drawn[key]}.chunks.json"

    def recall(self, place: Path) -> list[Json] | None:
        """The chunks that the server sent. The last is not `done` if the client left before the end."""
        if place in self.too_short or not place.exists():
            return None
        stored = json.loads(place.read_text("utf-8"))
        self.saved_seconds += stored["seconds"]
        chunks: list[Json] = stored["chunks"]
        for name, value in self.circumstances().items():
            for part in ("content", "thinking"):
                replace_across(chunks, part, stored["circumstances"][name], value)
        return chunks

    def keep(self, place: Path, chunks: list[Json], seconds: float) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = place.with_suffix(f".{os.getpid()}.part")  # a killed run must not leave half a file
        draft.write_text(json.dumps({"chunks": chunks, "seconds": seconds, "circumstances": self.circumstances()}))
        draft.replace(place)


def replace_across(chunks: list[Json], part: str, old: str, new: str) -> None:
    """Replace text that may span chunks. Each keeps its length, except the last."""
    messages = [chunk["message"] for chunk in chunks if chunk.get("message", {}).get(part)]
    text = "".join(message[part] for message in messages).replace(old, new)
    for message in messages:
        length = len(text) if message is messages[-1] else len(message[part])
        message[part], text = text[:length], text[length:]
