"""Compaction: summarising old turns, so that the recent ones fit the window."""

from agentic.base.errors import ModelError
from agentic.memory.conversation import MAX_RECENT_TURNS, TURNS_AFTER_COMPACTION, RecentTalk
from agentic.memory.finder import MemoryFinder
from agentic.memory.levels import SUMMARY_MD, is_own, own_item, with_own_lines
from agentic.memory.library import with_memory_lock
from agentic.memory.markdown import add_lines, note_number, read_items
from agentic.memory.prompt import PromptMemory, surviving_messages
from agentic.memory.questions import MemoryQuestions
from agentic.memory.statements import without_retracted
from agentic.model.backend import Message
from agentic.session.turn import Turn


class Compaction:
    def __init__(self, finder: MemoryFinder, talk: RecentTalk) -> None:
        self.library, self.finder, self.talk = finder.library, finder, talk
        self.session, self.config = talk.session, finder.config
        self.budget = self.config.memory_budget  # of the latest turn

    def compact_if_due(self, model: MemoryQuestions) -> bool:
        limit = min(model.chars(self.config.compaction_token_threshold), model.chars() * 7 // 10)
        turns = self._visible()
        if (too_long := sum(map(turn_chars, turns)) > limit) or len(turns) > MAX_RECENT_TURNS:
            return self.compact(model, limit // 2 if too_long else limit)
        return False

    def compact(self, model: MemoryQuestions, keep_chars: int | None) -> bool:
        """Summarise all but the last 15 turns, or as many of those as fit. If the model fails, nothing is dropped."""
        turns = self._visible()
        kept = turns[-TURNS_AFTER_COMPACTION:]
        while keep_chars is not None and kept and sum(map(turn_chars, kept)) > keep_chars:
            del kept[0]
        if not (older := turns[: len(turns) - len(kept)]):
            return False
        messages, earlier = self._material(older)
        try:
            summaries = model.summarise(messages) if messages else []
            condensed = False
            while len(whole := " ".join(summaries if condensed else earlier + summaries)) > model.chars() // 8:
                shorter = model.summarise([Message("user", whole)])
                if len(" ".join(shorter)) >= len(whole):
                    break
                summaries, condensed = shorter, True
        except ModelError as error:
            self.library.bus.warn(f"The older talk could not be summarised, so all of it was kept. {error.cause}")
            return False
        return self._finish(older, summaries, condensed)

    def clear(self) -> None:
        self.library.update(self.session.id, SUMMARY_MD, lambda text: with_own_lines(text, []))
        self.library.ledger(self.session.id).record({"type": "summary", "lines": []})
        self.talk.drop(self.talk.visible(), front=[])

    @with_memory_lock
    def _visible(self) -> list[Turn]:
        self.library.refresh()
        return list(self.talk.visible())

    @with_memory_lock
    def _material(self, turns: list[Turn]) -> tuple[list[Message], list[str]]:
        """The words of these turns, and our earlier summaries."""
        retractions = self.library.retractions()
        messages = []
        for turn in turns:
            words = [Message(*said) for said in (("user", turn.query), ("assistant", turn.answer)) if said[1]]
            messages += surviving_messages(Turn(turn.query, messages=words, memory=turn.memory), retractions)
        items = filter(is_own, read_items(self.library.read(self.session.id, SUMMARY_MD)))
        return messages, [without_retracted(item.text, note_number(item.notes, "at"), retractions) for item in items]

    @with_memory_lock
    def _finish(self, older: list[Turn], summaries: list[str], replace: bool) -> bool:
        if self._visible()[: len(older)] != older:
            return False  # the user edited them while the model was writing
        at = f"{max((turn.memory.get('at', 0) for turn in older if turn.number), default=0):.3f}"
        lines = [own_item(text, at=at) for text in dict.fromkeys(summaries)]
        change = with_own_lines if replace else add_lines
        self.library.update(self.session.id, SUMMARY_MD, lambda text: change(text, lines), sync=True)
        ledger = self.library.ledger(self.session.id)
        whole = [line for line in self.library.read(self.session.id, SUMMARY_MD).split("\n")[1:] if line]
        ledger.record({"type": "summary", "lines": whole})
        references = [*ledger.front, *(ref for turn in older for ref in turn.memory.get("refs", ()))]
        self.talk.drop(older, front=[])
        standing = PromptMemory(self.finder, self.talk).standing_references(self.budget, set())
        ledger.note(front=[ref for ref in references if ref.startswith("=")][-1:] + standing)
        ledger.save()
        return True


def turn_chars(turn: Turn) -> int:
    return sum(len(message.content) + 15 for message in turn.messages)
