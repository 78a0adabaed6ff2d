"""Questions that are put to the model apart from the conversation: by code, and for a text longer than the window."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from agentic.base.config import Config
from agentic.base.errors import ModelError, UsageError
from agentic.base.files import open_private, read_text, storing
from agentic.base.text import count_of, head_and_tail, one_line
from agentic.model.backend import Message, Sampling
from agentic.model.labels import choice_schema
from agentic.model.transcript import Transcript
from agentic.reading.prompts import CHOOSE_ONE, NOTE_A_PIECE
from agentic.session.task import TaskPaused

MODEL_REPLIES_FILE = ".model_replies.jsonl"
ASKED_REPLY_TOKENS, PIECE_NOTE_TOKENS = 500, 120
MAX_CHOICES, CHOICE_TOKENS = 100, 60
LONGEST_PIECE_CHARS = 8000


class ModelQuestions:
    """Replies are kept with the session, so work that is paused or repeated asks nothing twice."""

    def __init__(self, transcript: Transcript, session_folder: Path, config: Config) -> None:
        self._transcript, self._config, self._file = transcript, config, session_folder / MODEL_REPLIES_FILE
        self._replies: dict[str, str] | None = None
        self.asked = 0

    @property
    def calls_left(self) -> int:
        return self._config.max_model_calls - self._transcript.usage.calls

    def ask_model(self, prompt: object, choices: Sequence[object] | None = None) -> object:
        """The model's reply to a prompt, or its pick among the choices."""
        if choices is not None and (isinstance(choices, str) or not 0 < len(choices) <= MAX_CHOICES):
            raise UsageError(f"choices must be a list of 1 to {MAX_CHOICES} values.")
        by_name = {str(choice): choice for choice in choices or ()}
        text = CHOOSE_ONE.format(prompt=prompt, choices=", ".join(by_name)) if by_name else str(prompt)
        transcript = self._transcript
        tokens = CHOICE_TOKENS if by_name else min(ASKED_REPLY_TOKENS, transcript.window // 4)
        if transcript.tokens([Message("user", text)]) + tokens > transcript.window:
            most = transcript.chars(transcript.window - tokens)
            raise UsageError(f"The prompt does not fit the window, of about {most:,} characters.", "Ask in pieces.")
        transcript.bus.emit("waiting", label=f"ask_model, question {self.asked + 1}")
        self.asked += 1
        reply = self.reply_to(text, tokens, list(by_name))
        return by_name[reply] if by_name else reply

    def is_known(self, prompt: str) -> bool:
        return self._key(prompt) in self._known()

    def reply_to(self, prompt: str, tokens: int, choices: Sequence[str] = ()) -> str:
        key, known = self._key(prompt), self._known()
        if key not in known:
            if self.calls_left <= 0:
                asked = count_of(self._config.max_model_calls, "question")
                raise UsageError(f"This turn has put its {asked} to the model.", "Raise max_model_calls with /config.")
            sampling = Sampling(tokens, temperature=0, schema=choice_schema(*choices) if choices else None)
            said = self._transcript.aside([Message("user", prompt)], sampling, cancel=threading.Event()).said.strip()
            known[key] = choice_in(said, choices) if choices else said
            with storing(self._file), open(self._file, "a", encoding="ascii", opener=open_private) as file:
                file.write(f"\n{json.dumps([key, known[key]])}")  # the newline ends a line that a crash cut short
        return known[key]

    def _key(self, prompt: str) -> str:
        import hashlib

        return hashlib.sha256(json.dumps([self._transcript.info.name, prompt]).encode()).hexdigest()[:24]

    def _known(self) -> dict[str, str]:
        if self._replies is None:
            self._replies = {}
            for line in read_text(self._file).split("\n"):
                with contextlib.suppress(ValueError, TypeError):
                    self._replies.update([json.loads(line)])
        return self._replies


def choice_in(said: str, choices: Sequence[str]) -> str:
    """A server may ignore the schema, and then the reply has to name just one."""
    with contextlib.suppress(ValueError):
        said = value if isinstance(value := json.loads(said), str) else said
    named = [choice for choice in choices if re.search(rf"(?i)(?<!\w){re.escape(choice)}(?!\w)", said)]
    if said not in choices and len(named) != 1:
        raise ModelError(f"The model replied {one_line(said, 80)!r}, which is none of the choices.")
    return said if said in choices else named[0]


def text_pieces(text: str, size: int) -> list[str]:
    """Each ends with a paragraph, a line or a word where it can."""
    pieces, start = [], 0
    while len(text) - start > size:
        ends = (text.rfind(mark, start + size // 2, start + size) for mark in ("\n\n", "\n", " "))
        end = next((end for end in ends if end > 0), start + size)
        pieces.append(text[start:end].strip())
        start = end
    return [piece for piece in [*pieces, text[start:].strip()] if piece]


def rough_duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )


class PieceReader:
    def __init__(self, questions: ModelQuestions, transcript: Transcript) -> None:
        self._questions, self._transcript, self._bus = questions, transcript, transcript.bus

    def notes_on(self, name: str, text: str, question: str, room: int) -> str:
        """Notes on each piece, then notes on those, until they fit the room."""
        while len(text) > room:
            notes = self._read(name, text, one_line(question, 300))
            text = notes if len(notes) < len(text) * 0.8 else head_and_tail(notes, room)
        return text

    def _piece_chars(self, text: str) -> int:
        """Half a window of this very text, as some scripts take a token for each character."""
        sample = Message("user", text[:20_000])
        per_token = len(sample.content) / self._transcript.tokens([sample])
        return min(int(per_token * self._transcript.window / 2), LONGEST_PIECE_CHARS)

    def _read(self, name: str, text: str, question: str) -> str:
        pieces = text_pieces(text, self._piece_chars(text))
        prompts = [
            NOTE_A_PIECE.format(piece=piece, number=number, total=len(pieces), name=name, question=question)
            for number, piece in enumerate(pieces, 1)
        ]
        unread = [prompt for prompt in prompts if not self._questions.is_known(prompt)]
        if len(unread) * 1.1 > self._questions.calls_left:
            raise TaskPaused(f"{name} takes {len(unread):,} pieces to read; raise max_model_calls with /config")
        if len(unread) > 1:
            read = f", of which {len(pieces) - len(unread)} were read before" if len(unread) < len(pieces) else ""
            self._bus.notice(f"Reading {name} in {len(pieces)} pieces{read}. Ctrl-C pauses, and /resume goes on.")
        began, total, done = time.monotonic(), sum(map(len, unread)), 0
        for prompt in unread:
            left = f", about {rough_duration((time.monotonic() - began) * (total - done) / done)} left" if done else ""
            self._bus.emit("progress", label=f"Reading {name}{left}", done=done, total=total)
            self._questions.reply_to(prompt, PIECE_NOTE_TOKENS)
            done += len(prompt)
        return "\n".join(self._questions.reply_to(prompt, PIECE_NOTE_TOKENS) for prompt in prompts)
