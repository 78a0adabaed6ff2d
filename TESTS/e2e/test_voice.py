"""/voice and --listen, with stand-ins for the sound programs."""

import email
import json
import sys
import threading
import wave
from http.server import BaseHTTPRequestHandler

import pytest

from agentic.base.config import Config
from agentic.base.errors import AgenticError
from agentic.base.home import Home
from agentic.features.voice.transcribing import transcribe_recording
from support.program import closed_port_url, python_block
from support.server import FOREVER, LoopbackServer, Reply
from support.terminal import APPROVAL, Terminal
from support.voice import SoundPrograms, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
LISTENING = "(listening) > "
LONG_REPLY = "The first is short. The second goes slowly. The third never comes."


@pytest.fixture
def sound(program, server):
    server.default = "Hello there."
    program.write({"memo.wav": "RIFF sound"})
    programs = SoundPrograms(program)
    with programs.microphone:
        yield programs


@pytest.fixture
def terminal(program, sound):
    with Terminal(program, columns=200) as terminal:
        terminal.enter("/voice")
        terminal.expect(LISTENING)
        yield terminal


def records(program, kind):
    lines = (program.sessions()[0] / "journal.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def queries(program):
    return [turn["query"] for turn in records(program, "turn")]


def start_long_reply(terminal, server, sound, **options):
    server.add(Reply(LONG_REPLY, **options))
    terminal.send("hi\r")
    until(lambda: len(sound.said) == 2)


def leave(terminal):
    terminal.expect(LISTENING)
    terminal.send("\x04")
    assert terminal.wait() == 0


def test_speech_is_shown_sent_and_answered_aloud_and_is_never_a_command(program, terminal, sound):
    sound.talk("/yolo")
    terminal.expect("Heard: /yolo")
    until(lambda: sound.said == ["Hello there."] and not sound.is_speaking())
    terminal.expect(LISTENING)
    sound.talk("[BLANK_AUDIO] (wind)")
    terminal.expect("Heard no words.")
    leave(terminal)
    assert queries(program) == ["/yolo"] and "Yolo mode" not in terminal.text
    with wave.open(str(sound.folder / "transcribed.wav")) as file:
        assert file.getframerate() == 16_000 and 0.8 < file.getnframes() / 16_000 < 2.2


def test_the_voice_starts_before_the_reply_ends_and_a_key_stops_it_there(program, terminal, server, sound):
    start_long_reply(terminal, server, sound, stall=FOREVER)
    terminal.send(" ")
    until(lambda: not sound.is_speaking())
    terminal.send("\x03")
    terminal.expect("Stopped.")
    leave(terminal)
    assert sound.said[:2] == ["The first is short.", "The second goes slowly."] and "third" not in str(sound.said)


def test_a_key_at_the_prompt_stops_the_voice_and_the_model_is_told_where(program, terminal, server, sound):
    start_long_reply(terminal, server, sound)
    terminal.expect(LISTENING)
    terminal.send("h")
    terminal.expect('The voice stopped at "The second goes slowly.')
    until(lambda: not sound.is_speaking())
    terminal.expect("> h")
    terminal.send("ello\r")
    until(lambda: sound.said[2:] == ["Hello there."] and not sound.is_speaking())
    leave(terminal)
    assert queries(program) == ["hi", "hello"]
    assert any('stopped it at "The second goes' in text for _, text in records(program, "turn")[1]["messages"])
    assert [record["said"] for record in records(program, "speech")] == ["The first is short."]
    program.run("--resume", "-p", "/export talk.md")
    assert "stopped at:\n\n> The second goes slowly." in program.read("talk.md")


@pytest.mark.parametrize(("seconds", "sign"), [(1, "Heard: thanks"), (0.3, "use headphones")])
@pytest.mark.slow_cases
def test_talking_stops_the_voice_and_an_echo_is_no_message(program, terminal, server, sound, seconds, sign):
    start_long_reply(terminal, server, sound)
    terminal.expect(LISTENING)
    sound.talk("thanks", seconds)
    terminal.expect(sign)
    until(lambda: len(sound.said) == 2 + (seconds == 1) and not sound.is_speaking())
    leave(terminal)
    assert queries(program) == ["hi", "thanks"][: 1 + (seconds == 1)] and len(records(program, "speech")) == 1


def test_with_a_loudspeaker_the_microphone_can_be_deaf_while_it_speaks(program, terminal, server, sound):
    terminal.send("/config voice_interrupt key\r")
    terminal.expect(LISTENING)
    start_long_reply(terminal, server, sound)
    sound.talk("its own voice", 6)  # more than the pipes hold, so most has been read when this returns
    assert sound.is_speaking() and "Heard" not in terminal.text


def test_speech_approves_nothing_and_code_is_not_said(program, terminal, server, sound):
    server.add("I will do it slowly.\n" + python_block("open('made.txt', 'w').write('x')"))
    terminal.send("Create the file made.txt\r")
    terminal.expect(APPROVAL)
    until(lambda: sound.said)
    for _ in range(4):
        sound.talk("yes")
    until(lambda: not sound.is_speaking())
    assert not (program.workspace / "made.txt").exists()
    terminal.send("\x04")
    until(lambda: len(sound.said) > 1)
    assert "Paused" in sound.said[1] and "open" not in str(sound.said) and "Heard" not in terminal.text


def test_a_recorder_that_ends_is_reported_and_typing_goes_on(program, sound):
    sound.install("sox", "echo 'no default device' >&2; exit 1")
    with Terminal(program, columns=200) as terminal:
        terminal.enter("/voice")
        terminal.expect("Listening is off. sox ended with status 1: no default device.")
        terminal.expect("> ")
        terminal.send("/voice off\r")
        terminal.expect("Voice is off.")
        assert terminal.leave() == 0


def test_piper_writes_each_sentence_for_a_player(program, server, sound):
    sound.install("piper", 'cat > "$4"')
    sound.install("aplay", 'cat "$2" >> said')
    (program.home / "voice" / "reader.onnx").touch()
    server.add("One. Two.\nThree. Four.")
    assert program.type("/voice", "hi").status == 0 and sound.said == ["One.", "Two.", "Three.", "Four."]


def test_a_speaker_that_fails_is_reported_once(program, sound):
    sound.install("espeak-ng", "echo 'no sound card' >&2; exit 1")
    done = program.type("/voice", "hi", "hello")
    assert done.status == 0 and done.stdout.count("Speaking is off. espeak-ng ended with status 1: no sound card") == 1


def test_what_is_missing_is_named_with_its_remedy(program):
    done = program.type("/voice", "/doctor", env={"PATH": str(program.user)})
    assert "Voice stays off" in done.stderr
    assert all(f"Install {name}" in done.stdout for name in ("espeak-ng", "sox", "whisper.cpp"))


def test_a_recording_is_the_message(program, server, sound):
    sound.will_hear("hello @memo.wav")
    done = program.run("--listen", "memo.wav", "-p", "Answer this:")
    assert (done.status, done.stdout) == (0, "Hello there.\n") and "Heard: hello @memo.wav" in done.stderr
    assert queries(program) == ["Answer this:\nhello @memo.wav"] and "Attached" not in done.stderr and not sound.said
    assert "ggml-tiny.bin" in sound.read("options") and sound.read("transcribed.wav") == "RIFF sound"


@pytest.mark.parametrize(
    ("file", "whisper", "remedy"),
    [
        ("missing.wav", "echo hello", "Give --listen a recording"),
        ("../user/sound/microphone", "echo hello", "Give --listen a recording"),
        ("memo.wav", "echo '[BLANK_AUDIO]'", "No speech was heard"),
        ("memo.wav", "echo 'error: failed to read audio file' >&2", "install ffmpeg"),
        ("memo.wav", "exit 3", "voice_model"),
    ],
)
def test_a_recording_that_gives_no_words_is_an_error(program, sound, monkeypatch, file, whisper, remedy):
    sound.install("whisper-cli", whisper)
    monkeypatch.setenv("PATH", str(sound.folder))
    with pytest.raises(AgenticError, match=remedy):
        transcribe_recording(program.workspace / file, Config(), Home(program.home))


class Transcription(BaseHTTPRequestHandler):
    """Answers with the form that it was sent."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
        fields = [f"{p.get_param('name', header='Content-Disposition')}={p.get_payload()}" for p in form.get_payload()]
        found = self.path in ("/v1/audio/transcriptions", "/inference")
        self.send_response(200 if found else 404)
        self.end_headers()
        text = " ".join([*fields, str(self.headers["Authorization"])])
        self.wfile.write(json.dumps({"text": text} if found else {"error": "not here"}).encode())

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_server_transcribes_and_gets_only_its_own_key(program, sound):
    with LoopbackServer(("127.0.0.1", 0), Transcription) as transcriber:
        threading.Thread(target=transcriber.serve_forever, args=(0.02,), daemon=True).start()
        url, outputs = f"http://127.0.0.1:{transcriber.server_address[1]}", []
        for address in (url, url + "/wrong", closed_port_url()):
            program.configure(voice_transcriber=address, voice_model="tiny", voice_language="de")
            keys = {"AGENTIC_CHAT_VOICE_KEY": "own", "AGENTIC_CHAT_API_KEY": "other"}
            outputs.append(program.run("--listen", "memo.wav", env=keys).stderr)
        program.configure(voice_transcriber=url + "/inference", voice_language="")
        assert "language=auto" in program.run("--listen", "memo.wav").stderr
        transcriber.shutdown()
    assert "Heard: model=tiny language=de response_format=json file=RIFF sound Bearer own" in outputs[0]
    assert "(404)" in outputs[1] and "not here" in outputs[1] and "No transcriber answers" in outputs[2]
