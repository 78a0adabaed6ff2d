"""The two listeners that print: one for people and one for scripts."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agentic.base.events import Event
from agentic.base.text import count_of, format_size, make_visible, one_line
from agentic.session.turn import EVIDENCE_WORDS
from agentic.terminal.console import Console, display_width, wrap_line
from agentic.terminal.markdown import MarkdownStream, colour_diff_line, highlight_python

SHOWN_OUTPUT_CHARS = 20_000  # of one run; past it only the end is shown, unless /verbose is on
SHOWN_OUTPUT_TAIL = 1500
SILENCE_REPORT_SECONDS = 15  # between lines that say "still waiting", where a line cannot be redrawn
STEP_STYLES = {"completed": "green", "blocked": "red", "in_progress": "bold"}
EventData = dict[str, Any]


class JsonLines:
    """--json: each event is one line of ASCII, whatever the locale."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            self.console.write(json.dumps({"event": event.kind, **event.data}, default=str) + "\n")


def closing_line(data: EventData, separator: str) -> str:
    parts = [f"{data.get('seconds') or 0:.1f} s"]
    if data.get("tokens_per_second"):
        parts.append(f"{data['tokens_per_second']:.0f} tok/s")
    if data.get("window_used"):
        parts.append(f"window {data['window_used']:.0%}")
    return separator.join(parts)


