"""A page or a document can tell the model to send data away. So once one is read, the network needs a new yes."""

import contextlib
import re
from pathlib import Path

OUTSIDE_TEXT_FILE = ".read_outside_text"
# This only spares a refused run: the sandbox holds the network back from any code that was not approved.
NETWORK_CODE = r"://|\b(?:read_page|web_search|urllib|requests|httpx|aiohttp|socket|smtplib|ftplib|curl|wget|pip)\b"
NETWORK_ASKS_AGAIN = "A page or a document has been read, so code that uses the network needs your approval."


class OutsideText:
    """Whether a session has read any. The mark is a file, since the text stays in a session that is resumed."""

    def __init__(self, session_folder: Path | None = None) -> None:
        self._mark = session_folder / OUTSIDE_TEXT_FILE if session_folder else None
        self.was_read = bool(self._mark and self._mark.exists())

    def note(self) -> None:
        if self._mark and not self.was_read:
            with contextlib.suppress(OSError):
                self._mark.touch(0o600)
        self.was_read = True

    def calls_for_approval(self, code: str) -> bool:
        return self.was_read and re.search(NETWORK_CODE, code) is not None
