"""Finds where someone begins and stops talking, by loudness against the room's own noise."""

import math
import struct
from collections import deque
from typing import NamedTuple

VOICE_SAMPLE_RATE = 16_000
FRAME_SECONDS = 0.02
FRAME_SAMPLES = round(VOICE_SAMPLE_RATE * FRAME_SECONDS)
ONSET_FRAMES = 5  # loud ones in a row; a click is shorter
LEAD_IN_FRAMES = 20  # kept from before the onset, as a word may begin softly
NOISE_FRAMES = 150  # the quietest of these is the room
TIMES_THE_NOISE = 3
QUIETEST_VOICE = 250  # of 32,768
MAX_UTTERANCE_SECONDS = 120


class Utterance(NamedTuple):
    sound: bytes  # 16-bit mono
    loud_seconds: float


def loudness(frame: bytes) -> float:
    """The standard deviation, since a cheap microphone's zero is off centre."""
    samples = struct.unpack(f"<{FRAME_SAMPLES}h", frame)
    return math.sqrt(max(math.hypot(*samples) ** 2 / FRAME_SAMPLES - (sum(samples) / FRAME_SAMPLES) ** 2, 0))


class UtteranceDetector:
    def __init__(self, pause_seconds: float) -> None:
        self._pause_frames = round(pause_seconds / FRAME_SECONDS)
        self._levels: deque[float] = deque(maxlen=NOISE_FRAMES)
        self.reset()

    def reset(self) -> None:
        """Forget what was said so far, but not the room."""
        self.talking = False
        self._frames: list[bytes] = []
        self._loud = self._quiet = 0

    def add(self, frame: bytes) -> Utterance | None:
        """Returns the utterance that this frame ends."""
        self._levels.append(level := loudness(frame))
        self._frames.append(frame)
        if level > max(QUIETEST_VOICE, TIMES_THE_NOISE * min(self._levels)):
            self._loud, self._quiet = self._loud + 1, 0
        else:
            self._loud, self._quiet = self._loud if self.talking else 0, self._quiet + 1
        self.talking = self._loud >= ONSET_FRAMES
        if not self.talking:
            del self._frames[:-LEAD_IN_FRAMES]
        elif self._quiet >= self._pause_frames or len(self._frames) * FRAME_SECONDS >= MAX_UTTERANCE_SECONDS:
            return self.finish()
        return None

    def finish(self) -> Utterance | None:
        utterance = Utterance(b"".join(self._frames), self._loud * FRAME_SECONDS) if self.talking else None
        self.reset()
        return utterance
