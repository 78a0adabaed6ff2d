"""--record and --replay: a run's exchanges with the model, as JSON Lines."""

import contextlib
import functools
import json
import os
import re
import threading
from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from agentic.base.errors import AgenticError, Cancelled, ContextOverflow, ModelError, ModelUnavailable, UsageError
from agentic.base.events import EventBus
from agentic.base.files import open_private, storing
from agentic.base.home import VERSION
from agentic.model.backend import Backend, Chunk, Message, ModelInfo, Sampling

RECORDING_HEADER = '{"agentic_chat_recording": 1}\n'
RECORDED_FAULTS = {kind.__name__: kind for kind in (ContextOverflow, ModelError, ModelUnavailable)}
# What differs on another day, in another folder or on another machine.
VOLATILE_TEXT = (
    (r"(?m)^Today is \w+ \d{4}-\d\d-\d\d.*", "<today>"),
    (r"(?m)^(?:- )?Working folder\b.*", "<folder and system>"),
    (r"(?<= said on )\d{4}-\d\d-\d\d", "<date>"),
    (r"(?<![\w:/<>.)\]])(?:/|[A-Z]:\\)(?:[\w.@+~-]+[/\\]+)+[\w.@+~-]+", "<path>"),
    (r"\b\d{8}_\d{6}_\w{6}\b", "<session>"),
    (r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::[\d.]+)?", "<time>"),
    (r"\bat 0x[0-9a-fA-F]+", "at <address>"),
)


class ReplayMiss(AgenticError):
    """The run asked for something that was not recorded. It is no ModelError, so nothing retries or absorbs it."""

    def __init__(self, path: Path, detail: str) -> None:
        super().__init__(f"The run left the recording {path}: {detail}.", "Record it again with --record.")


def stable_text(text: str) -> str:
    for pattern, mask in VOLATILE_TEXT:
        text = re.sub(pattern, mask, text)
    return text


def stable_prompt(messages: Sequence[Message]) -> list[str]:
    """A prompt as it is stored and matched: one string a message, with a checksum for each picture."""
    import zlib

    return [
        f"{role}: {stable_text(text)}" + "".join(f" <image {zlib.crc32(image.encode()):08x}>" for image in images)
        for role, text, images in messages
    ]


def shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    return len(os.path.commonprefix([list(one), list(other)]))


