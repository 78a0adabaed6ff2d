"""What goes with a message: @files, pictures, piped data and !output. What does not fit is saved, never cut."""

import codecs
import os
import re
import select
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.files import open_private, storing
from agentic.base.formats import PAGE_DOCUMENTS, is_document
from agentic.base.paths import stored_spelling
from agentic.base.text import decode_text, format_size, head_and_tail
from agentic.base.visibility import may_hold_secrets
from agentic.reading.prompts import FILE_ATTACHED, READ_WITH_CODE
from agentic.workspace.index import is_data_file
from agentic.workspace.reading import chosen_code_page, text_of_file

MENTION = r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |[^ \t\r\n])+))"""
# How terminals write a file that is dropped on them: with backslashes, in quotes, or as an address.
DROPPED_PATH = r"""(?<![^\s(])(?:'/(?:[^'\n]|'\\'')+'|"[A-Za-z]:\\[^"\n]+"|file://\S+|~?/[^ \n\\]*(?:\\.[^ \n\\]*)+)"""
ROLE_MENTION = r"(?i)\s*@(?:planner|coder|reviewer)(?![\w/-]|\.\w)"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
MAX_IMAGE_BYTES = 20_000_000
SHORT_MESSAGE_CHARS = 1000  # fits any window, so the server need not be asked
INPUT_BLOCK_BYTES = 1 << 18


def find_mentioned(name: str, workspace: Path) -> Path | None:
    """The file that a mention names, in the workspace or else the current folder. Punctuation may trail it."""
    names = (name, name.rstrip(".,;:!?"), name.rstrip(".,;:!?)'\""), name.removesuffix("'s"))
    for spelling in (*names, *map(unescaped_path, names)):
        for folder in (workspace, Path()):
            path = Path(stored_spelling(str(folder / os.path.expanduser(spelling))))
            if spelling and os.path.exists(path):
                return path.absolute()
    return None


def unescaped_path(text: str) -> str:
    if text.startswith("file://"):
        from urllib.request import url2pathname

        return url2pathname(re.sub("^file://(localhost)?", "", text))
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("'\\''", "'")
    return re.sub(r"\\(\W)", r"\1", text)


def dropped_files(message: str, workspace: Path) -> Iterator[Path]:
    """A pasted text of several lines only speaks of its paths, and a secret is attached only with an @."""
    for found in re.finditer(DROPPED_PATH, "" if "\n" in message.strip() else message):
        path = find_mentioned(found[0], workspace)
        if path and (path.is_file() or path.is_dir()) and not may_hold_secrets(path.name):
            yield path


def stream_blocks(descriptor: int) -> Iterator[bytes]:
    return iter(lambda: os.read(descriptor, INPUT_BLOCK_BYTES), b"")


