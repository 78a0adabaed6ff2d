"""Finds the user's programs for recording, transcribing and speaking. Each finder raises UsageError if it cannot."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.external import split_command
from agentic.base.home import Home

# Small buffers, since they delay the moment at which speech stops the voice.
RECORDER_COMMANDS = (
    "sox -q --buffer 1280 -d -t raw -r 16000 -e signed -b 16 -c 1 -L -",
    "arecord -q -t raw -f S16_LE -r 16000 -c 1 --period-time 40000",
)
FFMPEG_RECORDER = "ffmpeg -nostdin -loglevel error {} -ar 16000 -ac 1 -f s16le -flush_packets 1 -"
FFMPEG_MICROPHONES = {"linux": "-f alsa -i default", "darwin": "-f avfoundation -i :default"}
PLAYER_COMMANDS = ("afplay", "paplay", "aplay -q", "play -q", "ffplay -nodisp -autoexit -loglevel error")
WHISPER_MODEL_URL = "https://huggingface.co/ggerganov/whisper.cpp/resolve/main/ggml-base.bin"


class Transcriber(NamedTuple):
    model: str
    command: list[str]  # whisper.cpp's; empty for a server
    url: str = ""


class Speaker(NamedTuple):
    command: list[str]  # it takes the text as its input
    player: list[str]  # if there is one, the command only writes a file


def first_installed(commands: Iterable[str]) -> list[str]:
    return next((words for words in map(str.split, commands) if shutil.which(words[0])), [])


def command_in_setting(config: Config, key: str) -> list[str]:
    remedy = f"Correct it with /config {key} COMMAND, or reset it with /config {key} default."
    try:
        words = split_command(getattr(config, key))
    except ValueError as error:
        raise UsageError(f"{key} is not a command: {error}.", remedy) from error
    if not shutil.which(words[0]):
        raise UsageError(f"{key} names {words[0]}, and there is no such program.", remedy)
    return words


def spoken_language(config: Config) -> str:
    """Empty when it is to be detected."""
    return "" if config.voice_language.lower() == "auto" else config.voice_language.lower()


def voice_file(home: Home, named: str, pattern: str) -> Path | None:
    """The file that a setting names, or else the first of its kind in Home's voice/."""
    folder = home.root / "voice"
    if not named:
        return next((path for path in sorted(folder.glob(pattern)) if "silero" not in path.name), None)  # not a Whisper
    if not os.path.isfile(path := folder / os.path.expanduser(named)):
        raise UsageError(f"There is no file {path}.", "Give its whole path in /config.")
    return path


def find_recorder(config: Config) -> list[str]:
    """Empty if it is set to off."""
    if config.voice_recorder:
        return [] if config.voice_recorder.lower() == "off" else command_in_setting(config, "voice_recorder")
    commands = list(RECORDER_COMMANDS)
    if sys.platform in FFMPEG_MICROPHONES:
        commands.append(FFMPEG_RECORDER.format(FFMPEG_MICROPHONES[sys.platform]))
    if found := first_installed(commands):
        return found
    raise UsageError("No recorder was found.", "Install sox (apt install sox, or brew install sox), arecord or ffmpeg.")


def find_transcriber(config: Config, home: Home) -> Transcriber:
    if config.voice_transcriber.lower().startswith(("http://", "https://")):
        return Transcriber(config.voice_model, [], transcription_url(config.voice_transcriber))
    if config.voice_transcriber:
        command = command_in_setting(config, "voice_transcriber")
    elif not (command := first_installed(["whisper-cli", "whisper-cpp"])):
        remedy = (
            "Install whisper.cpp (brew install whisper-cpp, or conda-forge's), or use /config voice_transcriber URL."
        )
        raise UsageError("No transcriber was found.", remedy)
    if model := voice_file(home, config.voice_model, "ggml-*.bin"):
        return Transcriber(str(model), command)
    raise UsageError("whisper.cpp has no model.", f"Save {WHISPER_MODEL_URL} in {home.root / 'voice'}")


def transcription_url(text: str) -> str:
    """An address with no path, or with only /v1, means OpenAI's endpoint."""
    from urllib.parse import urlsplit

    if "@" in text:
        raise UsageError("voice_transcriber cannot hold a password.", "Put the key in AGENTIC_CHAT_VOICE_KEY.")
    try:
        parts = urlsplit(text)
        valid = parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"voice_transcriber cannot be {text!r}.", "Write it as http://HOST:PORT/PATH.")
    return parts._replace(path="/v1/audio/transcriptions").geturl() if parts.path.strip("/") in ("", "v1") else text


def find_speaker(config: Config, home: Home) -> Speaker | None:
    """None if it is set to off."""
    chosen = config.voice_speaker
    if chosen.lower() == "off":
        return None
    if chosen.endswith(".onnx"):
        return piper_speaker(voice_file(home, chosen, ""))
    if chosen:
        return Speaker(command_in_setting(config, "voice_speaker"), [])
    if shutil.which("piper") and (voice := voice_file(home, "", "*.onnx")):
        return piper_speaker(voice)
    if sys.platform == "darwin" and shutil.which("say"):
        return Speaker(["say"], [])
    if command := first_installed(["espeak-ng --stdin", "espeak --stdin"]):
        return Speaker([*command, "-v", language] if (language := spoken_language(config)) else command, [])
    remedy = f"Install espeak-ng (apt install espeak-ng), or piper with an .onnx voice in {home.root / 'voice'}"
    raise UsageError("No program to speak with was found.", remedy)


def piper_speaker(voice: Path | None) -> Speaker:
    if not shutil.which("piper"):
        raise UsageError(f"{voice} is a voice for piper, which was not found.", "Install it: pipx install piper-tts")
    if not (player := first_installed(PLAYER_COMMANDS)):
        raise UsageError("No player was found for piper's sound.", "Install sox, aplay or ffplay.")
    return Speaker(["piper", "-m", str(voice), "-f"], player)


def diagnose_voice(config: Config, home: Home) -> list[tuple[str, str, str]]:
    """For each part: its name, what was found, and a remedy if it needs one. It runs nothing."""

    def transcriber() -> str:
        found = find_transcriber(config, home)
        return ", ".join(filter(None, (found.url or found.command[0], os.path.basename(found.model))))

    def speaker() -> str:
        found = find_speaker(config, home)
        return ", through ".join(found.command[:1] + found.player[:1]) if found else "off"

    parts: dict[str, Callable[[], str]] = {
        "recorder": lambda: (find_recorder(config) or ["off"])[0],
        "transcriber": transcriber,
        "speaker": speaker,
    }
    rows = []
    for name, describe in parts.items():
        try:
            rows.append((name, describe(), ""))
        except UsageError as error:
            rows.append((name, error.cause, error.remedy))
    return rows
