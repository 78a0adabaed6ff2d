"""Looking at the web for a question. The code that does it is shown and approved like any other."""

import itertools
import re
from collections.abc import Callable

from agentic.base.errors import AgenticError
from agentic.base.text import one_line
from agentic.execution.python_exec import PythonExec
from agentic.execution.web_search import can_search_web, search_web
from agentic.reading.excerpts import Excerpts
from agentic.reading.files import TextReading, excerpts_of
from agentic.reading.prompts import FROM_THE_WEB, READ_PAGE_HINT, WEB_SEARCH_HINT
from agentic.workspace.passages import Passage

MAX_PAGES_READ = 3
WEB_IS_OFF = "The web is off until /allow net, or --allow-net"


def addresses_in(text: str) -> list[str]:
    """Without the punctuation that trails one, or the bracket that it stands in."""
    found = (address.rstrip(".,;:!?'") for address in re.findall(r"""https?://[^\s<>"`]+""", text[:20_000]))
    return list(dict.fromkeys(one.rstrip(")]") if "(" not in one else one for one in found))[:MAX_PAGES_READ]


class WebLook:
    def __init__(self, tool: PythonExec, run: Callable[[str], str]) -> None:
        """`run` has code approved and run, and returns its error."""
        self._tool, self._run_code = tool, run
        self._results: list[dict[str, str]] = []

    @property
    def is_on(self) -> bool:
        return self._tool.policy.network

    @property
    def can_search(self) -> bool:
        return self.is_on and can_search_web(self._tool.config.search_url)

    def hints(self, text: str) -> list[str]:
        if self.can_search:
            return [WEB_SEARCH_HINT, READ_PAGE_HINT]
        return [READ_PAGE_HINT] if self.is_on and addresses_in(text) else []

    def web_search(self, query: str, max_results: int = 5) -> list[dict[str, str]]:
        """Search the web. Each result has a title, a url and a text."""
        if not self._tool.rules.network:
            raise AgenticError(f"{WEB_IS_OFF}." if not self.is_on else "This code was not approved for the network.")
        self._results = search_web(self._tool.config.search_url, query, max_results)
        self._tool.outside_text.note()
        return self._results

    def read_pages(self, addresses: list[str], reading: TextReading, whole: bool) -> Excerpts:
        if not self.is_on:
            raise AgenticError(f"{addresses[0]} was not read. {WEB_IS_OFF}.")
        self._run(f"pages = [{', '.join(f'read_page({address!r})' for address in addresses)}]")
        pages = [self._tool.ask_worker("page", url=address) for address in addresses]
        return reading.read({str(page.get("url")): str(page.get("text")) for page in pages}, whole, FROM_THE_WEB)

    def search(self, question: str, room: int) -> Excerpts:
        self._run(f"results = web_search({one_line(question, 300)!r})")
        if not self._results:
            raise AgenticError("A search of the web found nothing on this.")
        found = [Passage(one["url"], 0, 0, "", f"{one['title']}\n{one['text']}") for one in self._results]
        sizes = itertools.accumulate(len(passage.shown()) for passage in found)
        return excerpts_of(found[: max(sum(size <= room for size in sizes), 1)], FROM_THE_WEB)

    def _run(self, code: str) -> None:
        if error := self._run_code(code):
            raise AgenticError(re.sub(r"^(?:\w+: |web_search failed: )+", "", error))
