"""/voice: replies are read aloud, and what is said at the prompt is a message."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.features.voice.microphone import Microphone
from agentic.features.voice.narrator import Narrator
from agentic.features.voice.programs import find_recorder, find_speaker, find_transcriber
from agentic.features.voice.transcribing import transcribe_sound
from agentic.features.voice.utterances import Utterance
from agentic.terminal.keyboard import keys_waiting, unbuffered_keys
from agentic.terminal.type_ahead import KEY_WATCH_SECONDS, TypeAhead
from agentic.terminal.ui import UI

VoicePart = TypeVar("VoicePart")
CUT_OFF_NOTE = 'Your last reply was read aloud, and I stopped it at "{}". I did not hear it from there on.'
ECHO_HINT = "A short sound stopped the voice. If that was its own, use headphones or /config voice_interrupt key."


class VoiceMode:
    """Made only by /voice. What is heard is only ever a message: never a command, and never an answer to a question."""

    def __init__(self, agent: Agent, keys: TypeAhead, screen: UI | None) -> None:
        """`screen` is None where nobody sits at a terminal. Whichever half has its programs is turned on."""
        self.agent, self._keys, self._screen = agent, keys, screen
        self._at_prompt = False
        self._microphone: Microphone | None = None
        self.speaker = self._found(lambda: find_speaker(agent.config, agent.home))
        self.recorder = self._found(lambda: find_recorder(agent.config)) if screen else []
        if self.recorder != [] and not self._found(lambda: find_transcriber(agent.config, agent.home)):
            self.recorder = None
        if not (self.speaker or self.recorder):
            raise UsageError("Voice stays off: it can neither speak nor listen.", "/doctor shows what it found.")
        self._narrator = Narrator(self.speaker, agent.bus)
        agent.bus.listeners.append(self._narrator)
        keys.awaits_any_key, keys.on_key = lambda: self._narrator.speaking, self.hush

    def describe(self) -> str:
        lines = []
        if self.speaker:
            lines.append("Replies are read aloud." + (" A key stops the voice." if self._screen else ""))
        if self.recorder:
            lines.append("What you say is sent as a message. Questions need a typed answer.")
        if self.recorder and not self.agent.gate.asks:
            lines.append("Code runs without asking now, so anyone in earshot can start it. /approve ends that.")
        return "\n".join([f"Voice is on{'' if self.recorder else ', without listening'}.", *lines])

    def hush(self) -> None:
        """A key was pressed: it stops the voice, and takes the place of anything that was heard."""
        self._narrator.stop()
        if microphone := self._microphone:
            microphone.discard()

    def finish_speaking(self) -> None:
        self._narrator.wait()

    def close(self) -> None:
        self._keys.awaits_any_key, self._keys.on_key = lambda: False, lambda: None
        self.agent.bus.listeners.remove(self._narrator)
        self._narrator.stop()
        if self._microphone:
            self._microphone.close()
        self._narrator.wait()

    def hear(self) -> str | None:
        """Wait in place of the prompt. Returns what was said, which may be nothing; or None when the user types."""
        utterance = None
        if self._screen:
            self._keys.stop()
            with contextlib.suppress(EOFError):  # the prompt meets it again
                utterance = self._await_utterance(self._screen)
        self._note_cut_off()
        if utterance is None:
            return None
        self.agent.bus.emit("waiting", label="transcribing")
        text = transcribe_sound(utterance.sound, self.agent.config, self.agent.home)
        self.agent.bus.notice(f"Heard: {text}" if text else "Heard no words.")
        return text

    def _found(self, find: Callable[[], VoicePart]) -> VoicePart | None:
        try:
            return find()
        except UsageError as error:
            self.agent.bus.warn(str(error))
            return None

    def _await_utterance(self, screen: UI) -> Utterance | None:
        prompt = "(listening) > " if self.recorder else "(speaking) > "
        if not (self.recorder or self._narrator.speaking):
            return None
        with screen.yielding(), unbuffered_keys():
            try:
                screen.console.send(prompt)
                screen.idle_prompt, self._at_prompt = lambda: prompt, True
                self._open_microphone()
                return self._watch_keys_and_microphone()
            finally:
                screen.idle_prompt, self._at_prompt = None, False
                screen.console.send("\r" + " " * len(prompt) + "\r")

    def _open_microphone(self) -> None:
        if self.recorder and not self._microphone:
            recorder, self.recorder = self.recorder, None  # one that cannot start is not tried again
            self._microphone = Microphone(recorder, self.agent.config.voice_pause, self._attends, self._narrator.stop)
            self.recorder = recorder

    def _watch_keys_and_microphone(self) -> Utterance | None:
        while (self._microphone or self._narrator.speaking) and not (self._keys.messages or self._keys.unfinished):
            if utterance := self._next_utterance():
                return utterance
            self._note_cut_off()
            if keys_waiting(KEY_WATCH_SECONDS):
                if not self._narrator.speaking:
                    break  # the line editor gets the key
                self._keys.take_keys()
        self._at_prompt = False
        self.hush()
        return None

    def _next_utterance(self) -> Utterance | None:
        if not (microphone := self._microphone):
            return None
        failure = microphone.failure  # read first, as the last utterance comes just before it
        if microphone.utterances:
            return microphone.utterances.popleft()
        if microphone.heard_echo:
            microphone.heard_echo = False
            self.agent.bus.notice(ECHO_HINT)
        if failure:
            self._microphone = self.recorder = None
            self.agent.bus.warn(f"Listening is off. {failure}")
        return None

    def _attends(self) -> bool:
        if self.agent.config.voice_interrupt == "key":
            return self._at_prompt and not self._narrator.audible
        return self._at_prompt or self._narrator.speaking

    def _note_cut_off(self) -> None:
        if cut := self._narrator.take_cut_off():
            agent, place = self.agent, one_line(cut.unsaid, 80)
            agent.session.record("speech", sync=False, turn=agent.session.state.turns, **cut._asdict())
            agent.tell_model(CUT_OFF_NOTE.format(place))
            agent.bus.notice(f'The voice stopped at "{place}"')
