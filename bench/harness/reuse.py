"""Replies kept from earlier runs. Two variants of the agent then differ only where their requests do."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any


class ReplyStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.drawn: Counter[str] = Counter()
        self.saved_seconds = 0.0

    def begin_chore(self) -> None:
        self.drawn, self.saved_seconds = Counter(), 0.0

    def place_of(self, body: dict[str, Any]) -> Path:
        """A request that is sent again within a chore draws its next sample."""
        key = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:24]
        self.drawn[key] += 1
        return self.folder / f"{key}-{self.drawn[key]}.json"

    def recall(self, place: Path) -> list[bytes]:
        """The lines that the server sent, if this request has been answered before."""
        if not place.exists():
            return []
        stored = json.loads(place.read_text("utf-8"))
        self.saved_seconds += stored["seconds"]
        chunks = [
            {"message": {"content": stored["reply"]}},
            {"message": {"content": ""}, "done": True, **stored["end"]},
        ]
        return [json.dumps(chunk).encode() + b"\n" for chunk in chunks]

    @staticmethod
    def keep(place: Path, reply: str, end: dict[str, Any], seconds: float) -> None:
        """Our agent hangs up at the end of its block of code. Any other reply without an end was cut off."""
        if end or reply.count("```") > 1:
            place.write_text(json.dumps({"reply": reply, "end": end, "seconds": seconds}), "utf-8")
