"""L1 and L3: the turns in Markdown. The journal has each turn as it was sent, and the Markdown says what counts."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from agentic.base.files import open_private, storing
from agentic.memory.exchanges import Exchange, format_exchange, read_exchanges
from agentic.memory.levels import CONVERSATION_MD, EPISODES_MD, episode_entries
from agentic.memory.library import MemoryLibrary, file_stamp
from agentic.memory.markdown import flatten
from agentic.model.backend import Message
from agentic.session.session import Session
from agentic.session.turn import Turn

MAX_RECENT_TURNS, TURNS_AFTER_COMPACTION = 20, 15


class RecentTalk:
    """The turns that are neither summarised nor cleared. Callers hold the memory lock."""

    def __init__(self, session: Session, library: MemoryLibrary) -> None:
        self.session, self.library = session, library
        self.notes: list[str] = []  # what the user typed in CONVERSATION.md outside any exchange
        self._turns: dict[int, Turn] = {}
        self._visible: tuple[str, list[Turn]] | None = None  # with the stamp of the file that they were read from

    def load(self) -> None:
        """Read the end of the journal, and write whatever a crash kept from the Markdown."""
        ledger = self.library.ledger(self.session.id)
        first = min(ledger.start, ledger.shown + 1)
        if ledger.shown > self.session.state.turns:  # the journal lost its end
            ledger.note(shown=self.session.state.turns, start=min(ledger.start, self.session.state.turns + 1))
        newest = self.session.journal.backwards("turn") if self.session.state.turns >= first else iter(())
        turns = [Turn.from_record(row) for row in itertools.takewhile(lambda row: row["number"] >= first, newest)][::-1]
        self._turns, self._visible = {turn.number: turn for turn in turns if turn.number >= ledger.start}, None
        if behind := [turn for turn in turns if turn.number > ledger.shown]:
            self.write(behind, catching_up=True)

    def write(self, turns: Sequence[Turn], catching_up: bool = False) -> None:
        """Show journaled turns in both files. Of a long import, only the end is recent."""
        folder = self.session.id
        ledger = self.library.ledger(folder)
        start = turns[-TURNS_AFTER_COMPACTION].number if len(turns) > 3 * MAX_RECENT_TURNS else ledger.start
        self._turns |= {turn.number: turn for turn in turns}
        self._turns = {number: turn for number, turn in self._turns.items() if number >= start}
        self._append_episodes(turns, catching_up or ledger.stamp != self._episodes_stamp())
        recent = [turn for turn in turns if turn.number >= start]
        self.library.update(folder, CONVERSATION_MD, lambda text: with_turns(text, recent, in_full=False))
        owes = [turn.number for turn in turns if turn.memory.get("owed")]
        ledger.note(shown=turns[-1].number, start=start, stamp=self._episodes_stamp(), owes=owes)
        if owes:
            self.library.index_ledger(folder, ledger)
        self._visible = None

    def _episodes_stamp(self) -> str:
        return file_stamp(self.session.folder / EPISODES_MD)

    def _append_episodes(self, turns: Sequence[Turn], touched: bool) -> None:
        """Only a file that someone else touched is read: it may be in another encoding, or hold these turns."""
        folder, path, index = self.session.id, self.session.folder / EPISODES_MD, self.library.index
        if touched:
            self.library.update(folder, EPISODES_MD, lambda text: with_turns(text, turns, in_full=True))
            self.library.index_file(folder, EPISODES_MD)
            return
        indexed = index.value("SELECT stamp FROM files WHERE folder = ? AND name = ?", folder, EPISODES_MD)
        current, text = indexed == self._episodes_stamp(), "".join(format_exchange(turn, True) for turn in turns)
        with storing(path), open(path, "ab", opener=open_private) as file:
            file.write(text.encode())
        if current:
            project = self.library.project_of(folder)
            index.store(folder, EPISODES_MD, self._episodes_stamp(), project, episode_entries(text), append=True)

    def visible(self) -> list[Turn]:
        """The turns that CONVERSATION.md shows, in its order and with its words."""
        ledger = self.library.ledger(self.session.id)
        if ledger.shown < self.session.state.turns:
            self.load()
        stamp = file_stamp(self.session.folder / CONVERSATION_MD)
        if self._visible and self._visible[0] == stamp:
            return self._visible[1]
        exchanges = read_exchanges(self.library.read(self.session.id, CONVERSATION_MD))
        self.notes = [text for exchange in exchanges if not exchange.number and (text := exchange.said_by("note"))]
        counted = [exchange for exchange in exchanges if not 0 < exchange.number < ledger.start]
        turns = [turn for exchange in counted if (turn := self._as_shown(exchange))]
        intact = {turn.number for turn in turns if turn is self._turns.get(turn.number)}
        struck, restored = self._turns.keys() - intact - {*ledger.struck}, intact & {*ledger.struck}
        if struck or restored:
            ledger.record({"type": "struck", "turns": sorted(struck), "restored": sorted(restored)})
            self.library.index_ledger(self.session.id, ledger)
        self._visible = stamp, turns
        return turns

    def _as_shown(self, exchange: Exchange) -> Turn | None:
        turn = self._turns.get(exchange.number)
        asking = ("user", "system", "tool", "note") if exchange.number else ("user",)
        query, answer = exchange.said_by(*asking), exchange.said_by("assistant")
        if turn and (flatten(query), flatten(answer)) == (flatten(turn.query), flatten(turn.answer)):
            return turn
        parts = [part for part in exchange.parts if part.text.strip() and part.role in (*asking, "assistant")]
        messages = [Message("assistant" if part.role == "assistant" else "user", part.text) for part in parts]
        edited = turn or Turn("", number=exchange.number, memory={"at": 1e12})
        return replace(edited, query=query, answer=answer, messages=messages, work=[]) if messages else None

    def drop(self, turns: Sequence[Turn], **noted: object) -> None:
        """Take summarised or cleared turns out of L1."""
        kept = [turn.number for turn in self.visible()[len(turns) :] if turn.number]
        start = min(kept, default=self.session.state.turns + 1)
        self.library.ledger(self.session.id).note(start=start, **noted)
        self._turns = {number: turn for number, turn in self._turns.items() if number >= start}
        self.remove(turns, before=start)

    def remove(self, turns: Sequence[Turn], before: int = 0) -> None:
        numbers, typed = {turn.number for turn in turns}, {turn.query for turn in turns if not turn.number}

        def goes(exchange: Exchange) -> bool:
            if exchange.number:
                return exchange.number in numbers or exchange.number < before
            return exchange.said_by("user") in typed

        def without(text: str) -> str:
            lines, end = text.split("\n"), None
            for exchange in reversed(read_exchanges(text)):
                if goes(exchange):
                    del lines[exchange.first : end]
                end = exchange.first
            return "\n".join(lines).rstrip("\n") + "\n"

        self.library.update(self.session.id, CONVERSATION_MD, without)

    def rebuild(self, name: str) -> None:
        in_full = name == EPISODES_MD
        turns = map(Turn.from_record, self.session.journal.read("turn")) if in_full else self._turns.values()
        self.library.update(self.session.id, name, lambda text: with_turns(text, list(turns), in_full))


def with_turns(text: str, turns: Sequence[Turn], in_full: bool) -> str:
    """The file with those of these turns that it lacks."""
    present = (
        {exchange.number for exchange in read_exchanges(text)} if turns and f"Turn {turns[0].number} " in text else ()
    )
    return text.rstrip("\n") + "\n" + "".join(format_exchange(t, in_full) for t in turns if t.number not in present)