class RecordingFile:
    """A recording being written. A prompt is stored as what it keeps of the one before, and what it adds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._previous: list[str] = []
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"{path} is not a plain file.", "Name another for --record.")
        try:
            with open(path, "a+", encoding="ascii", errors="replace", opener=open_private) as file:
                file.seek(0)
                if file.readline(100) not in ("", RECORDING_HEADER):
                    raise UsageError(f"{path} exists and is not a recording.", "Name another file for --record.")
                file.truncate(0)
                file.write(RECORDING_HEADER)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror or error}.", "Name another file.") from error

    def write(self, entry: dict[str, Any], prompt: list[str] | None = None) -> None:
        with self._lock, storing(self.path), open(self.path, "a", encoding="ascii") as file:
            if prompt is not None:
                kept = shared_length(self._previous, prompt)
                entry, self._previous = {"keep": kept, "add": prompt[kept:], **entry}, prompt
            file.write(json.dumps(entry) + "\n")


@functools.cache
def start_recording(path: Path, bus: EventBus) -> RecordingFile:
    """One file for a run, which its bus stands for, however many models it connects to."""
    return RecordingFile(Path(os.path.abspath(path)))


class RecordingBackend:
    def __init__(self, inner: Backend, file: RecordingFile, asked: str) -> None:
        self.inner, self.file, self.info = inner, file, inner.info
        info = {**asdict(self.info), "capabilities": sorted(self.info.capabilities)}
        file.write({"asked": asked, "info": info, "version": VERSION})

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        prompt, chunks, known = stable_prompt(messages), [], asdict(self.info)
        entry: dict[str, Any] = {"schema": sampling.schema}
        try:
            with contextlib.closing(self.inner.chat(messages, sampling, cancel)) as stream:
                for chunk in stream:
                    fields = {key: value for key, value in asdict(chunk).items() if value}
                    chunks.append(chunk.text if list(fields) == ["text"] else fields)
                    self.info = self.inner.info
                    yield chunk
        except (ModelError, ModelUnavailable) as error:
            entry["fault"] = [type(error).__name__, error.cause, error.remedy]
            raise
        except Cancelled:
            entry.clear()  # how far idle work gets is a matter of timing
            raise
        finally:
            if entry:
                if learned := {key: value for key, value in asdict(self.info).items() if value != known[key]}:
                    entry["learned"] = learned  # such as a smaller window, which changes later prompts
                self.file.write({**entry, "chunks": chunks}, prompt)

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        vectors = self.inner.embed(model, texts)
        self.file.write({"vectors": dict(zip(map(stable_text, texts), vectors, strict=True))})
        return vectors


class ReplayBackend:
    """Answers each prompt with the first unused reply that was recorded for it."""

    def __init__(self, path: Path, asked: str = "") -> None:
        self.path = path
        self._unused: list[dict[str, Any]] = []
        self._vectors: dict[str, list[float]] = {}
        self._version = VERSION
        try:
            models = self._load()
            self.info = models.get(asked) or next(iter(models.values()))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.", "Name a file made by --record.") from error
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as error:
            raise UsageError(f"{path} is not a usable recording.", "Make one with --record.") from error

    def _load(self) -> dict[str, ModelInfo]:
        models: dict[str, ModelInfo] = {}
        prompt: list[str] = []
        with open(self.path, encoding="utf-8") as file:
            if file.readline(100) != RECORDING_HEADER:
                raise ValueError("no header")
            entries = [json.loads(line) for line in file if line.endswith("\n")]  # the last line may be torn
        for entry in entries:
            if "info" in entry:
                info, self._version = ModelInfo(**entry["info"]), str(entry.get("version", "0.1.0"))
                models.setdefault(entry["asked"], replace(info, capabilities=frozenset(info.capabilities)))
            elif "vectors" in entry:
                self._vectors.update(entry["vectors"])
            else:
                prompt = [*prompt[: entry["keep"]], *map(str, entry["add"])]
                chunks = [Chunk(**item) if isinstance(item, dict) else Chunk(str(item)) for item in entry["chunks"]]
                kind, cause, remedy = entry.get("fault") or ("", "", "")
                fault = RECORDED_FAULTS.get(kind, ModelError)(cause, remedy) if kind else None
                reply: dict[str, Any] = {"chunks": chunks, "fault": fault, "learned": dict(entry.get("learned", {}))}
                replace(ModelInfo("", 0), **reply["learned"])  # refuses a field that there is not
                self._unused.append({"prompt": prompt, "schema": entry["schema"], **reply})
        return models

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        prompt, schema = stable_prompt(messages), json.loads(json.dumps(sampling.schema))
        entry = next((item for item in self._unused if (item["prompt"], item["schema"]) == (prompt, schema)), None)
        if cancel and (cancel.is_set() or entry is None):  # idle work that the recorded run had no time for
            raise Cancelled
        if entry is None and self._version != VERSION:
            raise ReplayMiss(self.path, f"version {self._version} made it, and {VERSION} words its prompts differently")
        if entry is None:
            raise ReplayMiss(self.path, self._first_difference(prompt))
        self._unused.remove(entry)
        self.info = replace(self.info, **entry["learned"])
        for chunk in entry["chunks"]:
            yield replace(chunk, calls=tuple(chunk.calls))
            if chunk.finish:
                return
        raise entry["fault"] or ReplayMiss(self.path, "it read on where the recorded run stopped reading a reply")

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        try:
            return [self._vectors[stable_text(text)] for text in texts]
        except KeyError as error:
            raise ReplayMiss(self.path, f"no embedding of {error.args[0][:60]!r} was recorded") from None

    def _first_difference(self, prompt: list[str]) -> str:
        """Where the prompt parts from the nearest unused one."""
        if not self._unused:
            return f"every recorded reply is used, and the run asks {prompt[-1][-80:]!r}"
        whole = "\0".join(prompt)
        recorded = max((item["prompt"] for item in self._unused), key=lambda p: shared_length("\0".join(p), whole))
        if recorded == prompt:
            return "the prompt is the same, but its schema is not"
        index = shared_length(recorded, prompt)
        old, new = "".join(recorded[index : index + 1]), "".join(prompt[index : index + 1])
        start = max(shared_length(old, new) - 30, 0)
        return f"message {index + 1} was {old[start : start + 100]!r} and is now {new[start : start + 100]!r}"
