"""A small Ollama client on the standard library. It imports nothing of agentic-chat and can be used alone.

    client = OllamaClient()  # OLLAMA_HOST, else this machine
    for line in client.chat("qwen3:8b", [{"role": "user", "content": "Hello"}], options={"num_ctx": 8192}):
        print(line["message"]["content"], end="")

Every fault is an OllamaError. Closing a stream closes its connection, which is how Ollama is told to stop.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import http.client
    import socket

Json = dict[str, Any]
CONNECT_SECONDS = 5
ANSWER_SECONDS = 30  # for questions that need no model; a reply may be silent for as long as it likes
POLL_SECONDS = 0.05
LONGEST_LINE = 64 << 20
OVERFLOW_WORDS = r"(?i)(exceeds?|longer than|greater than|overflows).{0,40}context|maximum context length"
LOAD_FAILURE_WORDS = (
    r"requires more system memory|unable to load model|error loading model|does not support chat"
    r"|process has terminated|runner has unexpectedly stopped|signal: killed|out of memory"
)
LONGEST_WAIT_SECONDS = 60  # a server that asks for a longer pause is not tried again


class OllamaError(Exception):
    """The server refused, or broke off. `status` is the HTTP status, or 0 for a fault in mid-stream."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = 0.0  # the pause, in seconds, that the server asked for

    @property
    def transient(self) -> bool:
        return type(self) is OllamaError and self.status in (0, 429, 500, 502, 503, 504)


class OllamaUnreachable(OllamaError):
    """Nothing answers at the address."""


class OllamaNotFound(OllamaError):
    """The server has no such model, or no such endpoint."""


class OllamaCannotLoad(OllamaError):
    """The model is there, but it cannot be run for a chat."""


class OllamaOverflow(OllamaError):
    """The prompt does not fit the window."""


class OllamaCancelled(OllamaError):
    """The caller's cancel event was set."""


class OllamaAddress(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str = ""

    @property
    def netloc(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.netloc}{self.path}"

    @property
    def is_loopback(self) -> bool:
        return bool(re.fullmatch(r"(.+\.)?localhost\.?|(::ffff:)?127(\.\d+){1,3}|[0:]*:0*1", self.host))


def split_login(text: str) -> tuple[str, str]:
    """An address without its USER:PASSWORD@, and that login. The last @ ends it, whatever the password holds."""
    found = re.fullmatch(r"""(?s)([\s"']*(?:\w+://)?)(.*)@(.*)""", text)
    return (found[1] + found[3], found[2]) if found else (text, "")


def basic_authorization(login: str) -> str:
    import base64
    import urllib.parse

    pair = login if ":" in login else f"{login}:"
    return f"Basic {base64.b64encode(urllib.parse.unquote_to_bytes(os.fsencode(pair))).decode()}"


def parse_ollama_host(text: str, *, strict_port: bool = False) -> OllamaAddress:
    """Read an address by Ollama's own rules for OLLAMA_HOST. ValueError says what is wrong with it."""
    text = split_login(text)[0].strip().strip("\"'").strip()
    scheme, separator, rest = ("https://ollama.com" if text == "ollama.com" else text).partition("://")
    scheme, rest = (scheme.lower(), rest) if separator else ("http", text)
    if scheme not in ("http", "https"):
        raise ValueError("it must start with http:// or https://")
    authority, _, path = rest.partition("/")
    if bracketed := re.fullmatch(r"\[([^\]]*)\](?::(.*))?", authority):
        host, port = bracketed[1], bracketed[2] or ""
    else:
        host, port = (authority, "") if authority.count(":") > 1 else authority.partition(":")[::2]
    name = r"([\w-]{1,63}\.)*[\w-]{0,63}|[\da-f.]*:[\da-f.]*:[\da-f:.]*(%\w+)?"
    if not re.fullmatch(name, host, re.ASCII | re.IGNORECASE) or re.search(r"[^!-~]|[?#]", path):
        raise ValueError("it holds characters that an address cannot")
    if not (re.fullmatch("[0-9]{1,5}", port) and int(port) <= 65535):
        if port and strict_port:
            raise ValueError("its port must be a number up to 65535")
        port = "443" if scheme == "https" else "80" if separator else "11434"
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host.lower())  # bind addresses
    return OllamaAddress(scheme, host, int(port), f"/{path}".rstrip("/"))


def error_from(problem: object, status: int) -> OllamaError:
    """Type an error by its status and wording. Newer servers nest llama-server's JSON inside theirs."""
    for _ in range(6):
        if isinstance(problem, dict):
            problem = problem.get("error") or problem.get("message") or problem.get("detail") or str(problem)
        elif isinstance(problem, str):
            with contextlib.suppress(ValueError, RecursionError):
                problem = json.loads(problem)
    message = " ".join(str(problem).split())[:400] or f"HTTP status {status}"
    if re.search(OVERFLOW_WORDS, message):
        return OllamaOverflow(message, status)
    if re.search(LOAD_FAILURE_WORDS, message):
        return OllamaCannotLoad(message, status)
    return (OllamaNotFound if status == 404 else OllamaError)(message, status)


