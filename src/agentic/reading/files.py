"""Looking at the workspace for a question: passages from a search, the texts that it names, or an outline."""

from collections.abc import Callable, Iterable, Sequence

from agentic.base.errors import AgenticError
from agentic.base.events import EventBus
from agentic.base.text import count_of, make_visible, one_line
from agentic.execution.python_exec import PythonExec
from agentic.reading.excerpts import Excerpts
from agentic.reading.prompts import FROM_FILES, NOTES_ON_TEXT, NOTHING_FOUND
from agentic.workspace.index import WorkspaceIndex, is_worth_searching
from agentic.workspace.outline import folder_outline
from agentic.workspace.passages import Passage, PassageMatch, matches_in, passages_within, split_passages
from agentic.workspace.reading import text_of_file
from agentic.workspace.tree import searchable_files

INDEX_GLANCE_SECONDS = 0.5  # all that a turn waits for the index, unless its answer needs the rest
INDEX_DOCUMENT_SECONDS = 3  # for a question about the files: a worker starts, and reads a few
INDEX_PATIENCE_SECONDS = 60
SURE_COVER = 0.6
POINTED_TERMS = 4
NoteTaker = Callable[[str, str, str, int], str]  # of a text's name, the text, the question and the room


def is_sure(match: PassageMatch) -> bool:
    """Enough to show it for a message that may not be about the files at all."""
    return match.cover >= SURE_COVER and match.terms >= 2


def is_pointed(match: PassageMatch) -> bool:
    """A request for all of a text shares only its subject with a passage, and not this many words."""
    return match.is_good and match.terms >= POINTED_TERMS


def excerpts_of(passages: Sequence[Passage], heading: str = FROM_FILES) -> Excerpts:
    text = "\n\n".join(passage.shown() for passage in passages)
    return Excerpts(heading.format(text=text) if text else "", tuple(passages))


def without_repeats(excerpts: Excerpts, shown: Iterable[str]) -> str:
    """Its text, less the passages that are in view already."""
    text, in_view = excerpts.text, "".join("".join(shown).split())
    for passage in excerpts.passages if in_view else ():
        if "".join(passage.text.split()) in in_view:
            text = text.replace(passage.shown(), "")
    return text.rstrip()


class TextReading:
    """For one question, on texts that are at hand."""

    def __init__(
        self, question: str, earlier: str, room: int, other_words: Callable[[], str], take_notes: NoteTaker
    ) -> None:
        """`earlier` are the questions that it follows, which may name what it only calls "it"."""
        self.question, self.room = f"{earlier}\n{question}".strip(), room
        self._latest, self._other_words, self._take_notes = question, other_words, take_notes

    def best_matches(self, search: Callable[[str], list[PassageMatch]]) -> list[PassageMatch]:
        """The user's words need not be the text's, so where they find little the model gives others."""
        matches = search(self.question)
        if not (matches and matches[0].is_good) and (words := self._other_words()):
            matches = search(f"{self.question} {words}")
        if self._latest == self.question:
            return matches
        # What answered the earlier questions comes after what bears on this one, which may be on another file.
        own = {match.passage: match for match in search(self._latest)}
        found = {match.passage for match in matches}
        matches = [*matches, *(match for match in own.values() if match.passage not in found and is_sure(match))]
        sure = {passage for passage, match in own.items() if is_sure(match)}
        return sorted(matches, key=lambda match: (match.passage not in sure, match.passage not in own))

    def read(self, texts: dict[str, str], whole: bool, heading: str = FROM_FILES) -> Excerpts:
        """All of them if they are short; else the passages that match; else notes on all, taken in pieces."""
        passages = [passage for name, text in texts.items() for passage in split_passages(name, text)]
        if sum(map(len, texts.values())) <= self.room * (3 if whole else 1.5):
            shown = "\n\n".join(f"[{name}]\n{text.strip() or '(no text)'}" for name, text in texts.items())
            return Excerpts(heading.format(text=make_visible(shown.replace("\f", ""))), tuple(passages))
        whole = whole and not any(map(is_pointed, matches_in(passages, self.question)[:1]))
        if not whole and (matches := self.best_matches(lambda words: matches_in(passages, words))):
            return excerpts_of(passages_within(matches, self.room), heading)
        room = 2 * self.room // len(texts)
        notes = [
            NOTES_ON_TEXT.format(name=name, notes=self._take_notes(name, text, self.question, room))
            for name, text in texts.items()
        ]
        return Excerpts(heading.format(text=make_visible("\n\n".join(notes))), tuple(passages))


