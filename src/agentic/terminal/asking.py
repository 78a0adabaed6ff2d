"""Questions for the user. Only a deliberate answer agrees: never Enter alone, type-ahead or a paste."""

import re
from collections.abc import Callable

from agentic.base.errors import UsageError
from agentic.base.events import Approval, Event, EventBus
from agentic.base.text import make_visible
from agentic.terminal.commands.table import COMMAND_ALIASES, COMMANDS
from agentic.terminal.console import Console, wrap_line
from agentic.terminal.keyboard import PlainLine, Typed, discard_type_ahead, keys_waiting, unbuffered_keys
from agentic.terminal.lines import LineSource, edit_text, open_in_editor
from agentic.terminal.ui import UI

APPROVAL_QUESTION = "Run it? [y/n/e/yolo]"
APPROVAL_HINT = "y runs it, n declines, e edits it first, yolo [N] stops asking. Or say what to do instead."
YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


def parse_approval(typed: Typed) -> Approval | None:
    """None for what is no answer: nothing, a slip of a finger, or a pasted yes."""
    text = typed.text.strip()
    word = text.lower().rstrip(".!")
    if YES_OR_NO.get(word) is False:
        return Approval("no")
    if yolo := re.fullmatch(r"/?yolo(?:\s+(\S+))?", word):
        counted = yolo[1] is None or re.fullmatch(r"[1-9][0-9]{0,8}", yolo[1])
        return Approval("yolo", runs=int(yolo[1] or 0)) if counted and not typed.pasted else None
    if word in ("y", "yes", "e", "edit"):
        return None if typed.pasted else Approval("yes" if word[0] == "y" else "edit")
    unclear = (len(word) < 2 and word.isascii()) or word in ("ok", "okay", "sure", "yy", "yep", "yeah", "help")
    return None if unclear else Approval("no", text)


class LineAsker:
    """Takes answers from piped lines. A command in place of an answer leaves the question open, and then runs."""

    def __init__(self, lines: LineSource, bus: EventBus, ui: UI) -> None:
        self.lines, self.bus, self.ui = lines, bus, ui

    def approve(self, code: str) -> Approval:
        while typed := self._answer(APPROVAL_QUESTION):
            approval = parse_approval(typed)
            if not (approval and approval.choice == "yolo") and self._defer_command(typed):
                break
            if approval is None:
                self._hint("A paste approves nothing. " * typed.pasted + APPROVAL_HINT)
            elif approval.choice != "edit":
                return approval
            elif edited := self._edit(code):
                return Approval("edit", edited)
        return Approval("unanswered")

    def confirm(self, question: str) -> bool | None:
        while typed := self._answer(f"{question} [y/n]"):
            word = typed.text.strip().lower()
            if word in YES_OR_NO and not typed.pasted:
                return YES_OR_NO[word]
            if self._defer_command(typed):
                break
            if word and not self.lines.interactive:  # the script did not expect this question: keep its line
                self.lines.put_back.append(typed.text)
                break
            self._hint("Type y or n.")
        return None

    def ask(self, question: str) -> str | None:
        typed = self._answer(question)
        return None if typed is None or self._defer_command(typed) else typed.text.strip()

    def _edit(self, code: str) -> str:
        try:
            edited = edit_text(code, "code.py", lambda path: open_in_editor(path, self.ui))
        except UsageError as error:
            self._hint(str(error))
            return ""
        if not edited:
            self._hint("The file was empty, so the code is as it was.")
        return edited

    def _defer_command(self, typed: Typed) -> bool:
        found = re.match(r"/(\S+)", typed.text.strip().lower())
        if typed.pasted or not found or COMMAND_ALIASES.get(found[1], found[1]) not in COMMANDS:
            return False
        self.lines.put_back.append(typed.text)
        return True

    def _answer(self, question: str) -> Typed | None:
        if self.lines.put_back:
            return None
        self.bus.notice(question)
        line = self.lines.read("")
        return None if line is None else Typed(line)

    def _hint(self, text: str) -> None:
        self.bus.notice(text)


class WatchedLine(PlainLine):
    """Tells of each key as it comes, so that the first can stop the voice."""

    def __init__(self, console: Console, on_key: Callable[[], None]) -> None:
        super().__init__(console)
        self._on_key = on_key

    def _take(self, keys: list[str]) -> bool:
        self._on_key()
        return super()._take(keys)


class TerminalAsker(LineAsker):
    """Asks on the terminal. If the events go elsewhere, the code is shown here too."""

    _explained = False

    def __init__(self, lines: LineSource, bus: EventBus, ui: UI) -> None:
        super().__init__(lines, bus, ui)
        self.show_meanwhile: Callable[[str], bool] = lambda line: False  # True if the line was dealt with

    def approve(self, code: str) -> Approval:
        if self.ui not in self.bus.listeners:
            self.ui(Event("code", {"code": code}))
            self.ui.settle()
        if not self._explained:
            self._explained = True
            self._hint(APPROVAL_HINT)
        return super().approve(code)

    def _answer(self, question: str) -> Typed | None:
        """A command that only shows something runs at once, and the question is asked again."""
        while (typed := self._read_answer(question)) and self.show_meanwhile(typed.text.strip()):
            pass
        return typed

    def _read_answer(self, question: str) -> Typed | None:
        console, taken = self.ui.console, self.lines.type_ahead.discard()
        try:
            with unbuffered_keys():
                if taken:
                    keys_waiting(0.4)  # the hand may not have finished
                if discard_type_ahead() or taken:
                    self._hint("What was typed before this question was ignored.")
                with self.ui.yielding():
                    lines = (wrap_line(line, console.width - 4) for line in make_visible(question).split("\n"))
                    return WatchedLine(console, self.lines.type_ahead.on_key).read(
                        console.paint("\n".join(lines), "bold") + " "
                    )
        except EOFError:
            return None

    def _hint(self, text: str) -> None:
        self.ui.line(text, "dim")
