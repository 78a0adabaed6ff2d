"""The text that a reader of an HTML page sees."""

from __future__ import annotations

import re

from agentic.base.encoding import is_text_codec, text_encoding

UNSEEN_TAGS = ("script", "style", "template", "svg", "del", "iframe")
FURNITURE_TAGS = ("nav", "noscript")
LINE_TAGS = "br div li tr dt dd option caption figcaption summary address"
PARAGRAPH_TAGS = "p ul ol dl table pre blockquote section article header footer main aside form hr title details"
EMPTY_TAGS = "area base br col embed hr img input link meta source track wbr"


class PageText:
    """Takes the parser's events, and gathers lines."""

    def __init__(self, unseen: tuple[str, ...]) -> None:
        self.unseen = unseen
        self.parts: list[str] = []
        self.skipped: list[str] = []  # the tag that is being left out, once for each that is open
        self.verbatim = self.cells = 0

    def start(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        if self.skipped:
            if tag == self.skipped[0]:
                self.skipped.append(tag)
        elif tag in self.unseen or (tag in ("div", "span", "section") and "hidden" in dict(attributes)):
            self.skipped.append(tag)
        elif tag in ("td", "th"):
            self.text(" | " if self.cells else "")
            self.cells += 1
        elif tag == "sup":  # or a footnote's mark would join the number before it
            self.text("^")
        else:
            self.verbatim += tag == "pre"
            self.cells = 0 if tag == "tr" else self.cells
            self.part_lines(tag)
            if re.fullmatch("h[1-6]|li", tag):
                self.parts.append("- " if tag == "li" else "#" * int(tag[1]) + " ")

    def end(self, tag: str) -> None:
        if self.skipped:
            if tag == self.skipped[0]:
                self.skipped.pop()
        elif tag not in EMPTY_TAGS.split():
            self.verbatim -= tag == "pre" and self.verbatim > 0
            self.cells = 0 if tag in ("tr", "table") else self.cells
            self.part_lines(tag)

    def part_lines(self, tag: str) -> None:
        breaks = 2 if tag in PARAGRAPH_TAGS.split() or re.fullmatch("h[1-6]", tag) else int(tag in LINE_TAGS.split())
        if not breaks or not self.parts or self.parts[-1] == "- ":
            return
        if self.cells:  # a row stays one line
            self.text(" ")
            return
        if not self.parts[-1].strip("\n"):
            breaks = max(breaks, len(self.parts.pop()))
        self.parts.append("\n" * max(breaks, 1))

    def text(self, data: str) -> None:
        if not self.verbatim:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if not self.parts or self.parts[-1][-1:] in ("\n", " ", "") else data
        if data and not self.skipped:
            self.parts.append(data)


def html_text(source: str, without_menus: bool = False) -> str:
    from html.parser import HTMLParser

    page, parser = PageText(UNSEEN_TAGS + FURNITURE_TAGS if without_menus else UNSEEN_TAGS), HTMLParser()
    vars(parser).update(handle_starttag=page.start, handle_endtag=page.end, handle_data=page.text)
    parser.feed(source)
    parser.close()
    return tidy_lines("".join(page.parts))


def tidy_lines(text: str) -> str:
    """No blanks at a line's end, and no two empty lines in a row."""
    text = "\n".join(line.rstrip(" \t") for line in text.replace("\xa0", " ").replace("\xad", "").split("\n"))
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def declared_charset(data: bytes, charset: str | None = None) -> str | None:
    """The one that came with a page, else the one that it names itself, if there is such a codec."""
    declared = re.search(rb"""(?i)<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding) ?= ?["']?([\w-]+)""", data[:2048])
    name = charset or (declared[1].decode() if declared else "")
    if not is_text_codec(name):
        return None
    # Browsers read these as Windows' superset.
    return "cp1252" if name.lower() in ("iso-8859-1", "latin1", "us-ascii") else name


def decode_page(data: bytes, charset: str | None = None) -> str:
    """By its byte order mark, else by its charset, else as any text is."""
    codec = text_encoding(data)
    if not data[:4].decode(codec, "ignore").startswith("\ufeff"):
        codec = declared_charset(data, charset) or codec
    return data.decode(codec, "replace").lstrip("\ufeff").replace("\r\n", "\n")
