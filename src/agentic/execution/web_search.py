"""Searching the web, through SearXNG or Ollama. It runs in our process, so that code never sees the key."""

import json
import os
from typing import Any

from agentic.base.errors import AgenticError, UsageError
from agentic.base.text import one_line

OLLAMA_SEARCH_URL = "https://ollama.com/api/web_search"
SEARCH_KEY_VARIABLE = "OLLAMA_API_KEY"
WEB_SEARCH_SECONDS = 20
MAX_SEARCH_REPLY_BYTES = 5_000_000
MAX_WEB_RESULTS = 10
SEARCH_SET_UP = f"Run SearXNG and give its address with /config search_url URL, or set {SEARCH_KEY_VARIABLE}."
SEARCH_REMEDIES = {
    401: f"Check {SEARCH_KEY_VARIABLE}.",
    403: "SearXNG needs json among search.formats in its settings.yml.",
    429: "Wait a while, and try again.",
}
SEARXNG_LIMITER_REMEDY = (
    "SearXNG's limiter turns programs away. On your own instance, set server.limiter to false in settings.yml, "
    "or add this machine to pass_ip in limiter.toml."
)


def can_search_web(search_url: str) -> bool:
    return bool(search_url or os.environ.get(SEARCH_KEY_VARIABLE))


def search_web(search_url: str, query: str, most: int) -> list[dict[str, str]]:
    """Each result has a title, a url and a text."""
    if not can_search_web(search_url):
        raise UsageError("No web search is set up.", SEARCH_SET_UP)
    most = max(min(int(most), MAX_WEB_RESULTS), 1)
    results = search_reply(search_request(search_url, one_line(str(query), 400), most))
    return [
        {
            "title": one_line(str(result.get("title") or ""), 120),
            "url": str(result["url"]),
            "text": one_line(str(result.get("content") or ""), 400),
        }
        for result in results
        if isinstance(result, dict) and result.get("url")
    ][:most]


def search_request(search_url: str, query: str, most: int) -> Any:
    from urllib import parse, request

    if search_url:
        if not search_url.lower().startswith(("http://", "https://")):
            raise UsageError(f"search_url is {search_url!r}.", "Give an address that begins with http:// or https://.")
        base = search_url.partition("?")[0].rstrip("/").removesuffix("/search")
        return request.Request(f"{base}/search?{parse.urlencode({'q': query, 'format': 'json'})}")
    body = json.dumps({"query": query, "max_results": most}).encode()
    asked = request.Request(OLLAMA_SEARCH_URL, body, {"Content-Type": "application/json"})
    asked.add_unredirected_header("Authorization", f"Bearer {os.environ[SEARCH_KEY_VARIABLE].strip()}")
    return asked


def search_reply(asked: Any) -> list[Any]:
    from http.client import HTTPException
    from urllib import error, request

    asked.add_header("User-Agent", "agentic-chat")
    try:
        with request.urlopen(asked, timeout=WEB_SEARCH_SECONDS) as response:
            return list(json.loads(response.read(MAX_SEARCH_REPLY_BYTES))["results"])
    except error.HTTPError as refusal:
        remedy = SEARCH_REMEDIES.get(refusal.code, "Check search_url.")
        if refusal.code == 429 and asked.full_url != OLLAMA_SEARCH_URL:
            remedy = SEARXNG_LIMITER_REMEDY
        raise AgenticError(f"The search at {asked.host} answered {refusal.code}.", remedy) from None
    except (OSError, HTTPException) as fault:
        reason = getattr(fault, "reason", fault)
        raise AgenticError(f"The search at {asked.host} cannot be reached: {reason}.", SEARCH_SET_UP) from None
    except (ValueError, LookupError, TypeError):
        raise AgenticError(f"The reply from {asked.host} is not a search's JSON.", "Check search_url.") from None
