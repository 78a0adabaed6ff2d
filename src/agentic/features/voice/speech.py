"""Says sentences in order, on a thread, until it is stopped."""

import os
import threading
import time
from collections.abc import Callable

from agentic.base.errors import AgenticError, Cancelled
from agentic.features.voice.child import SoundProgram
from agentic.features.voice.programs import Speaker


class Speech:
    """One stretch of talk. `spoken` counts the sentences that were said to their end."""

    def __init__(self, speaker: Speaker, on_failure: Callable[[Exception], None]) -> None:
        self.sentences: list[str] = []
        self.spoken = 0
        self.stopped = False
        self.quiet_since = 0.0
        self._speaker, self._on_failure = speaker, on_failure
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._running: list[SoundProgram] = []
        self._renderings: dict[int, SoundProgram] = {}

    @property
    def busy(self) -> bool:
        return not self.stopped and self.spoken < len(self.sentences)

    def add(self, sentences: list[str]) -> None:
        with self._lock:
            self.sentences += sentences
            if self.busy and self._thread is None:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """From any thread. What is added afterwards is not said."""
        with self._lock:
            self.stopped, self.quiet_since = True, time.monotonic()
            for program in self._running:
                program.kill()

    def wait(self) -> None:
        if thread := self._thread:
            thread.join()

    def _work(self) -> None:
        import tempfile

        try:
            with tempfile.TemporaryDirectory(prefix="agentic-voice-") as folder:
                self._say_all(folder)
        except (AgenticError, OSError) as error:
            self.stop()
            self._on_failure(error)

    def _say_all(self, folder: str) -> None:
        try:
            while self._has_more():
                self._say(self.spoken, folder)
                self.quiet_since = time.monotonic()
                self.spoken += 1
        except Cancelled:
            for program in self._running:
                program.end()

    def _has_more(self) -> bool:
        with self._lock:
            if self.stopped:
                raise Cancelled
            if not self.busy:
                self._thread = None  # the next sentence starts another
            return self.busy

    def _say(self, number: int, folder: str) -> None:
        command, player = self._speaker
        if not player:
            self._finish(self._start(command, self.sentences[number]))
            return
        self._render(number, folder)
        self._finish(self._renderings.pop(number))
        if number + 1 < len(self.sentences):
            self._render(number + 1, folder)  # while this one plays
        self._finish(self._start([*player, self._sound_file(number, folder)]))

    def _render(self, number: int, folder: str) -> None:
        if number not in self._renderings:
            command = [*self._speaker.command, self._sound_file(number, folder)]
            self._renderings[number] = self._start(command, self.sentences[number])

    @staticmethod
    def _sound_file(number: int, folder: str) -> str:
        return os.path.join(folder, f"{number % 2}.wav")

    def _start(self, command: list[str], text: str = "") -> SoundProgram:
        with self._lock:
            if self.stopped:
                raise Cancelled
            self._running.append(SoundProgram(command, text + "\n"))
            return self._running[-1]

    def _finish(self, program: SoundProgram) -> None:
        status = program.end()
        with self._lock:
            self._running.remove(program)
        if self.stopped:
            raise Cancelled
        if status:
            raise program.failure("Check the sound device, or choose another with /config voice_speaker.")
