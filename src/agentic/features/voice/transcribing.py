"""Sound to text, by whisper.cpp or by a server."""

import os
import re
import shutil
from pathlib import Path

from agentic.base.config import Config
from agentic.base.errors import AgenticError, UsageError
from agentic.base.home import Home
from agentic.base.text import format_size, one_line
from agentic.features.voice.child import SoundProgram
from agentic.features.voice.programs import Transcriber, find_transcriber, spoken_language
from agentic.features.voice.utterances import VOICE_SAMPLE_RATE
from agentic.session.journal import parse_stored_json

MAX_RECORDING_BYTES = 100_000_000
TRANSCRIPTION_WAIT_SECONDS = 600
SOUND_LABEL = r"\[[^][]*\]|\([^()]*\)|\*[^*]*\*"  # as in [BLANK_AUDIO] or (music)
CONVERTING_REMEDY = "Give a WAV, MP3, FLAC or Ogg Vorbis file, or install ffmpeg for other formats."


def transcribe_sound(sound: bytes, config: Config, home: Home) -> str:
    """For the recorder's own samples."""
    import tempfile
    import wave

    with tempfile.TemporaryDirectory(prefix="agentic-voice-") as folder:
        with wave.open(path := os.path.join(folder, "speech.wav"), "wb") as file:
            file.setparams((1, 2, VOICE_SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(sound)
        return words_in(Path(path), find_transcriber(config, home), spoken_language(config))


def transcribe_recording(path: Path, config: Config, home: Home) -> str:
    """For a file of the user's. Where there is ffmpeg, it is first made the WAV that every transcriber reads."""
    import tempfile

    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise UsageError(f"{path} is not a file that can be read.", "Give --listen a recording.")
    if path.stat().st_size > MAX_RECORDING_BYTES:
        raise UsageError(f"{path} is over {format_size(MAX_RECORDING_BYTES)}.", "Cut or compress it.")
    transcriber = find_transcriber(config, home)
    with tempfile.TemporaryDirectory(prefix="agentic-voice-") as folder:
        readable = path
        if shutil.which("ffmpeg"):
            readable = Path(folder, "speech.wav")
            options = ["-vn", "-ar", str(VOICE_SAMPLE_RATE), "-ac", "1", str(readable)]
            converter, _ = run_to_its_end(["ffmpeg", "-nostdin", "-loglevel", "error", "-i", str(path), *options])
            if converter.end():
                raise UsageError(converter.failure("").cause, "Give --listen a recording.")
        if text := words_in(readable, transcriber, spoken_language(config)):
            return text
    raise UsageError(f"No speech was heard in {path}.", "Nothing was sent.")


def words_in(path: Path, transcriber: Transcriber, language: str) -> str:
    """Empty where the transcriber only labelled a noise."""
    text = (text_from_server if transcriber.url else text_from_whisper)(path, transcriber, language)
    text = " ".join(re.sub(r"\[[A-Z_ ]+\]", "", text.replace("\0", "")).split())
    return text if re.search(r"\w", re.sub(SOUND_LABEL, "", text)) else ""


def run_to_its_end(command: list[str]) -> tuple[SoundProgram, str]:
    program = SoundProgram(command, piped=True)
    try:
        output = program.read()
        program.end()
    finally:
        program.kill()
    return program, output.decode("utf-8", "replace")


def text_from_whisper(path: Path, transcriber: Transcriber, language: str) -> str:
    options = ["-m", transcriber.model, "-f", str(path), "-l", language or "auto", "-nt", "-np"]
    whisper, text = run_to_its_end([*transcriber.command, *options])
    if whisper.end():
        raise whisper.failure("Check the file of voice_model, and /doctor.")
    if not text.strip() and (error := re.search(r"(?m)^error: (.*)", whisper.complaint())):  # its status is 0 even so
        remedy = "Correct it with /config voice_language." if "language" in error[1] else CONVERTING_REMEDY
        raise UsageError(f"{whisper.name}: {one_line(error[1], 200)}.", remedy)
    return text


def multipart_form(fields: dict[str, str], path: Path, boundary: str) -> bytes:
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="{{}}"'
    parts = [f"{head.format(name)}\r\n\r\n{value}\r\n" for name, value in fields.items() if value]
    suffix = re.sub(r"[^A-Za-z0-9]", "", path.suffix) or "wav"  # servers tell the format by it
    parts.append(f'{head.format("file")}; filename="speech.{suffix}"\r\nContent-Type: application/octet-stream\r\n\r\n')
    return "".join(parts).encode() + path.read_bytes() + f"\r\n--{boundary}--\r\n".encode()


def text_from_server(path: Path, transcriber: Transcriber, language: str) -> str:
    """The request that OpenAI's API, Ollama and whisper-server all take. It goes through no proxy."""
    import http.client
    import urllib.error
    import urllib.request

    url, boundary = transcriber.url, os.urandom(16).hex()
    if not language and url.rstrip("/").endswith("/inference"):
        language = "auto"  # whisper-server would assume English; others detect it, and take no such word
    form = multipart_form({"model": transcriber.model, "language": language, "response_format": "json"}, path, boundary)
    request = urllib.request.Request(url, form, {"Content-Type": f"multipart/form-data; boundary={boundary}"})
    if key := os.environ.get("AGENTIC_CHAT_VOICE_KEY", "").strip():
        if not (key.isascii() and key.isprintable()):
            raise UsageError("AGENTIC_CHAT_VOICE_KEY holds characters that a key cannot.", "Set it again.")
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=TRANSCRIPTION_WAIT_SECONDS
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            body = response.read(10_000_000).decode("utf-8", "replace")
    except (OSError, ValueError, http.client.HTTPException) as error:
        remedy = "Start it, or name another with /config voice_transcriber."
        raise AgenticError(f"No transcriber answers at {url}: {getattr(error, 'reason', error)}.", remedy) from error
    answer = parse_stored_json(body)
    if isinstance(answer, dict) and isinstance(answer.get("text"), str):
        return str(answer["text"])
    remedy = "Check voice_transcriber and voice_model in /config. A key goes in AGENTIC_CHAT_VOICE_KEY."
    raise AgenticError(f"{url} gave no transcription ({response.status}): {one_line(body, 200)}", remedy)
