"""A time limit that stands still while the program does, as after Ctrl-Z."""

import time
from collections.abc import Callable

COUNTDOWN_TICK_SECONDS = 0.1


class Countdown:
    """Look at it at least once a tick. A much longer gap means that we were stopped, and counts as one tick."""

    def __init__(self, seconds: float, check: Callable[[], None] = lambda: None) -> None:
        self._check = check  # called at each look; it may raise
        self._left, self._looked = seconds, time.monotonic()

    def next_wait(self) -> float:
        """How long to wait before looking again. Raises TimeoutError when the time is up."""
        self._check()
        now = time.monotonic()
        gap, self._looked = now - self._looked, now
        self._left -= gap if gap < 3 * COUNTDOWN_TICK_SECONDS else min(COUNTDOWN_TICK_SECONDS, self._left / 2)
        if self._left <= 0:
            raise TimeoutError
        return min(self._left, COUNTDOWN_TICK_SECONDS)

    def count_gap(self) -> None:
        """The time since the last look was work, and counts in full."""
        now = time.monotonic()
        self._left, self._looked = self._left - (now - self._looked), now

    def skip_gap(self) -> None:
        """The time since the last look does not count."""
        self._looked = time.monotonic()
