"""Reading a page of the web. It runs in the sandbox, so it has the network only when code has."""

from __future__ import annotations

import os
import re
import time
from typing import Any

from agentic.base.formats import PACKED_DOCUMENTS
from worker.documents.formats import OUTSIDE_TEXTS, UnreadableDocument, document_text
from worker.documents.html import decode_page, html_text

LARGEST_PAGE_BYTES = 10_000_000
PAGE_SECONDS = 30
PAGES_READ: dict[str, dict[str, str]] = {}  # the latest few, by the address asked for: their text, and where they were


def read_page(url: Any) -> str:
    """read_page(url): the readable text of a web page, or of a document on the web."""
    url = str(url["url"] if isinstance(url, dict) else url).strip()  # a result of web_search will do
    address, headers, data = fetch_page(url if "://" in url else f"https://{url}")
    text = page_text(address, headers, data)
    if not text.strip():
        raise UnreadableDocument(address, "it has no text. It may need JavaScript, which is not run")
    OUTSIDE_TEXTS.add(address)
    PAGES_READ[url] = {"url": address, "text": text}
    if len(PAGES_READ) > 20:
        del PAGES_READ[next(iter(PAGES_READ))]
    return text


def fetch_page(url: str) -> tuple[str, Any, bytes]:
    """Its address after redirects, its headers and its body."""
    from urllib import error, parse, request

    if not re.match("(?i)https?://", url):
        raise ValueError(f"read_page takes an http or https address, not {url[:80]!r}. read_text reads files")
    opener = request.OpenerDirector()  # with no handler for file: or ftp:, a redirect cannot lead there
    for name in ("Proxy", "HTTP", "HTTPS", "HTTPDefaultError", "Unknown"):
        if handler := getattr(request, f"{name}Handler", None):
            opener.add_handler(handler())
    redirects = request.HTTPRedirectHandler()
    # Python follows a 308 only from 3.11 on.
    vars(redirects)["http_error_308"] = lambda asked, body, _, *rest: redirects.http_error_302(asked, body, 307, *rest)
    opener.add_handler(redirects)
    opener.add_handler(request.HTTPErrorProcessor())
    parts = parse.urlsplit(url)
    path, query = (parse.quote(part, "%/:=&?~+!$,;'@()*[]") for part in (parts.path, parts.query))
    asked = request.Request(parts._replace(path=path, query=query).geturl(), headers={"User-Agent": "agentic-chat"})
    try:
        with opener.open(asked, timeout=PAGE_SECONDS) as response:
            return response.url, response.headers, page_body(url, response)
    except error.HTTPError as refusal:
        reason = f"the server answered {refusal.code} {' '.join(str(refusal.reason).split()[:12])}".rstrip()
        raise UnreadableDocument(url, reason) from None
    except OSError as fault:
        raise UnreadableDocument(url, str(getattr(fault, "reason", fault))) from None


def page_body(url: str, response: Any) -> bytes:
    import zlib

    too_large = UnreadableDocument(url, f"it is over {LARGEST_PAGE_BYTES // 10**6} MB")
    if (response.length or 0) > LARGEST_PAGE_BYTES:
        raise too_large
    data, deadline = bytearray(), time.monotonic() + PAGE_SECONDS
    while len(data) <= LARGEST_PAGE_BYTES and (block := response.read1(1 << 16)):
        data += block
        if time.monotonic() > deadline:
            raise UnreadableDocument(url, f"it did not end within {PAGE_SECONDS} s")
    if len(data) <= LARGEST_PAGE_BYTES and response.length:
        raise UnreadableDocument(url, "the connection ended before the page did")
    if response.headers.get("Content-Encoding") == "gzip":  # some servers pack it unasked
        data = bytearray(zlib.decompressobj(31).decompress(data, LARGEST_PAGE_BYTES + 1))
    if len(data) > LARGEST_PAGE_BYTES:
        raise too_large
    return bytes(data)


def page_text(address: str, headers: Any, data: bytes) -> str:
    import tempfile

    kind = headers.get_content_type() if headers["Content-Type"] else "text/html"
    suffix = ".pdf" if data.startswith(b"%PDF") else os.path.splitext(re.split("[?#]", address)[0])[1].lower()
    if suffix in PACKED_DOCUMENTS and data.startswith((b"%PDF", b"PK")):
        with tempfile.TemporaryDirectory() as folder:
            with open(path := os.path.join(folder, f"page{suffix}"), "wb") as file:
                file.write(data)
            return document_text(path, address)
    if not re.search("^text/|json|xml|javascript", kind):
        raise UnreadableDocument(address, f"it is {kind}, and not text")
    text = decode_page(data, headers.get_content_charset())
    return html_text(text, without_menus=True) if "html" in kind else text
