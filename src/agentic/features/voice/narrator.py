"""Reads the agent's replies aloud, and keeps count of how far it got."""

import threading
import time
from typing import NamedTuple

from agentic.base.events import Event, EventBus
from agentic.features.voice.programs import Speaker
from agentic.features.voice.sentences import SentenceStream
from agentic.features.voice.speech import Speech

REPLY_ENDING_EVENTS = ("reply", "code", "route", "phase", "step", "answer", "error")
ECHO_SECONDS = 0.3  # for which the room and the sound card's buffer still hold the voice


class CutOff(NamedTuple):
    said: str
    unsaid: str  # from the sentence in which it stopped


class Narrator:
    """A listener. Once it is stopped, it is silent for the rest of that reply."""

    def __init__(self, speaker: Speaker | None, bus: EventBus) -> None:
        self._speaker, self._bus = speaker, bus
        self._speech: Speech | None = None
        self._stream: SentenceStream | None = None  # while a reply streams
        self._reply = ""  # the latest one, if no more work has followed it
        self._cut: Speech | None = None
        self._lock = threading.RLock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if event.kind == "text":
                self._read(event.data["text"])
            elif event.kind in REPLY_ENDING_EVENTS:
                self._end_reply()
                if event.kind == "answer" and not event.data.get("streamed"):
                    self._read_answer(event.data["text"])
                self._reply = self._reply if event.kind == "reply" else ""

    @property
    def speaking(self) -> bool:
        """Also between two sentences, while the model writes the second."""
        speech = self._speech
        return bool(speech and (speech.busy or (self._stream and speech.sentences and not speech.stopped)))

    @property
    def audible(self) -> bool:
        return self.speaking or bool(self._speech and time.monotonic() < self._speech.quiet_since + ECHO_SECONDS)

    def stop(self) -> bool:
        """From any thread. True if that cut something off."""
        with self._lock:
            if not (self._speech and self.speaking):
                return False
            self._speech.stop()
            self._cut = self._speech
            return True

    def take_cut_off(self) -> CutOff | None:
        """How far the latest reply was read, once, if it was stopped."""
        with self._lock:
            cut, self._cut = self._cut, None
        if cut is None or cut.spoken == len(cut.sentences):
            return None
        return CutOff(" ".join(cut.sentences[: cut.spoken]), " ".join(cut.sentences[cut.spoken :]))

    def wait(self) -> None:
        if self._speech:
            self._speech.wait()

    def _read(self, text: str) -> None:
        if self._stream is None:
            self._stream, self._reply = SentenceStream(), ""
            if not (self._speech and self._speech.busy):
                self._speech, self._cut = self._speaker and Speech(self._speaker, self._give_up), None
        self._reply += text
        if self._speech:
            self._speech.add(self._stream.feed(text))

    def _end_reply(self) -> None:
        if self._speech and self._stream:
            self._speech.add(self._stream.finish())
        self._stream = None

    def _read_answer(self, text: str) -> None:
        """An answer may be the reply that was just read, with remarks after it."""
        reply = self._reply.strip()
        if reply and text.strip().startswith(reply):
            self._stream, text = SentenceStream(), text.strip()[len(reply) :]
        self._read(text)
        self._end_reply()

    def _give_up(self, error: Exception) -> None:
        self._speaker = None
        self._bus.warn(f"Speaking is off. {error}")
