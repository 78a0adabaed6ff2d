"""espeak-ng makes the recordings, and whisper.cpp transcribes them with Whisper tiny."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import urllib.request
import wave
from pathlib import Path

import pytest

from support.program import Program
from support.server import ScriptedServer
from support.terminal import Terminal
from support.voice import until
from support.whisper_model import NEEDED_FILES, convert_whisper

pytestmark = pytest.mark.live
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentic-chat-live"
HEARD = r"What is the [Cc]apital \w+ France"  # this voice's "of" may pass for "on"
QUICKLY = "--audio-ctx 384 --beam-size 1 --threads 1"  # the recordings are short, and some builds use no SIMD


@pytest.fixture(scope="module")
def whisper():
    """The settings that name whisper.cpp and its model."""
    if not all(map(shutil.which, ("espeak-ng", "sox"))):
        pytest.skip("needs espeak-ng and sox")
    prefix, model = CACHE / "whisper.cpp", CACHE / "ggml-tiny.bin"
    CACHE.mkdir(parents=True, exist_ok=True)
    if not prefix.exists() and not shutil.which("whisper-cli") and shutil.which("micromamba"):
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", prefix, "--override-channels", "-c", "conda-forge", "whisper.cpp"]
        )
    if not (program := shutil.which("whisper-cli") or shutil.which("whisper-cli", path=prefix / "bin")):
        pytest.skip("needs whisper-cli, or micromamba to install it")
    if not model.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            try:
                for name in NEEDED_FILES:
                    url = f"https://huggingface.co/openai/whisper-tiny/resolve/main/{name}"
                    with urllib.request.urlopen(url, timeout=60) as source, open(Path(folder, name), "wb") as file:
                        shutil.copyfileobj(source, file)
            except OSError as error:
                pytest.skip(f"cannot download openai/whisper-tiny: {error}")
            convert_whisper(Path(folder), Path(folder, "ggml"))
            Path(folder, "ggml").replace(model)
    return {"voice_transcriber": f"{program} {QUICKLY}", "voice_model": str(model), "voice_language": "en"}


@pytest.fixture
def program(tmp_path):
    with ScriptedServer(default="It is Paris.") as server:
        yield Program(tmp_path, server)


@pytest.fixture
def question(whisper, tmp_path):
    path = tmp_path / "a question.wav"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, "What is the capital of France?"], check=True)
    return path


def test_a_recording_is_heard(program, whisper, question):
    program.configure(**whisper)
    done = program.run("--listen", question, timeout=600)
    assert done.stdout == "It is Paris.\n" and re.search(HEARD, program.server.prompt())


def test_a_spoken_question_gets_a_spoken_answer(program, whisper, question, tmp_path):
    answer = tmp_path / "answer.wav"
    recorder = f"sox {shlex.quote(str(question))} -t raw -r 16000 -e signed -b 16 -c 1 -L - pad 0.5 1"
    speaker = [shutil.which("espeak-ng"), "--stdin", "-w", str(answer)]
    program.configure(**whisper, voice_recorder=recorder, voice_speaker=shlex.join(speaker))
    with Terminal(program, env={"PATH": os.environ["PATH"]}) as terminal:
        terminal.enter("/voice")
        assert re.search("Heard: " + HEARD, terminal.expect("It is Paris.", 600))
        terminal.expect("Listening is off")  # the file has ended
        terminal.expect("\n")
        until(lambda: answer.exists() and answer.stat().st_size > 20_000)
    with wave.open(str(answer)) as file:
        assert max(memoryview(file.readframes(file.getframerate())).cast("h")) > 3000
