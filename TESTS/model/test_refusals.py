"""Servers that are busy, short of memory, behind a login or behind an unknown certificate."""

import email.utils
import http.client
import ssl
import threading
import time
from base64 import b64encode
from types import SimpleNamespace

import pytest

from _new_ollama import OllamaCancelled, OllamaClient
from agentic.base.errors import ModelUnavailable
from agentic.model.backend import Sampling
from agentic.model.transcript import Transcript
from support.server import Reply, ScriptedServer


def ask(backend, bus):
    transcript = Transcript(backend, bus, [])
    transcript.say("hello")
    return transcript.reply(Sampling(9)).said


@pytest.mark.parametrize(
    "error",
    [
        "llama-server process has terminated: signal: killed",
        "llama runner process has terminated: cudaMalloc failed: out of memory",
        "model runner has unexpectedly stopped, this may be due to resource limitations",
    ],
)
def test_a_runner_that_was_killed_is_asked_once(connect, heard, error):
    with ScriptedServer(default=Reply(status=500, error=error)) as server:
        with pytest.raises(ModelUnavailable, match="memory is short"):
            ask(connect(server.url), heard)
        assert len(server.chats) == 1


@pytest.mark.parametrize("path", ["", "/v1"])
def test_retry_after_is_waited_for_aloud(connect, heard, monkeypatch, path):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    date = email.utils.formatdate(time.time() + 50, usegmt=True)
    with ScriptedServer(Reply(status=429, retry_after="7"), Reply(status=503, retry_after=date), "ok") as server:
        assert ask(connect(server.url + path), heard) == "ok"
    assert pauses[0] == 7 < pauses[1] <= 50 and "pause of 7 s" in heard.notices


@pytest.mark.parametrize(("header", "requests", "words"), [("3600", 1, "in 3,600 s"), ("soon", 3, "later")])
def test_a_server_that_stays_busy_is_left_alone(connect, heard, header, requests, words):
    with ScriptedServer(default=Reply(status=429, retry_after=header)) as server:
        with pytest.raises(ModelUnavailable, match=f"is busy.*{words}"):
            ask(connect(server.url), heard)
        assert len(server.chats) == requests


def test_a_pause_can_be_cancelled():
    cancel = threading.Event()
    with ScriptedServer(default=Reply(status=429, retry_after="60")) as server, pytest.raises(OllamaCancelled):
        client = OllamaClient(server.url)
        client.on_wait = lambda seconds: cancel.set()
        list(client.chat("m", [], cancel=cancel))


@pytest.mark.parametrize("path", ["", "/v1"])
@pytest.mark.parametrize(("login", "sent"), [("me:pw", "me:pw"), ("me:p%40%C3%A9", "me:p@é"), ("me:a/b@c", "me:a/b@c")])
def test_the_login_in_ollama_host_goes_to_that_address_alone(connect, heard, monkeypatch, path, login, sent):
    with ScriptedServer("ok") as server, ScriptedServer() as other:
        monkeypatch.setenv("OLLAMA_HOST", server.url.replace("//", f"//{login}@") + path)
        assert ask(connect(server.url + path), heard) == "ok"
        OllamaClient().version()
        connect(other.url)
    assert {each.headers["Authorization"] for each in server.requests} == {"Basic " + b64encode(sent.encode()).decode()}
    assert not any("Authorization" in each.headers for each in other.requests)


@pytest.mark.parametrize(
    ("platform", "words"), [("darwin", "Install Certificates.command"), ("linux", "SSL_CERT_FILE")]
)
def test_an_untrusted_certificate_has_a_remedy(connect, monkeypatch, platform, words):
    def refuse(connection):
        raise ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")

    with ScriptedServer(models=[]) as server:
        secure = server.url.replace("http", "https")
        monkeypatch.setattr(http.client.HTTPSConnection, "connect", refuse)
        monkeypatch.setattr("agentic.model.endpoint.sys", SimpleNamespace(platform=platform))
        monkeypatch.setenv("HF_ENDPOINT", secure)
        for host in (secure, server.url):
            with pytest.raises(ModelUnavailable, match=words):
                connect(host, agree=True, model="hf:a/b")
