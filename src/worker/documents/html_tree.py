"""HTML as a tree of elements, with the end tags that pages may leave out."""

from __future__ import annotations

from typing import Any

EMPTY_TAGS = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
TABLE_PARTS = ("td", "th", "tr", "thead", "tbody", "tfoot", "caption", "colgroup")
# A start tag -> the open elements that it ends, and those that it does not look beyond.
IMPLIED_ENDS = {
    "li": (("li",), ("ul", "ol", "table")),
    "option": (("option",), ("select",)),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", "table"))),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("table",))),
    **dict.fromkeys(("thead", "tbody", "tfoot"), (TABLE_PARTS, ("table",))),
    "tr": (("td", "th", "tr", "caption", "colgroup"), ("table",)),
    **dict.fromkeys(("p", "div", "ul", "ol", "table", "h1", "h2", "h3"), (("p",), ("table", "div", "li"))),
}
MAX_PAGE_DEPTH = 150  # tags that are never closed would nest until Python's stack ends


class PageBuilder:
    """Takes the parser's events."""

    def __init__(self) -> None:
        from xml.etree import ElementTree

        self.tree = ElementTree.TreeBuilder()
        self.tree.start("page", {})
        self.open: list[str] = []

    def start(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        tag = tag.rpartition(":")[2] if tag.startswith(("m:", "mml:")) else tag
        ended, limits = IMPLIED_ENDS.get(tag, ((), ()))
        if places := self.places_of(ended, limits):
            self.close_from(places[-1])
        if tag in ("td", "th") and self.open[-1:] in (["table"], ["thead"], ["tbody"]):
            self.start("tr", [])
        self.close_from(MAX_PAGE_DEPTH)
        self.tree.start(tag, {name: value or "" for name, value in attributes})
        self.open.append(tag)
        if tag in EMPTY_TAGS:
            self.close_from(len(self.open) - 1)

    def end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2] if tag.startswith(("m:", "mml:")) else tag
        if places := self.places_of((tag,), () if tag == "table" else ("table",)):
            self.close_from(places[0])

    def places_of(self, tags: tuple[str, ...], limits: tuple[str, ...]) -> list[int]:
        """Among the open elements, the innermost first."""
        places = []
        for place in reversed(range(len(self.open) if tags else 0)):
            if self.open[place] in limits:
                break
            if self.open[place] in tags:
                places.append(place)
        return places

    def close_from(self, place: int) -> None:
        while len(self.open) > place:
            self.tree.end(self.open.pop())


def parse_page(source: str) -> Any:
    from html.parser import HTMLParser

    builder, parser = PageBuilder(), HTMLParser()
    vars(parser).update(handle_starttag=builder.start, handle_endtag=builder.end, handle_data=builder.tree.data)
    parser.feed(source)
    parser.close()
    builder.close_from(0)
    return builder.tree.end("page")
