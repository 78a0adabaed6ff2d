"""_new_ollama.py, used alone."""

import _thread
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import _new_ollama
from _new_ollama import (
    OllamaAddress,
    OllamaCancelled,
    OllamaClient,
    OllamaError,
    OllamaOverflow,
    OllamaUnreachable,
    parse_ollama_host,
)
from support.server import FOREVER, Reply, ScriptedServer

HELLO = [{"role": "user", "content": "hello"}]


def said(server, **fields):
    return "".join(line["message"]["content"] for line in OllamaClient(server.url).chat("m", HELLO, **fields))


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (' " box " ', "http://box:11434"),
        ("box:8080", "http://box:8080"),
        ("http://box", "http://box:80"),
        ("https://box/sub/", "https://box:443/sub"),
        ("box:1/x", "http://box:1/x"),
        ("ollama.com", "https://ollama.com:443"),
        (":11434", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("[::]", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:8080", "http://[::1]:8080"),
        ("box:99999", "http://box:11434"),
    ],
)
def test_addresses_follow_ollamas_rules(text, url):
    assert parse_ollama_host(text).url == url


@pytest.mark.parametrize("text", ["ftp://box", "two words", "http://[::1", "a..b", "box/a b", "a" * 64, "box:1:2"])
def test_malformed_addresses_are_refused(text):
    with pytest.raises(ValueError):
        parse_ollama_host(text)


@given(st.text("ab01:./[]@ -\n", max_size=14))
def test_a_parsed_address_reads_back_the_same(text):
    try:
        address = parse_ollama_host(text)
    except ValueError:
        return
    assert parse_ollama_host(address.url) == address


def test_only_loopback_is_loopback():
    assert all(parse_ollama_host(host).is_loopback for host in ("", "LOCALHOST", "127.8.0.1", "[::1]", "a.localhost"))
    assert not any(parse_ollama_host(host).is_loopback for host in ("127.0.0.1.example", "notlocalhost", "1::1"))


def test_it_works_alone_and_imports_no_http_until_it_is_used():
    code = "import sys, _new_ollama; print({'http.client', 'ssl', 'agentic'} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=Path(_new_ollama.__file__).parent, capture_output=True
    )
    assert done.stdout.strip() == b"set()"


def test_loopback_never_goes_through_a_proxy(monkeypatch):
    with ScriptedServer("direct") as server, ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert said(server) == "direct" and not proxy.requests


def test_a_remote_server_is_reached_through_the_proxy(monkeypatch):
    with ScriptedServer() as server, ScriptedServer() as proxy:
        monkeypatch.setattr(OllamaAddress, "is_loopback", False)
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:secret@"))
        monkeypatch.setenv("no_proxy", "elsewhere")
        proxy.routes[f"{server.url}/api/version"] = (200, {"version": "9"})
        assert OllamaClient(server.url).version() == "9"
        assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6c2VjcmV0" and not server.requests


@pytest.mark.parametrize("version", ["0.24.0", "0.33.0"])
def test_overflow_is_typed_and_not_retried(version):
    with ScriptedServer("never", version=version) as server, pytest.raises(OllamaOverflow, match="^[^{]*$"):
        said(server, options={"num_ctx": 4})
    assert len(server.chats) == 1


@pytest.mark.parametrize("fault", [Reply(status=503), Reply(status=500), Reply(error="bad call"), Reply(done=False)])
def test_a_fault_before_any_text_is_retried_a_bounded_number_of_times(fault):
    with ScriptedServer(fault, fault, "fine", default=fault) as server:
        assert said(server) == "fine"
        with pytest.raises(OllamaError):
            said(server)
        assert len(server.chats) == 6


@pytest.mark.parametrize("fault", [Reply("half", error="runner died"), Reply("half", done=False), Reply(status=400)])
def test_text_is_never_sent_twice_and_a_refusal_is_final(fault):
    with ScriptedServer(fault, "again") as server, pytest.raises(OllamaError):
        said(server)
    assert len(server.chats) == 1


@pytest.mark.parametrize("silent", [Reply("late", silence=FOREVER), Reply("some", stall=FOREVER)])
@pytest.mark.parametrize("by_event", [True, False])
def test_a_cancel_or_ctrl_c_ends_silence_and_hangs_up(silent, by_event):
    cancel = threading.Event()
    with ScriptedServer(silent) as server:
        stop = cancel.set if by_event else _thread.interrupt_main  # which, as on Windows, interrupts no system call
        server.respond = lambda body: threading.Timer(0.05, stop).start()
        with pytest.raises(OllamaCancelled if by_event else KeyboardInterrupt):
            said(server, cancel=cancel)
        server.wait_for(lambda: server.hang_ups == 1)


def test_closing_the_stream_hangs_up():
    with ScriptedServer(Reply("more ", endless=True)) as server:
        stream = OllamaClient(server.url).chat("m", HELLO)
        next(stream)
        stream.close()
        server.wait_for(lambda: server.hang_ups == 1)


def test_a_small_question_does_not_wait_for_ever():
    with ScriptedServer(Reply(silence=FOREVER)) as server, pytest.raises(OllamaUnreachable, match="no answer"):
        OllamaClient(server.url).call("/api/chat", {"model": "m"}, patience=0.01)
