"""What plain code can say of memory's state: stale and duplicate facts, broken links, and work left open."""

import heapq
import itertools
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from agentic.memory.facts import DAY_SECONDS, HALF_LIFE_DAYS, importance_now
from agentic.memory.index import MemoryEntry
from agentic.memory.links import ResolvedLink
from agentic.memory.markdown import note_number
from agentic.memory.words import likeness, share_of, term_set

MAX_COMPARED = 400  # the newest facts; every pair of them is compared
DUPLICATE_LIKENESS, FOLLOW_UP_SHARE = 0.75, 0.5
FactPair = tuple[MemoryEntry, MemoryEntry]  # the older first


class Episode(NamedTuple):
    session: str
    turn: int
    time: str
    asked: str
    answered: str
    outcome: str  # failed, paused, computed, or empty for talk

    @property
    def source(self) -> str:
        return f"{self.session} turn {self.turn}"


def stale_facts(facts: Sequence[MemoryEntry], links: Sequence[ResolvedLink], threshold: float) -> dict[str, str]:
    """Each stale fact, and why. Preferences are always in use, so only a link makes one stale."""
    now, found = time.time(), {}
    for fact in facts:
        if fact.file != "USER_PREFS.md" and fact.notes.get("kind") != "preference":
            days = int(
                (now - (note_number(fact.notes, "used") or note_number(fact.notes, "at", fact.at))) / DAY_SECONDS
            )
            if days >= HALF_LIFE_DAYS:
                found[fact.text] = f"unused for {days} days"
            elif importance_now(fact.notes, now) < threshold:
                found[fact.text] = "faded"
    for link, source, target in links:
        unfounded = link.kind == "depends on" and (not target or target.kind == "archived")
        if unfounded and source and source.kind != "archived":
            found[source.text] = f'depends on "{link.target}", which is {"archived" if target else "gone"}'
    return found


def alike_pairs(facts: Sequence[MemoryEntry], most: int) -> list[tuple[float, FactPair]]:
    """The pairs that share the most terms, with that share."""
    held = [(fact, term_set(fact.text)) for fact in facts[-MAX_COMPARED:]]
    pairs = ((likeness(x, y), (a, b)) for (a, x), (b, y) in itertools.combinations(held, 2) if not x.isdisjoint(y))
    return heapq.nlargest(most, pairs, key=lambda pair: pair[0])


def open_threads(episodes: Sequence[Episode], promised: Collection[Episode] = ()) -> list[tuple[Episode, str]]:
    """What was left open and why, unless a later turn took it up. `promised` are those that name work still to do."""
    found: dict[str, tuple[Episode, str]] = {}
    last_turns = {episode.session: episode for episode in episodes}
    for at, episode in enumerate(episodes):
        if episode.outcome in ("failed", "paused"):
            why = episode.outcome
        elif episode in promised:
            why = "still to do"
        elif episode.outcome and episode is last_turns[episode.session] and episode.answered.endswith(("?", "？")):
            why = "a question to you went unanswered"
        else:
            continue
        terms = term_set(episode.asked[:2000])
        done = (later for later in episodes[at + 1 :] if later.outcome not in ("failed", "paused"))
        if not any(share_of(term_set(later.asked[:2000]), terms) >= FOLLOW_UP_SHARE for later in done):
            found[episode.asked] = episode, why
    return list(found.values())
