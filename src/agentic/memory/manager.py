"""MemoryManager: one session's six levels, as the rest of the program uses them."""

import contextlib
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from agentic.base.config import Config
from agentic.base.errors import AgenticError, ModelUnavailable, UsageError
from agentic.base.events import EventBus
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.base.text import one_line
from agentic.memory.compaction import Compaction
from agentic.memory.conversation import RecentTalk
from agentic.memory.deleting import SessionTraces
from agentic.memory.extraction import NewFact, may_state_facts
from agentic.memory.facts import FactKeeper
from agentic.memory.finder import Embedder, MemoryFinder
from agentic.memory.forgetting import Forgetting
from agentic.memory.learning import FactLearning
from agentic.memory.levels import (
    ARCHIVE_MD,
    CONTEXT_MD,
    CONVERSATION_MD,
    EPISODES_MD,
    GOAL_MD,
    MEMORY_MD,
    SCRATCH_MD,
    SESSION_MEMORY_FILES,
    SUMMARY_MD,
    create_memory_files,
    own_item,
    with_own_lines,
)
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.markdown import add_lines, edit_items, flatten, format_item, read_items
from agentic.memory.prompt import Mention, PromptMemory, render_mentions
from agentic.memory.questions import MemoryQuestions
from agentic.memory.ranking import Meaning
from agentic.memory.shared import GlobalMemoryManager, MemoryLevel
from agentic.memory.statements import Retraction
from agentic.memory.words import text_key
from agentic.model.backend import Message
from agentic.session.journal import Record
from agentic.session.session import Session
from agentic.session.soundness import has_type
from agentic.session.turn import Turn

MAX_FACT_CHARS = 2000
SCRATCH_HEADINGS = ("Current Goal", "Current Step", "Next Step", "Variables", "Errors", "Notes")
SYSTEM_NAMES = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


class Opening(NamedTuple):
    history: list[Message]  # every earlier message after the system prompt
    preamble: str  # goes in front of this turn's first message


