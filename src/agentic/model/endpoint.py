"""The server's address and key, and its faults as errors that name a remedy."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from _new_ollama import (
    OllamaAddress,
    OllamaCancelled,
    OllamaCannotLoad,
    OllamaClient,
    OllamaError,
    OllamaNotFound,
    OllamaOverflow,
    OllamaUnreachable,
    parse_ollama_host,
    split_login,
)
from agentic.base.config import Config
from agentic.base.errors import AgenticError, Cancelled, ContextOverflow, ModelError, ModelUnavailable, UsageError
from agentic.base.events import EventBus

# Each vendor's key variable, its own address, and the variables that name another address for that key.
VENDOR_KEYS = {
    "OPENAI_API_KEY": ("https://api.openai.com", "OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "OLLAMA_API_KEY": ("https://ollama.com", "OLLAMA_HOST"),
}


def server_client(config: Config, api: str = "") -> OllamaClient:
    """A client for the configured address. For OpenAI's API, the address includes the version, as in /v1."""
    own, login = split_login(os.environ.get("OLLAMA_HOST", "").strip())
    host, typed_login = split_login(config.host)
    if typed_login and (host, typed_login) != (own, login):  # it would be saved, or seen in the list of processes
        remedy = "Put the whole address in OLLAMA_HOST, or a key in AGENTIC_CHAT_API_KEY."
        raise UsageError("The host setting cannot hold a user name or password.", remedy)
    try:
        # Ollama ignores a bad port in its own variable. Anywhere else, it is a slip to point out.
        address = parse_ollama_host(host, strict_port=host != own)
    except ValueError as error:
        raise UsageError(f"The host {host!r} is not valid: {error}.", "Write it as http://HOST:PORT.") from error
    if api == "openai" and not address.path:
        address = address._replace(path="/v1")
    variable = key_variable(address)
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that a key cannot.", "Set it again.")
    return OllamaClient(address, key, login if host == own else "")  # a login goes only to its own address


def key_variable(address: OllamaAddress) -> str:
    """The variable whose key may go to this address. Ours goes anywhere, and a vendor's only where it is meant to."""
    if not os.environ.get("AGENTIC_CHAT_API_KEY"):
        for variable, (own, *settings) in VENDOR_KEYS.items():
            hosts = [own, *(os.environ.get(setting, "").strip() for setting in settings)]
            if os.environ.get(variable) and any(is_same_origin(address, host) for host in hosts if host):
                return variable
    return "AGENTIC_CHAT_API_KEY"


def is_same_origin(address: OllamaAddress, host: str) -> bool:
    try:
        return parse_ollama_host(host)._replace(path=address.path) == address
    except ValueError:
        return False


def announce_waits(client: OllamaClient, bus: EventBus) -> None:
    client.on_wait = lambda seconds: bus.notice(f"The server is busy, and asks for a pause of {seconds:.0f} s.")


def certificate_remedy(problem: object) -> str:
    """What to do if the problem is a certificate that Python does not trust; else nothing."""
    if "CERTIFICATE_VERIFY_FAILED" not in str(problem):
        return ""
    if sys.platform == "darwin":  # python.org's build does not read the keychain
        return "If Python is from python.org, run `Install Certificates.command` in its folder in /Applications."
    return "If you trust the server, name its authority's certificate in SSL_CERT_FILE."


def declared_api(config: Config) -> str:
    """The protocol that the settings imply, or "auto" when only the server can tell."""
    versioned = re.search(r"/v\d\w*(/|$)", server_client(config).address.path)
    return "openai" if config.api == "auto" and versioned else config.api


@contextlib.contextmanager
def server_faults(client: OllamaClient, model: str = "") -> Iterator[None]:
    """Raise the client's errors as ours."""
    url = client.address.url
    try:
        yield
    except OllamaCancelled:
        raise Cancelled from None
    except OllamaOverflow as error:
        raise ContextOverflow(f"The prompt does not fit the window: {error}.", "Use /compact or /clear.") from error
    except OllamaUnreachable as error:
        remedy = certificate_remedy(error) or "Start it, or name another with --host."
        raise ModelUnavailable(f"No server answers at {url}: {error}.", remedy) from error
    except OllamaCannotLoad as error:
        remedy = "If memory is short, close other programs or lower num_ctx; or choose another with /model or --model."
        raise ModelUnavailable(f"The server cannot run {model}: {error}.", remedy) from error
    except OllamaError as error:
        raise refusal_of(error, url, model) from error


def refusal_of(error: OllamaError, url: str, model: str) -> AgenticError:
    """Only a ModelError is worth another try."""
    if error.status in (401, 403):
        remedy = (
            "If it needs a key, set AGENTIC_CHAT_API_KEY; a login goes in OLLAMA_HOST, as https://USER:PASSWORD@HOST."
        )
        return ModelUnavailable(f"The server at {url} refused access: {error}.", remedy)
    if error.status == 429 or error.retry_after:
        remedy = f"Try again in {error.retry_after:,.0f} s." if error.retry_after >= 1 else "Try again later."
        return ModelUnavailable(f"The server at {url} is busy: {error}.", remedy)
    if not model:
        remedy = "Check --host; an OpenAI-compatible server's address ends in /v1."
        return ModelUnavailable(f"{url} does not answer as a model server: {error}.", remedy)
    if isinstance(error, OllamaNotFound):
        remedy = f"Get it with /model pull {model}, or choose another with /model or --model."
        return ModelUnavailable(f"The server at {url} does not have {model}.", remedy)
    return ModelError(f"The server failed: {error}.", "Try again; /doctor checks the set-up.")


def json_section(item: dict[str, Any], key: str) -> dict[str, Any]:
    """A nested object, or an empty one when the server left it out."""
    value = item.get(key)
    return value if isinstance(value, dict) else {}


def json_count(item: dict[str, Any], key: str) -> int:
    """A count, or 0 when the server left it out."""
    value = item.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def json_string(item: dict[str, Any], key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""
