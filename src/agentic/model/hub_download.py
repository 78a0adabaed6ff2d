"""Reading a Hugging Face repository, and downloads that resume."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from _new_ollama import objects_in, parse_ollama_host
from agentic.base.errors import ModelUnavailable
from agentic.base.files import storing
from agentic.model.endpoint import certificate_remedy, json_count, json_section, json_string

HUB_BLOCK_BYTES = 1 << 20
HUB_FRUITLESS_TRIES = 3


class HubFile(NamedTuple):
    name: str
    size: int
    version: str  # a hash that changes with the content
    sha256: str  # only large files have one


class HubRepository:
    def __init__(self, name: str) -> None:
        self.name = name
        self.endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")

    def files(self, folder: str = "") -> dict[str, HubFile]:
        found = {}
        for entry in objects_in(self._json(f"api/models/{self.name}/tree/main/{folder}".rstrip("/"))):
            name, sha256 = json_string(entry, "path"), json_string(json_section(entry, "lfs"), "oid")
            sha256 = sha256 if re.fullmatch("[0-9a-f]{64}", sha256) else ""  # a gated repository hides it
            version = sha256 or re.sub(r"\W", "", json_string(entry, "oid") + name)[:100]
            found[name] = HubFile(name, json_count(entry, "size"), version, sha256)
        return found

    def read(self, name: str) -> str:
        return self._text(f"{self.name}/resolve/main/{name}")

    def download(self, file: HubFile, target: Path, progress: Callable[[int], None]) -> None:
        """Complete `target`, going on from what it holds. Only tries that gain nothing count against the limit."""
        with storing(target):
            target.touch()
            if target.stat().st_size > file.size:
                target.write_bytes(b"")
        fruitless = most = 0
        while (held := target.stat().st_size) < file.size:
            problem = self._unreachable("it sent less than it announced")
            try:
                self._append(file, target, held, progress)
            except ModelUnavailable as error:
                problem = error
            reached = target.stat().st_size
            fruitless, most = 0 if reached > max(most, held) else fruitless + 1, max(most, reached)
            if fruitless == HUB_FRUITLESS_TRIES:
                raise problem

    def _append(self, file: HubFile, target: Path, held: int, progress: Callable[[int], None]) -> None:
        with self._open(f"{self.name}/resolve/main/{file.name}", held) as response:
            held = held if response.status == 206 else 0  # a server may ignore the range
            with storing(target):
                os.truncate(target, held)
            while held < file.size and (block := response.read(HUB_BLOCK_BYTES)):
                with storing(target), open(target, "ab") as output:
                    held += output.write(block)
                progress(held)

    def _text(self, path: str) -> str:
        with self._open(path) as response:
            return bytes(response.read(16 * HUB_BLOCK_BYTES)).decode("utf-8", "replace")

    def _json(self, path: str) -> object:
        try:
            return json.loads(self._text(path))
        except (ValueError, RecursionError):
            raise self._unreachable("its list of files is not JSON") from None

    @contextlib.contextmanager
    def _open(self, path: str, start: int = 0) -> Iterator[Any]:
        import http.client
        import urllib.error
        import urllib.request

        try:
            request = urllib.request.Request(
                f"{self.endpoint}/{path}", headers={"Range": f"bytes={start}-"} if start else {}
            )
            if token := re.sub(r"[^!-~]", "", os.environ.get("HF_TOKEN", "")):
                request.add_unredirected_header("Authorization", f"Bearer {token}")  # not for the file hosts
            proxies = urllib.request.ProxyHandler({} if parse_ollama_host(self.endpoint).is_loopback else None)
            with urllib.request.build_opener(proxies).open(request, timeout=120) as response:
                yield response
        except urllib.error.HTTPError as error:
            error.close()
            if error.code not in (401, 403, 404):
                raise self._unreachable(error) from error
            cause = f"{self.endpoint} does not offer {self.name} (status {error.code})."
            raise ModelUnavailable(cause, "Check the name; a gated model needs HF_TOKEN.") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._unreachable(getattr(error, "reason", error)) from error

    def _unreachable(self, reason: object) -> ModelUnavailable:
        remedy = "Check the network and run again; the download goes on where it stopped."
        return ModelUnavailable(
            f"Cannot download from {self.endpoint}: {reason}.", certificate_remedy(reason) or remedy
        )
