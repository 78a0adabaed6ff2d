"""/reflect: the model proposes insights, merges and contradictions, and nothing changes until the user accepts."""

import itertools
import json
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic.base.text import one_line
from agentic.memory.facts import FactKeeper, holds_everywhere
from agentic.memory.finder import MemoryFinder
from agentic.memory.health import Episode, FactPair, alike_pairs
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import EPISODES_MD, INSIGHTS_MD
from agentic.memory.library import with_memory_lock
from agentic.memory.links import LINK_KINDS, live_pairs
from agentic.memory.markdown import add_lines, flatten, format_item
from agentic.memory.questions import CitedText, MemoryQuestions
from agentic.memory.statements import marked_words, mask_secrets
from agentic.memory.words import likeness, plain_words, term_set, text_key

MAX_EPISODES, EPISODES_SHOWN, PAIRS_ASKED = 100, 12, 5
MIN_MERGED_LIKENESS = 0.6  # for a small model, which finds most pairs the same


class Proposal(NamedTuple):
    kind: str  # insight, merge or contradiction
    text: str = ""  # of an insight
    episodes: tuple[Episode, ...] = ()
    facts: tuple[MemoryEntry, ...] = ()  # of a merge, the one that stays is last

    @property
    def key(self) -> str:
        """The same when it is proposed again."""
        return text_key(plain_words(self.text) + "\n".join(sorted(fact.text for fact in self.facts)))

    def sources(self) -> list[str]:
        cited = [f'{episode.source}: "{one_line(episode.asked)}"' for episode in self.episodes]
        return cited + [f'{fact.session or "agentic_memory"}/{fact.file}: "{fact.text}"' for fact in self.facts]


def episode_line(episode: Episode) -> str:
    """An episode as the model is shown it."""
    outcome = f" ({episode.outcome})" if episode.outcome in ("failed", "paused") else ""
    return mask_secrets(f"{one_line(episode.asked, 160)} -> {one_line(episode.answered, 80)}{outcome}")


def supported_insight(cited: CitedText, episodes: Sequence[Episode]) -> Proposal | None:
    """None unless it cites episodes that exist, is about them, and has no number or name that they lack."""
    sources = tuple(episodes[number - 1] for number in dict.fromkeys(cited.sources) if 0 < number <= len(episodes))
    text = one_line(flatten(mask_secrets(cited.text)), 300)
    said = term_set(" ".join(map(episode_line, sources)))
    values = term_set(" ".join(itertools.chain(*marked_words(text))))
    return Proposal("insight", text, sources) if term_set(text) & said and values <= said else None


class Reflection:
    def __init__(self, facts: FactKeeper, finder: MemoryFinder) -> None:
        self.library, self.facts, self.finder = facts.library, facts, finder

    @with_memory_lock
    def episodes(self) -> list[Episode]:
        """This project's latest turns, the oldest first, less what the user has struck or retracted."""
        self.library.refresh()
        assert self.library.session
        project, found = self.library.project_of(self.library.session.id), []
        sessions = "SELECT name, struck FROM sessions WHERE project = ? ORDER BY name DESC LIMIT ?"
        for folder, struck in self.library.index.rows(sessions, project, MAX_EPISODES):
            self.library.verify([folder])
            found += [(at, e) for at, e in self._episodes_of(folder) if e.turn not in json.loads(struck)]
            if len(found) >= 2 * MAX_EPISODES:
                break
        found.sort(key=lambda pair: (pair[1].time, pair[0], pair[1].turn))
        return [episode for _, episode in found[-MAX_EPISODES:]]

    def _episodes_of(self, folder: str) -> Iterator[tuple[float, Episode]]:
        where = "folder = ? AND name = ? AND kind IN ('user', 'assistant') ORDER BY turn DESC LIMIT ?"
        entries = self.library.index.entries(where, folder, EPISODES_MD, 2 * MAX_EPISODES)
        retractions = self.library.retractions(replaced=True)
        for turn, group in itertools.groupby(entries, lambda entry: entry.turn):
            parts = list(group)
            said, first = {part.kind: self.finder.still_true(part, retractions) for part in parts}, parts[0]
            if said.get("user") and not first.notes.get("learn"):
                answer, outcome = said.get("assistant", ""), first.notes.get("outcome", "")
                yield first.at, Episode(folder, turn, first.time, said["user"], answer, outcome)

    def read_episodes(self, model: MemoryQuestions, episodes: list[Episode]) -> tuple[list[Proposal], list[Episode]]:
        """Insights from the latest of them, and those that name work still to do."""
        shown = episodes[-max(min(EPISODES_SHOWN, model.chars() // 600), 1) :]
        if not shown:
            return [], []
        insights, to_do = model.reflect([episode_line(episode) for episode in shown])
        proposals = filter(None, (supported_insight(cited, shown) for cited in insights))
        settled = self._settled()
        new = {proposal.key: proposal for proposal in proposals if proposal.key not in settled}
        return list(new.values()), [shown[number - 1] for number in to_do if 0 < number <= len(shown)]

    def compare_facts(self, model: MemoryQuestions) -> Iterator[Proposal]:
        """Put the likeliest pairs to the model. Those that it finds unrelated make way for others next time."""
        for older, newer in self._open_pairs():
            if not all(self.facts.links.holds(fact.text) for fact in (older, newer)):
                continue  # merged a moment ago
            alike = likeness(term_set(older.text), term_set(newer.text)) >= MIN_MERGED_LIKENESS
            if (alike or model.judges_well) and model.repeats(older.text, newer.text):
                pair = sorted((older, newer), key=lambda fact: (holds_everywhere(fact), len(term_set(fact.text))))
                yield Proposal("merge", facts=tuple(pair))  # the second is kept
            elif changes := model.changes(older.text, newer.text):
                yield Proposal("contradiction", facts=(older, newer))
            elif changes is not None:
                self.reject(Proposal("", facts=(older, newer)))

    def _open_pairs(self) -> list[FactPair]:
        settled, facts = self._settled(), self.facts.live()
        settled |= {Proposal("", facts=pair).key for pair in live_pairs(self.facts.links.all(), *LINK_KINDS)}
        pairs = [pair for _, pair in alike_pairs(facts, len(settled) + PAIRS_ASKED)]
        return [pair for pair in pairs if Proposal("", facts=pair).key not in settled][:PAIRS_ASKED]

    @with_memory_lock
    def _settled(self) -> set[str]:
        return set(self.library.ledger("").settled)

    @with_memory_lock
    def reject(self, proposal: Proposal) -> None:
        """It is not proposed again."""
        self.library.ledger("").note(settles=[proposal.key])

    @with_memory_lock
    def accept(self, proposal: Proposal) -> None:
        if proposal.kind == "merge":
            self.facts.merge(*proposal.facts)
        elif proposal.kind == "contradiction":
            self.facts.links.add(proposal.facts[1], "contradicts", proposal.facts[0])
        else:
            notes = {
                "project": self.library.project,
                "at": f"{time.time():.3f}",
                "session": ",".join(episode.session for episode in proposal.episodes),
                "turns": ",".join(str(episode.turn) for episode in proposal.episodes),
            }
            line = format_item(proposal.text, notes)
            self.library.update("", INSIGHTS_MD, lambda text: add_lines(text, [line]), sync=True)
            self.library.ledger("").note(settles=[proposal.key])