def seconds_until(retry_after: str) -> float:
    """Read a Retry-After header: a number of seconds, or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    import email.utils

    try:
        return max(email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0


def decode_object(line: bytes) -> Json:
    """One JSON object from the server. One that reports an error is raised."""
    try:
        item = json.loads(line.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        item = None
    if not isinstance(item, dict):
        raise OllamaError(f"the answer is not a JSON object: {line[:60]!r}")
    if item.get("error"):
        raise error_from(item, 0)
    return item


class PatientReader(io.RawIOBase):
    """Reads a socket in short waits, so that a cancel event, and Ctrl-C on Windows, are noticed in silence."""

    def __init__(self, connection: socket.socket, cancel: threading.Event | None, patience: float | None) -> None:
        self.connection, self.cancel, self.patience = connection, cancel, patience
        connection.settimeout(POLL_SECONDS)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        began = time.monotonic()
        while not (self.cancel and self.cancel.is_set()):
            try:
                return self.connection.recv_into(buffer)
            except TimeoutError:
                if self.patience is not None and time.monotonic() - began > self.patience:
                    raise OllamaUnreachable(f"no answer in {self.patience:g} s") from None
        raise OllamaCancelled("cancelled")


class OllamaClient:
    """One server. Each call makes its own connection, so threads can share a client.

    `login` is USER:PASSWORD for Basic authentication, unless the address holds one. It is sent in place of `api_key`.
    """

    retry_pauses: Sequence[float] = (0.2, 0.8)

    def __init__(self, host: str | OllamaAddress | None = None, api_key: str = "", login: str = "") -> None:
        host = os.environ.get("OLLAMA_HOST", "") if host is None else host
        self.address = parse_ollama_host(host) if isinstance(host, str) else host
        self.on_wait: Callable[[float], None] = lambda seconds: None  # told of a pause that the server asked for
        self._api_key = api_key
        self._login = (split_login(host)[1] if isinstance(host, str) else "") or login

    @property
    def has_login(self) -> bool:
        return bool(self._login)

    def at(self, path: str) -> OllamaClient:
        """A client for another path prefix on the same server."""
        return OllamaClient(self.address._replace(path=path), self._api_key, self._login)

    def version(self) -> str:
        """The server's version, or "" if it does not say."""
        return str(self.optional("/api/version").get("version", ""))

    def tags(self) -> list[Json]:
        """The installed models."""
        return objects_in(self.call("/api/tags").get("models"))

    def loaded(self) -> list[Json]:
        """The models in memory, with the window that each was loaded with; none if the server does not say."""
        return objects_in(self.optional("/api/ps").get("models"))

    def show(self, model: str) -> Json:
        return self.call("/api/show", {"model": model})

    def chat(
        self,
        model: str,
        messages: Sequence[Json],
        *,
        cancel: threading.Event | None = None,
        role: str = "",
        **fields: Any,
    ) -> Generator[Json, None, None]:
        """Stream a reply; its last line has `done`. `fields` join the request, and None leaves one out.

        The server's silent trimming is off, so a prompt that does not fit raises OllamaOverflow.
        """
        body = {"model": model, "messages": list(messages), "stream": True, "truncate": False, "shift": False, **fields}
        body = {key: value for key, value in body.items() if value is not None}
        return self.retrying(lambda: self._until("done", True, "/api/chat", body, cancel, role), cancel)

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        vectors = self.call("/api/embed", {"model": model, "input": list(texts)}, patience=None).get("embeddings")
        if not isinstance(vectors, list) or len(vectors) != len(texts):
            raise OllamaError("the answer does not hold one vector for each text")
        return vectors

    def pull(self, model: str) -> Generator[Json, None, None]:
        """Download a model, yielding progress. The server resumes a pull that was broken off."""
        return self._until("status", "success", "/api/pull", {"model": model, "stream": True})

    def create(self, model: str, files: dict[str, str], **fields: Any) -> Generator[Json, None, None]:
        """Make a model from blobs, given as {file name: digest}, yielding progress."""
        return self._until("status", "success", "/api/create", {"model": model, "files": files, **fields})

    def has_blob(self, digest: str) -> bool:
        try:
            list(self.lines("HEAD", f"/api/blobs/{digest}", patience=ANSWER_SECONDS))
        except OllamaNotFound:
            return False
        return True

    def push_blob(self, digest: str, pieces: Iterable[bytes], size: int) -> None:
        if not self.has_blob(digest):  # the server resets an upload of a blob that it holds
            list(self.lines("POST", f"/api/blobs/{digest}", pieces, size=size))

    def call(self, path: str, body: Json | None = None, patience: float | None = ANSWER_SECONDS) -> Json:
        """GET, or POST a body, and read one JSON object."""
        return decode_object(b"".join(self.lines("GET" if body is None else "POST", path, body, patience=patience)))

    def optional(self, path: str, body: Json | None = None) -> Json:
        """Call an endpoint that proxies and look-alike servers often lack."""
        try:
            return self.call(path, body)
        except OllamaUnreachable:
            raise
        except OllamaError:
            return {}

    def retrying(
        self, attempt: Callable[[], Generator[Json, None, None]], cancel: threading.Event | None
    ) -> Generator[Json, None, None]:
        """Try a stream again after a passing fault, but only while the caller has seen none of it."""
        for pause in (*self.retry_pauses, None):
            started = False
            try:
                with contextlib.closing(attempt()) as stream:
                    for item in stream:
                        started = True
                        yield item
                return
            except OllamaError as error:
                if started or pause is None or not error.transient or error.retry_after > LONGEST_WAIT_SECONDS:
                    raise
                if error.retry_after > pause:
                    pause = error.retry_after
                    self.on_wait(pause)
                time.sleep(pause) if cancel is None else cancel.wait(pause)

    def lines(
        self,
        method: str,
        path: str,
        body: Json | Iterable[bytes] | None = None,
        *,
        cancel: threading.Event | None = None,
        patience: float | None = None,
        size: int = 0,
        role: str = "",
    ) -> Generator[bytes, None, None]:
        """Send one request, and yield the lines of its answer as they come."""
        import http.client

        if cancel and cancel.is_set():
            raise OllamaCancelled("cancelled")
        if isinstance(body, dict):
            content: Any = json.dumps(body).encode()
            headers = {"Content-Type": "application/json"}
        else:
            content, headers = body, {"Content-Length": str(size)} if body is not None else {}
        if role:
            headers["X-Agentic-Role"] = role
        if self._login or self._api_key:
            headers["Authorization"] = basic_authorization(self._login) if self._login else f"Bearer {self._api_key}"
        connection, prefix, route_headers = self._connect()
        try:
            connection.sock.settimeout(patience)
            connection.request(method, prefix + path, content, {**route_headers, **headers})
            reader: Any = PatientReader(connection.sock, cancel, patience)
            response = http.client.HTTPResponse(reader, method=method)
            response.begin()
            if response.status >= 300:
                refusal = error_from(response.read(65536).decode("utf-8", "replace"), response.status)
                refusal.retry_after = seconds_until(response.getheader("Retry-After", "0"))
                raise refusal
            while line := response.readline(LONGEST_LINE):
                yield line
        except (OSError, http.client.HTTPException) as error:
            raise OllamaError(f"the connection broke: {str(error)[:80] or type(error).__name__}") from error
        finally:
            connection.close()

    def _until(
        self, key: str, last: object, path: str, body: Json, cancel: threading.Event | None = None, role: str = ""
    ) -> Generator[Json, None, None]:
        """Stream objects up to the one that marks success. A stream can end without it, and without an error."""
        with contextlib.closing(self.lines("POST", path, body, cancel=cancel, role=role)) as lines:
            for item in map(decode_object, filter(bytes.strip, lines)):
                yield item
                if item.get(key) == last:
                    return
        raise OllamaError("the answer broke off before its end")

    def _connect(self) -> tuple[http.client.HTTPConnection, str, dict[str, str]]:
        """An open connection, what goes before a request's path, and the headers that a proxy needs."""
        import http.client

        address = self.address
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        try:
            proxy = None if address.is_loopback else proxy_for(address)
            host, port, headers = proxy or (address.host, address.port, {})
            connection = kind(host, port, timeout=CONNECT_SECONDS)
            if proxy and address.scheme == "https":
                connection.set_tunnel(address.host, address.port, headers)
                proxy, headers = None, {}
            connection.connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise OllamaUnreachable(getattr(error, "strerror", None) or str(error)) from error
        return connection, address.url if proxy else address.path, headers


def objects_in(value: object) -> list[Json]:
    """The objects of a JSON list; none when the server sent something else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def proxy_for(address: OllamaAddress) -> tuple[str, int, dict[str, str]] | None:
    """The host, port and credentials of the proxy that the environment names for an address."""
    import urllib.parse
    import urllib.request

    url = urllib.request.getproxies().get(address.scheme)
    if not url or urllib.request.proxy_bypass(address.netloc):
        return None
    proxy = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
    login = proxy.netloc.rpartition("@")[0]
    return proxy.hostname or "", proxy.port or 80, {"Proxy-Authorization": basic_authorization(login)} if login else {}
