"""Reads the recorder's stream on a thread, and keeps what is said while someone attends to it."""

import threading
from collections import deque
from collections.abc import Callable

from agentic.base.errors import AgenticError
from agentic.features.voice.child import SoundProgram
from agentic.features.voice.utterances import FRAME_SAMPLES, Utterance, UtteranceDetector

# A loudspeaker's sound ends as soon as it has stopped the voice. Taken as a message, it would start a loop.
MAX_ECHO_SECONDS = 0.6


class Microphone:
    """An utterance may begin while `attended()`. Then `interrupt()` is called, and says if it cut the voice off."""

    def __init__(
        self, command: list[str], pause_seconds: float, attended: Callable[[], bool], interrupt: Callable[[], bool]
    ) -> None:
        self.utterances: deque[Utterance] = deque()
        self.heard_echo = False
        self.failure: AgenticError | None = None  # set once the recorder has ended
        self._attended, self._interrupt = attended, interrupt
        self._detector = UtteranceDetector(pause_seconds)
        self._interrupted = False
        self._lock = threading.Lock()
        self._recorder = SoundProgram(command, piped=True)
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def discard(self) -> None:
        with self._lock:
            self._detector.reset()
            self.utterances.clear()

    def close(self) -> None:
        self._recorder.kill()
        self._thread.join(2)

    def _listen(self) -> None:
        while len(frame := self._recorder.read(2 * FRAME_SAMPLES)) == 2 * FRAME_SAMPLES:
            with self._lock:
                self._take(frame)
        with self._lock:
            self._keep(self._detector.finish())
        self.failure = self._recorder.failure("Check the microphone, or /config voice_recorder; then /voice on.")

    def _take(self, frame: bytes) -> None:
        was_talking = self._detector.talking
        self._keep(self._detector.add(frame))
        if not was_talking and not self._attended():
            self._detector.reset()
        elif not was_talking and self._detector.talking:
            self._interrupted = self._interrupt()

    def _keep(self, utterance: Utterance | None) -> None:
        if utterance and self._interrupted and utterance.loud_seconds < MAX_ECHO_SECONDS:
            self.heard_echo = True
        elif utterance:
            self.utterances.append(utterance)