class UI:
    """Renders events, from any thread. With `answers`, the answer alone goes there and the rest to `console`."""

    def __init__(self, console: Console, errors: Console | None = None, answers: Console | None = None) -> None:
        self.console = console
        self.errors = errors or console
        self.answers = answers
        self.verbose = False
        self.workspace: Callable[[], Path] | None = None
        self.idle_prompt: Callable[[], str] | None = None  # the prompt, while nothing is typed after it
        self._lock = threading.RLock()
        self._held: list[Event] | None = None
        self._flow = ""  # the kind of the events that are streaming now
        self._flow_began = 0.0
        self._markdown = MarkdownStream(console)
        self._unshown = ""  # the end of long output
        self._said = ""  # the latest reply, if no more work has followed it
        self._flow_chars = 0
        self._ran_code = False  # in this turn
        self._printed = self._changed = ""  # by the latest run
        self._provisional: tuple[str, str] | None = None  # the result on screen, and its account
        self._label, self._since, self._reported = "", 0.0, 0.0
        self._clock: threading.Thread | None = None

    def __call__(self, event: Event) -> None:
        with self._lock:
            if self._held is None:
                self._render(event)
            elif event.kind in ("notice", "remembered") and self.idle_prompt and (prompt := self.idle_prompt()):
                self.console.send("\r" + " " * display_width(prompt) + "\r")
                self._render(event)
                self.console.send(prompt)
            elif event.kind in ("notice", "remembered", "error"):
                self._held.append(event)

    @contextlib.contextmanager
    def yielding(self) -> Iterator[None]:
        """Leave the screen to someone who types. What would garble their line waits until they finish."""
        with self._lock:
            self._end_flow()
            self.console.status("")
            outer, self._held = self._held, []
        try:
            yield
        finally:
            with self._lock:
                held, self._held, self._since = self._held or [], outer, time.monotonic()
                for event in held:
                    self(event)

    def settle(self) -> None:
        """Finish whatever was streaming, and stop the clock."""
        with self._lock:
            self._end_flow()
            self._wait("")

    def line(self, text: str, style: str = "") -> None:
        with self._lock:
            self.console.end_line()
            self.console.write(self._lines(text, style, self.console))

    def _render(self, event: Event) -> None:
        if event.data.get("folded") and not self.verbose and event.kind != "waiting":
            return
        if event.kind not in (self._flow, "reply"):
            self._end_flow()
        if show := getattr(self, "_on_" + event.kind, None):
            show(event.data)
        if event.kind in ("route", "step", "phase", "code", "answer"):
            self._said = ""

    @staticmethod
    def _lines(text: str, style: str, console: Console) -> str:
        lines = make_visible(text).rstrip("\n").split("\n")
        wrapped = (wrap_line(line, console.width) if console.live else line for line in lines)
        return "".join(console.paint(line, style) + "\n" for line in wrapped)

    def _begin_flow(self, kind: str) -> None:
        if self._flow != kind:
            self._flow, self._flow_began, self._flow_chars = kind, time.monotonic(), 0
            self._markdown = MarkdownStream(self.console)

    def _end_flow(self) -> None:
        flow, unshown, self._flow, self._unshown = self._flow, self._unshown, "", ""
        if flow == "text":
            self.console.write(self._markdown.finish())
        elif flow == "thinking" and not self.verbose:
            self.line(f"thought for {time.monotonic() - self._flow_began:.1f} s", "dim")
        elif flow == "output" and unshown:
            if (skipped := self._flow_chars - SHOWN_OUTPUT_CHARS - len(unshown)) > 0:
                self.line(f"[... {skipped:,} characters not shown ...]", "dim")
            self._write_output(unshown)
        self.console.end_line()

    def _wait(self, label: str) -> None:
        """Count the seconds under this label, until another replaces it."""
        if label != self._label:
            self._label, self._since, self._reported = label, time.monotonic(), 0
            self.console.status("")
        if label and self.console.is_terminal and not self._clock:
            self._clock = threading.Thread(target=self._run_clock, daemon=True)
            self._clock.start()

    def _run_clock(self) -> None:
        while True:
            time.sleep(0.25)
            with self._lock:
                if not self._label:
                    self._clock = None
                    return
                seconds = time.monotonic() - self._since
                if self._held is not None or seconds < 0.2:
                    continue
                text = f"{one_line(make_visible(self._label), self.console.width - 10)} {seconds:.0f} s"
                self.console.status(text)
                if not self.console.live and seconds > self._reported + SILENCE_REPORT_SECONDS:
                    self._reported = seconds
                    self.line(text)

    def _on_waiting(self, data: EventData) -> None:
        self._wait(data["label"])

    def _on_progress(self, data: EventData) -> None:
        self._wait("")
        done, total, label = data.get("done") or 0, data.get("total") or 0, one_line(make_visible(data["label"]))
        share = min(done / total, 1) if total else 0
        figures = f"{share:.0%} of {format_size(total)}" if total else format_size(done) if done else ""
        if self.console.live:
            cells = self.console.width // 5 if total else 0
            bar = (self.console.symbol("█", "#") * int(share * cells)).ljust(cells, self.console.symbol("░", "."))
            self.console.status(" ".join(filter(None, (bar, figures, label))))
        elif self._flow != "progress" or self._flow_chars != int(share * 10):  # a log gets a line for each tenth
            self.line(f"{label} {figures}")
        self._flow, self._flow_chars = "progress", int(share * 10)

    def _on_thinking(self, data: EventData) -> None:
        self._begin_flow("thinking")
        self._wait("" if self.verbose else "thinking")
        if self.verbose:
            self.console.write(self.console.paint(make_visible(data["text"]), "dim"))

    def _on_text(self, data: EventData) -> None:
        self._begin_flow("text")
        text = data["text"] if self._flow_chars else data["text"].lstrip("\r\n")
        self._said = (self._said if self._flow_chars else "") + text
        self._flow_chars += len(text)
        self._wait("writing" if self.answers or self.console.live else "")
        if not self.answers:
            self._write_reply(text)

    def _write_reply(self, text: str) -> None:
        text = make_visible(text.replace("\r\n", "\n"))
        self.console.write(self._markdown.feed(text) if self.console.live else text)

    def _on_code(self, data: EventData) -> None:
        if self.answers:  # the reply was held back, since it is progress only if code follows it
            self._write_reply(self._said)
        self.console.write(self._markdown.finish())
        self.console.end_line()
        console, dash = self.console, self.console.symbol("─", "-")
        code, width = make_visible(data["code"]).rstrip("\n"), min(console.width, 80)
        length = code.count("\n") + 1  # named at the bottom, when the top may have scrolled away
        top, bottom = f"{dash * 2} python ", f"{dash * 2} {length:,} lines " * (length > 20)
        console.write(f"{console.paint(top.ljust(width, dash), 'dim')}\n{highlight_python(code, console)}\n")
        self.line(bottom.ljust(width, dash), "dim")
        self._printed = self._changed = ""
        if not data.get("folded"):
            self._provisional = None
        self._wait("running")

    def _on_output(self, data: EventData) -> None:
        self._begin_flow("output")
        text = data["text"].replace("\r\n", "\n")
        room = len(text) if self.verbose else max(SHOWN_OUTPUT_CHARS - self._flow_chars, 0)
        self._flow_chars += len(text)
        self._printed = (self._printed + text)[-SHOWN_OUTPUT_CHARS:]
        self._write_output(text[:room])
        self._unshown = (self._unshown + text[room:])[-SHOWN_OUTPUT_TAIL:]

    def _write_output(self, text: str) -> None:
        """A gutter keeps what code prints from passing for a question of ours."""
        gutter = self.console.paint(self.console.symbol("│", "|"), "dim") + " "
        if text:
            lines = re.sub(r"\n(?!\Z)", lambda _: "\n" + gutter, make_visible(text))
            self.console.write(gutter * self.console.at_line_start + lines)

    def _on_result(self, data: EventData) -> None:
        self._ran_code = True
        self._wait("")
        if not data.get("ok"):
            self.line(f"{self.console.symbol('✗', 'x')} {data.get('error') or 'failed'}", "red")
        elif self.verbose:
            self.line(f"ran in {data.get('seconds') or 0:.2f} s", "dim")

    def _on_changes(self, data: EventData) -> None:
        self._changed = data["text"]
        self.line(data["text"], "bold")
        folder = self.workspace() if self.workspace else None
        with contextlib.suppress(OSError):  # the current folder may be gone
            if folder and not folder.samefile("."):  # or the relative paths above are all that is needed
                for name in list(data.get("created") or ())[:5]:
                    self.console.write(self.console.paint(make_visible(f"  {folder / name}"), "dim") + "\n")

    def _on_diff(self, data: EventData) -> None:
        self._wait("")
        self.console.end_line()
        for line in make_visible(data["text"].replace("\r\n", "\n")).rstrip("\n").split("\n"):
            self.console.write(colour_diff_line(line, self.console) + "\n")

    def _on_provisional(self, data: EventData) -> None:
        self._wait("")
        if not self.answers:
            self._show_result(data["text"], data["account"])
            self._provisional = data["text"], data["account"]

    def _show_result(self, text: str, account: str) -> None:
        """As it is, with no wrapping. What has just been shown of a run is not repeated."""
        self.console.end_line()
        if text.lower() != f"{self._changed.lower()}." and ("\n" not in text or text != self._printed.strip()):
            self.console.write(self.console.paint(make_visible(text), "" if "\n" in text else "bold") + "\n")
        self._show_account(account)

    def _show_account(self, account: str) -> None:
        if account:
            self.line(account.replace(" · ", self.console.symbol(" · ", ", ")), "cyan")

    def _on_answer(self, data: EventData) -> None:
        self._wait("")
        text, account, status = data["text"].strip("\n"), data.get("account") or "", data["status"]
        provisional, self._provisional = self._provisional, None
        if self.answers:
            self.answers.write(make_visible(text) + "\n" if text else "")
            self._show_account(account)
        elif data.get("preformatted") and status != "done":
            self.line(text)
            self._show_account(account)
        elif data.get("preformatted"):
            if provisional != (text, account):
                self._show_result(text, account)
        else:
            if not data.get("streamed"):
                self._on_text({"text": text.removeprefix(self._said.strip() + "\n")})  # only its sources may be new
                self.settle()
            self._show_account(account)
        self._printed = self._changed = ""
        if not text and not data.get("seconds"):  # the turn never began, and an error says why
            return
        separator = self.console.symbol(" · ", ", ")
        style = {"done": "dim", "paused": "yellow"}.get(status, "red")
        evidence = EVIDENCE_WORDS.get(data.get("checked", ""), "") if self._ran_code else ""
        lead, self._ran_code = evidence if status == "done" else status, False
        self.line(separator.join(filter(None, [lead, closing_line(data, separator)])), style)

    def _on_info(self, data: EventData) -> None:
        self._wait("")
        console, text = self.answers or self.console, data["text"]
        if re.search(r"(?m)^--- .*\n\+\+\+ ", text):
            lines = make_visible(text).rstrip("\n").split("\n")
            console.write("".join(colour_diff_line(line, console) + "\n" for line in lines))
        else:
            styled = ((line, "bold" if re.match(r"#+ ", line) else "") for line in text.rstrip("\n").split("\n"))
            console.write("".join(self._lines(line, style, console) for line, style in styled))

    def _on_search(self, data: EventData) -> None:
        hits = [
            f"{number}. {one_line(hit['text'], 300)}\n   {hit['level']}, {hit['session']}"
            for number, hit in enumerate(data["hits"], 1)
        ]
        self._on_info({"text": "\n".join(hits) or f"Nothing in memory matches {data['query']!r}."})

    def _on_notice(self, data: EventData) -> None:
        self.line(data["text"], "yellow" if data.get("level") == "warning" else "dim")

    def _on_error(self, data: EventData) -> None:
        self._wait("")
        text, remedy = data["text"], data.get("remedy") or ""
        self.errors.write(self._lines(text if remedy in text else f"{text} {remedy}", "red", self.errors))

    def _on_remembered(self, data: EventData) -> None:
        self.line(f"remembered: {one_line(data['text'], 200)}", "dim")

    def _on_step(self, data: EventData) -> None:
        status = data["status"]
        note = "" if status == "in_progress" else f" ({status})"
        self.line(f"Step {data['number']}/{data['total']}: {data['text']}{note}", STEP_STYLES.get(status, "dim"))

    def _on_phase(self, data: EventData) -> None:
        text = data.get("text") or ""
        self.line((":\n" if "\n" in text else ": ").join(filter(None, (data["name"], text))), "dim")

    def _on_check(self, data: EventData) -> None:
        if not data["ok"] or self.verbose:
            self.line(data.get("text") or "The checks passed.", "dim" if data["ok"] else "yellow")

    def _on_route(self, data: EventData) -> None:
        if self.verbose:
            self.line(f"{data['type']}, for the {data['agent']}, at the {data['think']} level", "dim")

    def _on_reply(self, data: EventData) -> None:
        if self.verbose:
            if not self.answers:
                self._end_flow()
            read, written = data.get("prompt_tokens") or 0, data.get("reply_tokens") or 0
            self.line(f"{count_of(read, 'token')} in, {written:,} out, {data.get('seconds') or 0:.1f} s", "dim")
