"""Markdown rendered word by word as it streams, with Python highlighted and diffs coloured."""

import keyword
import re

from agentic.terminal.console import Console, WordWrapper, display_width

PYTHON_TOKEN = (
    r"(?P<dim>#[^\n]*)"
    r"|(?P<green>(?P<long>\"{3}|'{3})(?s:\\.|.)*?(?:(?P=long)|\Z)|(?P<quote>[\"'])(?:\\(?s:.)|[^\\\n])*?(?P=quote))"
    r"|(?P<cyan>\b\d[\w.]*)|(?P<magenta>\w+)"
)
# Stars are markup only where the closing ones cannot begin something, as they do in f(**a, **b), 2**3 or src/**.
MARKDOWN_SPAN = (
    r"(?<!`)(?P<ticks>`+)(?P<cyan>[^`].{0,1000}?)(?<!`)(?P=ticks)(?!`)"
    r"|(?<![0-9A-Za-z*)\]/])\*\*(?P<bold>(?![\s*])(?:[^*`]|\*(?!\*)|`[^`]*`)+)(?<![\s(\[{/])"
    r"\*\*(?![0-9A-Za-z_*(\[{]|[-.]\d)"
    r"|(?<![\w*)\]/])\*(?P<italic>\w[^*`]*)(?<![\s(\[{/])\*(?![\w*(\[{]|[-.]\w)"
)
MARKDOWN_OPENER = r"`|(?<![0-9A-Za-z*)])\*+[^\s*]"
MARKDOWN_LEAD = r" *(?:(?P<heading>#{1,6} +)|(?P<bullet>[-*+] +)|(?P<quote>> ?)|\d+[.)] +)?"
MAX_SPAN_CHARS = 300  # characters that wait for a closing mark before they are shown as they are


def highlight_python(code: str, console: Console) -> str:
    def paint(found: re.Match[str]) -> str:
        if found.lastgroup == "magenta" and not keyword.iskeyword(found[0]):
            return found[0]
        return "\n".join(console.paint(line, found.lastgroup or "") for line in found[0].split("\n"))

    return re.sub(PYTHON_TOKEN, paint, code) if console.colour else code


def colour_diff_line(line: str, console: Console) -> str:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    return console.paint(line, "bold" if line.startswith(("+++ ", "--- ")) else styles.get(line[:1], ""))


class MarkdownStream:
    """Takes a reply in pieces and returns what can be shown so far. Where colour is off, inline marks stay."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._pending = ""  # the part of the current line that is not shown yet
        self._wrapper: WordWrapper | None = None  # set once the current line is known to be prose
        self._style = ""
        self._fence = ""
        self._language = ""
        self._table: list[str] = []

    def feed(self, text: str) -> str:
        *lines, rest = (self._pending + text).split("\n")
        shown = "".join(map(self._whole_line, lines))
        settled = self._settled(rest)
        self._pending = rest[settled:]
        return shown + (self._prose(rest[:settled]) if settled else "")

    def finish(self) -> str:
        return (self.feed("\n") if self._pending or self._wrapper else "") + self._end_table()

    def _settled(self, text: str) -> int:
        """How much of an unfinished line will look the same whatever follows."""
        if self._fence or (not self._wrapper and re.match(r" *(?:\||```|~~~)", text)):
            return 0
        masked = re.sub(MARKDOWN_SPAN, lambda span: "'" * len(span[0]), text)  # so that no cut falls inside a span
        opener = re.search(MARKDOWN_OPENER, masked) if len(text) < MAX_SPAN_CHARS else None
        words = re.match(r".*[ \u3001\u3002\uff0c]", masked[: opener.start() if opener else None])
        if not words or (not self._wrapper and re.fullmatch(r"[-*+_#>\d.) ]*", words[0])):
            return 0
        return words.end()

    def _whole_line(self, line: str) -> str:
        if self._fence:
            return self._code_line(line) + "\n"
        if not self._wrapper:
            if line.lstrip().startswith("|"):
                self._table.append(line)
                return ""
            if opening := re.fullmatch(r" *(`{3,}|~{3,}) *(\w*)[^`]*", line):
                self._fence, self._language = opening[1], opening[2].lower()
                return self._end_table() + self.console.paint(line, "dim") + "\n"
            if re.fullmatch(r" *([-*_])(?: *\1){2,} *", line):
                rule = self.console.symbol("─", "-") * min(self.console.width, 40)
                return self._end_table() + self.console.paint(rule, "dim") + "\n"
        shown = self._prose(line)
        self._wrapper = None
        return shown + "\n"

    def _code_line(self, line: str) -> str:
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
            self._fence = ""
            return self.console.paint(line, "dim")
        if self._language in ("diff", "patch"):
            return colour_diff_line(line, self.console)
        return highlight_python(line, self.console) if self._language in ("python", "py", "python3") else line

    def _prose(self, text: str) -> str:
        shown, text = self._end_table(), text.replace("\t", "    ")
        if self._wrapper is None:
            found = re.match(MARKDOWN_LEAD, text)
            assert found, "the pattern matches the empty string"
            lead, text = self._lead(found), text[found.end() :]
            self._style = "bold" if found["heading"] else ""
            self._wrapper = WordWrapper(self.console.width, lead if found["quote"] else " " * len(lead))
            shown += self._wrapper.add(lead)
        return shown + self._wrapper.add(self.console.paint(self._inline(text), self._style))

    def _lead(self, found: re.Match[str]) -> str:
        if found["heading"] and self.console.colour:
            return ""
        if found["quote"]:
            return found[0].replace(">", self.console.symbol("│", ">"))
        return re.sub(r"[-*+]", self.console.symbol("•", "-"), found[0])

    def _inline(self, text: str) -> str:
        def paint(found: re.Match[str]) -> str:
            style = found.lastgroup or ""
            return self.console.paint(found[style] if style == "cyan" else self._inline(found[style]), style)

        return re.sub(MARKDOWN_SPAN, paint, text) if self.console.colour else text

    def _end_table(self) -> str:
        """Align the rows that were held back. A table too wide for the screen is shown as it was written."""
        lines, self._table = self._table, []
        if not lines:
            return ""
        cells = (re.split(r"(?<!\\)\|", line.strip()[1:].removesuffix("|")) for line in lines)
        rows = [[self._inline(cell.strip()) for cell in row] for row in cells]
        ruled = len(rows) > 1 and all(re.fullmatch(r":?-+:?", cell) for cell in rows[1])
        if not ruled or len(set(map(len, rows))) > 1:
            return "".join(line + "\n" for line in lines)
        sizes = [max(map(display_width, column[:1] + column[2:])) for column in zip(*rows, strict=True)]
        if sum(sizes) + 2 * len(sizes) - 2 > self.console.width:
            return "".join(self._inline(line) + "\n" for line in lines)
        rows[0] = [self.console.paint(cell, "bold") for cell in rows[0]]
        rows[1] = [self.console.paint(self.console.symbol("─", "-") * size, "dim") for size in sizes]
        padded = ([c + " " * (size - display_width(c)) for c, size in zip(row, sizes, strict=True)] for row in rows)
        return "".join("  ".join(row).rstrip() + "\n" for row in padded)