class MemoryManager:
    """With `learn` off, the session is written as usual, but nothing outside it learns from it."""

    def __init__(
        self,
        session: Session,
        home: Home,
        config: Config,
        bus: EventBus,
        *,
        learn: bool = True,
        embed: Embedder | None = None,
    ) -> None:
        self.session, self.config, self.learn = session, config, learn
        self.library = MemoryLibrary(home, bus, session)
        self.shared = GlobalMemoryManager(self.library)
        self.finder = MemoryFinder(self.library, config, embed)
        self.facts = FactKeeper(self.library, config)
        self.talk = RecentTalk(session, self.library)
        self.mentioned: list[Mention] = []  # what joined the latest message
        self._learning = FactLearning(self.finder, self.facts, self.talk)
        self._compaction = Compaction(self.finder, self.talk)
        self._pruned = False
        self._left_out: set[str] = set()
        self._open()

    @with_memory_lock
    def _open(self) -> None:
        folder = self.session.id
        self.library.register(folder, self.session.project)
        if not (self.session.folder / SCRATCH_MD).exists():
            self.library.update(
                folder, SCRATCH_MD, lambda text: text + "".join(f"\n## {h}\n" for h in SCRATCH_HEADINGS)
            )
        place = text_key(self.session.project + sys.platform)[:6]
        context = self.library.read(folder, CONTEXT_MD)
        if not self.session.state.turns or ("place=" in context and f"place={place}" not in context):
            self._describe_workspace(place)
        create_memory_files(self.session.folder, SESSION_MEMORY_FILES, self.library.bus)
        self.talk.load()
        if self.library.ledger(folder).unwritten:
            self.library.index_file(folder, MEMORY_MD)

    def _describe_workspace(self, place: str) -> None:
        workspace, system = self.session.workspace, SYSTEM_NAMES.get(sys.platform, sys.platform)
        name = "a private one" if self.session.project == PRIVATE_PROJECT else one_line(workspace.name, 60)
        line = own_item(f"Working folder: {name}, on {system}.", place=place)
        self.library.update(self.session.id, CONTEXT_MD, lambda text: with_own_lines(text, [line]))

    def open_turn(self, turn: Turn, budget_chars: int) -> Opening:
        """Notice the user's edits, recall what bears on the turn, and note the references in it."""
        self._compaction.budget = min(budget_chars, self.config.memory_budget)
        return self._open_turn(turn, self.finder.meaning(turn.query))

    @with_memory_lock
    def _open_turn(self, turn: Turn, meaning: Meaning | None) -> Opening:
        prompt = PromptMemory(self.finder, self.talk)
        history, references = prompt.choose(turn.query, meaning, self._compaction.budget, self.config.memory_budget)
        self.mentioned = prompt.mentions(references, prompt.seen)
        for source in sorted(prompt.left_out - self._left_out):
            self.library.bus.warn(f"Not all of {source} fits memory's share of the window. /why shows what does.")
        self._left_out |= prompt.left_out
        for pair in map(prompt.conflicts.__getitem__, prompt.conflicts_met):
            first, second = (one_line(entry.text) for entry in pair)
            self.library.bus.warn(f'"{first}" contradicts "{second}". /link NEW replaces OLD settles it.')
        turn.memory |= {"refs": references, "at": moment_after(prompt.retractions)}
        return Opening(history, render_mentions(self.mentioned))

    @with_memory_lock
    def history(self) -> list[Message]:
        return PromptMemory(self.finder, self.talk).history()

    @with_memory_lock
    def recent_turns(self) -> list[Turn]:
        return self.talk.visible()

    @with_memory_lock
    def in_context(self) -> list[Mention]:
        """All of memory's words that earlier messages hold."""
        prompt = PromptMemory(self.finder, self.talk)
        prompt.history()
        return prompt.given

    def close_turn(self, turn: Turn) -> None:
        """Journal the turn, then write it down and reflect on it. No model is called."""
        turn.memory.setdefault("at", round(time.time(), 3))
        if not self.learn:
            turn.memory["unlearned"] = True
        elif may_state_facts(turn):
            turn.memory["owed"] = True
        self.session.add_turns(turn)
        self._write_down(turn)

    @with_memory_lock
    def _write_down(self, turn: Turn) -> None:
        if self.library.ledger(self.session.id).shown == turn.number - 1:
            self.talk.write([turn])
        else:
            self.talk.load()
        if turn.runs:
            self._note_first_task(turn.query, turn.number)
        if self.learn:
            used = [mention.entry for mention in self.mentioned if mention.entry and turn.memory.get("refs")]
            self.facts.note_use(entry for entry in used if "always" not in entry.notes)
            if turn.runs and turn.status != "paused":
                self.shared.reflect(turn)

    def _note_first_task(self, goal: str, number: int) -> None:
        ledger = self.library.ledger(self.session.id)
        if not ledger.goal and goal.strip():
            line = own_item(one_line(goal, 300), turn=number, at=f"{time.time():.3f}")
            self.library.update(
                self.session.id, GOAL_MD, lambda text: text if read_items(text) else add_lines(text, [line])
            )
            ledger.note(goal=line)

    def upkeep(self, model: MemoryQuestions) -> None:
        """Do what is owed. Whatever Cancelled or a lost server cuts short stays owed."""
        with contextlib.suppress(ModelUnavailable):
            if self.learn and model.is_cheap:
                self._learning.catch_up(model)
            self._compaction.compact_if_due(model)
        model.check()
        if self.learn and not self._pruned:
            self.facts.prune(older_than_days=1)
            self._pruned = True
        self.finder.embed_missing(model.check)
        with self.library.locked():
            self.shared.write_index()

    def has_unlearned(self) -> bool:
        """Whether `learn_now` has anything to ask."""
        return self.learn and self._learning.is_behind()

    def learn_now(self, model: MemoryQuestions) -> None:
        """Learn without waiting for an idle moment, as when the session ends. What is cut short stays owed."""
        if self.learn:
            with contextlib.suppress(ModelUnavailable):
                self._learning.catch_up(model)
            with self.library.locked():
                self.shared.write_index()

    def compact(self, model: MemoryQuestions, keep_chars: int | None = None) -> bool:
        """Summarise older turns into L0 now. False if there were none, or the model failed."""
        return self._compaction.compact(model, keep_chars)

    @with_memory_lock
    def clear(self) -> None:
        """Start the conversation afresh. Facts and episodes stay."""
        self._compaction.clear()
        self.library.update(self.session.id, GOAL_MD, lambda text: with_own_lines(text, []))
        self.library.ledger(self.session.id).note(goal="")

    @with_memory_lock
    def drop_last_turn(self) -> None:
        """Take the latest exchange out of L1, as when it is tried again. L3 keeps it."""
        self.talk.remove(self.talk.visible()[-1:])

    @with_memory_lock
    def note_work(
        self, goal: str, step: str, next_step: str, variables: Mapping[str, str] | Iterable[str], errors: Iterable[str]
    ) -> None:
        """Fill L4. The user's own lines in it stay."""
        if isinstance(variables, Mapping):
            variables = [f"{name}: {value}" for name, value in variables.items()]
        fields = [
            [field] if isinstance(field, str) else list(field) for field in (goal, step, next_step, variables, errors)
        ]

        def filled(text: str) -> str:
            text = with_own_lines(text, [])
            for heading, values in zip(SCRATCH_HEADINGS, fields, strict=False):
                text = add_lines(
                    text, [own_item(one_line(value, 300)) for value in values[-20:] if value.strip()], heading
                )
            return text

        self.library.update(self.session.id, SCRATCH_MD, filled)
        self._note_first_task(goal, self.session.state.turns + 1)

    @with_memory_lock
    def add_note(self, text: str) -> None:
        line = format_item(checked_length(text))
        self.library.update(self.session.id, SCRATCH_MD, lambda old: add_lines(old, [line], "Notes"), sync=True)

    @with_memory_lock
    def set_goal(self, text: str) -> None:
        line = format_item(checked_length(text))
        self.library.ledger(self.session.id).note(goal=line)
        self.library.update(self.session.id, GOAL_MD, lambda old: add_lines(edit_items(old, lambda item: ""), [line]))

    def remember(self, text: str, everywhere: bool = False) -> str:
        """Store a fact as it is, with no model call. It is never pruned."""
        fact = NewFact("preference" if everywhere else "fact", checked_length(text))
        stored = self.facts.learn(self.session.id, fact, time.time(), by="remember")
        with self.library.locked():
            self.shared.write_index()
        return stored

    def search(self, query: str, everywhere: bool = False) -> list[Record]:
        return self.finder.search(query, everywhere)

    def forget(self, forgetting: Forgetting) -> list[str]:
        """Erase what `forgetting.matches()` showed. Returns the sessions that were out of reach."""
        with self.library.locked():
            missed = forgetting.erase()
            self.mentioned = []
            self.talk.load()
        return missed

    def erase_session(self, session: Session) -> None:
        """Take what another session taught out of the shared files and the index. Call it just before deleting it."""
        SessionTraces(self.library, session).erase()
        with self.library.locked():
            self.shared.write_index()

    def add_level(self, name: str, entries: Iterable[str] = ()) -> MemoryLevel:
        """Add agentic_memory/NAME.md as a level of memory, starting it with any of these entries that it lacks."""
        return self.shared.add_level(name, entries)

    def nearest_skill(self, query: str) -> tuple[str, str] | None:
        return self.shared.nearest_skill(query)

    def known_issue(self, error: str) -> str:
        return self.shared.known_issue(error)

    @with_memory_lock
    def rebuild(self, name: str = "") -> list[str]:
        """Restore this file, or every one, from the journal. A file with anything in it is never overwritten."""
        self.library.refresh()
        names = [name] if name else list(SESSION_MEMORY_FILES)
        empty = [name for name in names if not read_items(self.library.read(self.session.id, name))]
        for file in empty:
            self._restore(file)
        self.library.refresh()
        return [file for file in empty if read_items(self.library.read(self.session.id, file))]

    def _restore(self, name: str) -> None:
        folder, ledger = self.session.id, self.library.ledger(self.session.id)
        lines: list[str] = []
        if name in (CONVERSATION_MD, EPISODES_MD):
            self.talk.rebuild(name)
        elif name == MEMORY_MD:
            lost = {gone["text"]: gone["notes"] for gone in ledger.gone if gone["reason"] == "emptied"}
            self.library.write_facts(folder, lost, {})
            self.library.write_facts("", {text: n for text, n in lost.items() if n.get("kind") == "preference"}, {})
        elif name == CONTEXT_MD:
            self._describe_workspace(text_key(self.session.project + sys.platform)[:6])
        elif name == GOAL_MD:
            lines = [ledger.goal] if ledger.goal else []
        elif name == SUMMARY_MD:
            stored = next(self.session.journal.backwards("summary"), {}).get("lines")
            lines = stored if stored and has_type(stored, list[str]) else []
        elif name == ARCHIVE_MD:
            gone = ledger.journal.read("fact_gone")
            lines = [
                format_item(row["text"], {"why": row["reason"], "at": row["at"]})
                for row in gone
                if row["reason"] in ("pruned", "replaced")
            ]
        self.library.update(folder, name, lambda text: add_lines(text, lines))

    def close(self) -> None:
        with contextlib.suppress(AgenticError), self.library.locked():  # the ledger's file is only a cache
            self.library.ledger(self.session.id).save()
        self.library.close_index()


def moment_after(retractions: Sequence[Retraction]) -> float:
    """Now, but surely later than any edit that was just noticed: what is said after an edit is not undone by it."""
    return round(max([time.time(), *(retraction.at + 0.002 for retraction in retractions)]), 3)


def checked_length(text: str) -> str:
    if len(text) > MAX_FACT_CHARS or not flatten(text):
        remedy = "Put longer text in a file of the workspace, such as AGENTS.md."
        raise UsageError(f"This takes from 1 to {MAX_FACT_CHARS:,} characters.", remedy)
    return text
