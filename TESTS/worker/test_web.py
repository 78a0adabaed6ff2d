"""read_page and web_search, against a site on loopback."""

import gzip
import json

import pytest

from agentic.base.errors import AgenticError
from agentic.execution import web_search
from agentic.execution.web_search import search_web
from support.documents import DOCUMENTS, NOTICE, html_page, web_site
from support.program import closed_port_url
from worker.helpers.web import PAGES_READ, read_page

RESULTS = {"results": [{"title": "Ferry", "url": "http://a.test/", "content": "at\n 9"}, {"url": "http://b.test"}, 3]}
PAGES = {
    "/menu": html_page("<nav>Home</nav><script>x()</script><p>Борщ</p>", "koi8-r"),
    "/caf%C3%A9%20bar": (308, {"Location": "/menu"}, b""),
    "/packed": (200, {"Content-Type": "text/plain", "Content-Encoding": "gzip"}, gzip.compress(b"a <b> c")),
    "/terms.docx": (200, {"Content-Type": "application/zip"}, (DOCUMENTS / "tenancy.docx").read_bytes()),
    "/loop": (302, {"Location": "/loop"}, b""),
    "/local": (302, {"Location": (DOCUMENTS / "tenancy.md").as_uri()}, b""),
    "/huge": (200, {"Content-Length": "10000001"}, b""),
    "/endless": (200, {}, bytes(10_100_000)),
    "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(11_000_000), 1)),
    "/cut": (200, {"Content-Length": "100"}, b"half"),
    "/photo": (200, {"Content-Type": "image/png"}, b"\x89PNG"),
    "/app": html_page("<script>draw()</script>"),
    "/search": (200, {}, json.dumps(RESULTS).encode()),
    "/closed/search": (403, {}, b""),
    "/limited/search": (429, {}, b""),
    "/other/search": html_page("<p>Welcome</p>"),
}
REFUSALS = {
    "gone": "404", "loop": "302", "local": "302", "huge": "over 10 MB", "endless": "over 10 MB", "bomb": "over 10 MB",
    "cut": "ended before", "photo": "image/png", "app": "JavaScript",
}  # fmt: skip


@pytest.fixture(scope="module")
def site():
    with web_site(PAGES) as served:
        yield served


def test_a_page_is_read_through_redirects_in_its_charset(site):
    assert (
        read_page(asked := f"{site.url}/café bar") == "Борщ\n\n[Left out: 1 menu]"
        and PAGES_READ[asked]["url"] == f"{site.url}/menu"
    )
    assert read_page({"url": f"{site.url}/packed"}) == "a <b> c"
    assert NOTICE in read_page(f"{site.url}/terms.docx?v=2")


@pytest.mark.parametrize("name", REFUSALS)
def test_a_page_that_cannot_be_read_says_why(site, name):
    with pytest.raises(ValueError, match=f"/{name} could not be read: .*{REFUSALS[name]}"):
        read_page(f"{site.url}/{name}")


def test_only_the_web_is_read():
    with pytest.raises(ValueError, match="http or https"):
        read_page((DOCUMENTS / "tenancy.md").as_uri())
    with pytest.raises(ValueError, match="could not be read"):
        read_page(closed_port_url())


def test_a_search_goes_to_searxng_or_with_a_key_to_ollama(site, monkeypatch):
    monkeypatch.setattr(web_search, "OLLAMA_SEARCH_URL", f"{site.url}/search")
    monkeypatch.setenv("OLLAMA_API_KEY", "made-up")
    first = {"title": "Ferry", "url": "http://a.test/", "text": "at 9"}
    assert search_web(f"{site.url}/search/", "a&b=c", 5) == [first, {"title": "", "url": "http://b.test", "text": ""}]
    path, headers, _ = site.asked[-1]
    assert path == "/search?q=a%26b%3Dc&format=json" and "Authorization" not in headers
    assert search_web("", "ferry", 1) == [first]
    _, headers, body = site.asked[-1]
    assert headers["Authorization"] == "Bearer made-up" and json.loads(body) == {"query": "ferry", "max_results": 1}


def test_a_search_that_is_not_set_up_says_how(site, monkeypatch):
    monkeypatch.delenv("OLLAMA_API_KEY", raising=False)
    remedies = {
        "": "search_url URL", f"{site.url}/closed": "search.formats", f"{site.url}/other": "not a search's JSON",
        closed_port_url(): "cannot be reached", "searx": "begins with http", f"{site.url}/limited": "pass_ip",
    }  # fmt: skip
    for address, remedy in remedies.items():
        with pytest.raises(AgenticError, match=remedy):
            search_web(address, "ferry", 5)