class FolderSearch:
    def __init__(self, tool: PythonExec, index: WorkspaceIndex, bus: EventBus) -> None:
        self._tool, self._index, self._bus = tool, index, bus

    def at_a_glance(self, question: str, seconds: float = INDEX_GLANCE_SECONDS) -> list[PassageMatch]:
        """What the index has by now."""
        if not is_worth_searching(question):
            return []
        self._index.refresh()
        self._index.wait(seconds)
        return self._index.search(question)

    def best_file(self, message: str) -> list[str]:
        """The one whose text matches it well, if there is one."""
        matches = self.at_a_glance(message, INDEX_DOCUMENT_SECONDS)
        return [match.passage.path for match in matches[:1] if match.is_good]

    def read_named(self, names: Sequence[str], reading: TextReading, whole: bool) -> Excerpts:
        """Nothing at all for files that hold no text, such as pictures."""
        found = {name: text_of_file(self._tool, name) for name in names}
        unread = {name: file.problem for name, file in found.items() if file.problem}
        texts = {name: file.text for name, file in found.items() if file.text}
        if unread and not texts:
            raise AgenticError(unread_line(unread))
        return (
            reading.read(texts, whole)._replace(gaps=(unread_line(unread),) if unread else ()) if texts else Excerpts()
        )

    def search(self, reading: TextReading) -> Excerpts:
        """With no passage, its text says that nothing was found."""
        index = self._index
        if not index.wait(INDEX_DOCUMENT_SECONDS, self._bus) and not any(
            map(is_sure, index.search(reading.question)[:1])
        ):
            index.wait(INDEX_PATIENCE_SECONDS, self._bus)
        passages = passages_within(reading.best_matches(index.search), reading.room)
        gaps = [unread_line(unread)] if (unread := index.unread()) else []
        gaps += [f"The search was not complete: {gap}."] if (gap := index.gap()) else []
        if passages:
            return excerpts_of(passages)._replace(gaps=tuple(gaps))
        remark = f"A search of {count_of(len(index.paths), 'file')} found nothing on this."
        return Excerpts(NOTHING_FOUND, gaps=tuple(gaps), remark=remark)

    def outline(self, paths: Sequence[str], room: int) -> Excerpts:
        files = searchable_files(self._tool.workspace)[0]
        inside = tuple(path for path in paths if path.endswith("/") and path != "./") or ("",)
        unread = {}

        def read(path: str) -> str:
            text, problem = text_of_file(self._tool, path, 100_000)
            unread.update({path: problem} if not text and problem else {})
            return text

        text = folder_outline([path for path in files if path.startswith(inside)], read, room)
        return Excerpts(FROM_FILES.format(text=text) if text else "", gaps=(unread_line(unread),) if unread else ())


def unread_line(unread: dict[str, str]) -> str:
    """Each reason once, with a few of its files."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in unread.items():
        by_reason.setdefault(reason, []).append(one_line(path, 120))
    lines = []
    for reason, paths in list(by_reason.items())[:3]:
        more = f" and {count_of(len(paths) - 3, 'more file')}" if len(paths) > 3 else ""
        lines.append(f"{', '.join(paths[:3])}{more} could not be read: {reason}.")
    return " ".join(lines)