class Attachments:
    """Builds one message. Its parts share the room that the window has for them."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.parts: list[str] = []
        self.images: list[str] = []
        self._used = 0

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    def fit_message(self, message: str) -> str:
        """The message itself, or its two ends if the whole had to be saved as a file."""
        if len(message) > SHORT_MESSAGE_CHARS and len(message) > (room := self._room()):
            self._describe("The whole message", self._save("message.txt", [message.encode("utf-8", "replace")]))
            message = head_and_tail(message, max(room // 3, 200))
        self._used += len(message)
        return message

    def add_mentions(self, message: str) -> None:
        paths = []
        role = re.match(ROLE_MENTION, message)
        for found in re.finditer(MENTION, message[role.end() if role else 0 :]):
            name = found[1] or found[2] or found[3]
            if path := find_mentioned(name, self.agent.workspace):
                paths.append(path)
            elif "\n" not in message and re.search(r"/|\.\w", name):  # not a handle or pasted decorator
                self.agent.bus.warn(f"There is no file {name}, so nothing was attached for it.")
        for path in dropped_files(message, self.agent.workspace):
            # A picture that the model cannot see is left for code to open.
            if path.suffix.lower() not in IMAGE_SUFFIXES or "vision" in self.agent.backend.info.capabilities:
                paths.append(path)
        for path in dict.fromkeys(paths):
            try:
                self._add_path(path)
            except OSError as error:
                raise UsageError(f"Cannot read {path}: {error.strerror}.", "Nothing was sent.") from error

    def add_piped(self, descriptor: int) -> None:
        if sys.platform != "win32" and not select.select([descriptor], [], [], 2)[0]:
            self.agent.bus.notice("Waiting for piped input to end. If there is none, add < /dev/null.")
        self._refuse_over_limit("The piped input", os.fstat(descriptor).st_size)
        blocks = stream_blocks(descriptor)
        if first := next(blocks, b""):
            path = self._save("stdin.txt", [first], blocks)
            if not self._inline(f"Piped input, also saved as {path}", path):
                self._describe("The piped input", path)

    def _add_path(self, path: Path) -> None:
        workspace = self.agent.workspace
        name = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
        if path.is_dir():
            listing = ", ".join(
                sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in os.scandir(path))
            )
            self._add(f"Folder {name} holds: {head_and_tail(listing, max(self._room() // 2, 200))}")
        elif not path.is_file():
            raise UsageError(f"{name} is a device or a pipe.", "Save its content in a file, and attach that.")
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            self._add_image(path)
        elif not self._inline_file(FILE_ATTACHED.format(name=name), path):
            self._refuse_over_limit(name, path.stat().st_size)
            if not self.agent.tool.can_read(path):
                with open(path, "rb") as file:
                    path = self._save(path.name, stream_blocks(file.fileno()))
            self._describe(name, path)
            return
        self.agent.bus.notice(f"Attached {name}.")

    def _add_image(self, path: Path) -> None:
        import base64

        info = self.agent.backend.info
        if "vision" not in info.capabilities:
            remedy = "Choose a vision model with /model, or drop the @ and let code open the file."
            raise UsageError(f"{info.name} cannot see pictures, so nothing was sent.", remedy)
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise UsageError(f"{path.name} is over {format_size(MAX_IMAGE_BYTES)}.", "Scale it down.")
        self.images.append(base64.b64encode(path.read_bytes()).decode())

    def _room(self) -> int:
        return max(self.agent.attachment_budget() - self._used, 0)

    def _add(self, part: str) -> None:
        self.parts.append(part)
        self._used += len(part)

    def _inline_file(self, title: str, path: Path) -> bool:
        """A workbook is for code to read, a page goes as its source if that fits, and other documents as text."""
        if not is_document(path.name) or is_data_file(path.name):
            return self._inline(title, path)
        if path.name.lower().endswith(PAGE_DOCUMENTS):
            self.agent.tool.outside_text.note()
            if self._inline(title, path):
                return True
            title += " (only the words on the page; read_text gives its source)"
        if not self.agent.tool.can_read(path):
            self._refuse_over_limit(path.name, path.stat().st_size)
            with open(path, "rb") as file:
                path = self._save(path.name, stream_blocks(file.fileno()))
        text, problem = text_of_file(self.agent.tool, path, self._room() + 1)
        if problem and not text:
            raise UsageError(f"{path.name} could not be read: {problem}.", "Nothing was sent.")
        if len(text) > self._room():
            return False
        if problem:
            self.agent.bus.warn(f"Not all of {path.name} could be read: {problem}.")
        self._add_fenced(title, text.replace("\f", ""))
        return True

    def _inline(self, title: str, path: Path) -> bool:
        """Add a file's whole text, unless it is binary or too long."""
        room = self._room()
        with open(path, "rb") as file:
            data = file.read(4 * room + 8)  # no encoding takes more than four bytes a character
        text = decode_text(data, chosen_code_page(self.agent.tool, path, data))
        if len(text) > room or len(data) == 4 * room + 8 or "\0" in text:
            return False
        self._add_fenced(title, text)
        return True

    def _add_fenced(self, title: str, text: str) -> None:
        fence = max(["``", *re.findall("`+", text)], key=len) + "`"
        self._add(f"{title}:\n{fence}\n{text.rstrip()}\n{fence}")

    def _describe(self, title: str, path: Path) -> None:
        size = format_size(path.stat().st_size)
        self._add(f"{title} {READ_WITH_CODE}{path}\n{self.agent.describe_file(path)}")
        self.agent.bus.notice(
            f"{title} ({size}) cannot go in the window. The model gets its head, and code reads {path}"
        )

    def _refuse_over_limit(self, title: str, size: int) -> None:
        limit = self.agent.config.max_input_mb
        if size > limit * 1_000_000:
            raise UsageError(f"{title} is over {limit:,} MB.", "Name its path in the task, or raise max_input_mb.")

    def _save(self, name: str, *sources: Iterable[bytes]) -> Path:
        """Copy to where code can read it, a block at a time, never over an earlier input."""
        folder, number = self.agent.input_folder(), 1
        while (path := folder / (f"{number}-{name}" if number > 1 else name)).exists():
            number += 1
        try:
            with storing(path), open(path, "xb", opener=open_private) as file:
                for block in (block for source in sources for block in source):
                    self._refuse_over_limit("The input", file.tell() + len(block))
                    file.write(block)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return path


def run_shell_command(agent: Agent, line: str, interactive: bool) -> int:
    """The user's own command: outside the sandbox, in the workspace. The model hears of it with the next message."""
    import subprocess

    shell = None if sys.platform == "win32" else os.environ.get("SHELL")
    decoder, began = codecs.getincrementaldecoder("utf-8")("replace"), time.monotonic()
    limit = min(agent.config.max_output_chars, agent.attachment_budget() // 2 if agent.connected else 2000)
    half, head, tail, size = max(limit // 2, 100), "", "", 0
    keys = None if interactive else subprocess.DEVNULL
    process = subprocess.Popen(
        line,
        shell=True,
        executable=shell,
        cwd=agent.workspace,
        stdin=keys,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    with process:
        assert process.stdout
        try:
            while True:
                if sys.platform != "win32" and not select.select([process.stdout], [], [], 0.1)[0]:
                    if process.poll() is None:
                        continue
                    break  # a job that it left in the background holds the pipe
                if not (block := os.read(process.stdout.fileno(), INPUT_BLOCK_BYTES)):
                    break
                text = decoder.decode(block)
                agent.bus.emit("output", text=text)
                room, size = half - len(head), size + len(text)
                head, tail = head + text[:room], (tail + text[room:])[-half:]
            status = process.wait()
        finally:
            process.kill()
    cut = size - len(head) - len(tail)
    output = head + (f"\n[... {cut:,} characters cut ...]\n" if cut else "") + tail
    error = f"exit status {status}" if status else ""
    agent.bus.emit("result", ok=not status, error=error, seconds=time.monotonic() - began)
    if cut:
        agent.bus.notice("The model gets the head and the tail of that output.")
    agent.tell_model(f"I ran `{line}` in the shell (exit status {status}). Its output:\n{output.rstrip()}")
    return status
