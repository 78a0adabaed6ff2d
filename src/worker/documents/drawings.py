"""The figures behind an Office chart, and the words of a SmartArt diagram."""

from __future__ import annotations

import datetime
import re
from typing import Any

from worker.documents.archive import local_attribute, whole_number
from worker.documents.markup import SpanningCell, table_text


def drawing_words(element: Any) -> str:
    if element is None:
        return ""
    lines = ["".join(text.text or "" for text in line.iterfind(".//{*}t")) for line in element.iterfind(".//{*}p")]
    return " ".join(lines or [value.text or "" for value in element.iterfind(".//{*}v")]).strip()


def office_chart_text(chart: Any) -> str:
    """A table with a row for each category. Empty if the file does not hold the figures."""
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}  # series by their categories
    for series in chart.iterfind(".//{*}ser"):
        labels = chart_points(series, "cat") or chart_points(series, "xVal")
        if values := chart_points(series, "val") or chart_points(series, "yVal"):
            tables.setdefault(tuple(labels.items()), []).append((drawing_words(series.find("{*}tx")), values))
    if not tables:
        return ""
    titles = filter(None, map(drawing_words, chart.iterfind(".//{*}title")))
    text = " ".join(["[Chart]", "; ".join(titles)]) + "\n"
    for categories, columns in tables.items():
        labels, rows = dict(categories), [["", *(name for name, _ in columns)]]
        for place in sorted({place for _, values in columns for place in values}):
            rows.append([labels.get(place, str(place + 1)), *(values.get(place, "") for _, values in columns)])
        text += table_text([list(map(SpanningCell, row)) for row in rows])
    return text


def chart_points(series: Any, tag: str) -> dict[int, str]:
    source = series.find("{*}" + tag)
    if source is None:
        return {}
    style = re.sub(r'"[^"]*"|\[[^\]]*\]|\\.', "", source.findtext(".//{*}formatCode") or "")
    points: dict[int, str] = {}
    for level in source.findall(".//{*}lvl") or [source]:  # a category may have groups above it
        own = {whole_number(pt.get("idx"), 0): pt.findtext("{*}v") or "" for pt in level.iterfind(".//{*}pt")}
        group = ""
        for place in sorted(points or own):
            group = own.get(place, group)
            points[place] = f"{shown_number(group, style)} {points.get(place, '')}".strip()
    return points


def shown_number(text: str, style: str) -> str:
    try:
        if "%" in style:
            return f"{float(text) * 100:.12g}%"
        if re.search("(?i)[dy]|mmm", style):
            return str(datetime.date(1899, 12, 30) + datetime.timedelta(float(text)))
        return f"{float(text):.15g}" if style else text
    except (ValueError, OverflowError):
        return text


def diagram_text(diagram: Any) -> str:
    """An outline, since the diagram's shape says what belongs to what."""
    points = {point.get("modelId"): point for point in diagram.iterfind("{*}ptLst/{*}pt")}
    words = {key: drawing_words(point.find("{*}t")) for key, point in points.items()}
    links = [link for link in diagram.iterfind("{*}cxnLst/{*}cxn") if link.get("type", "parOf") == "parOf"]
    children: dict[str, list[str]] = {}
    for link in sorted(links, key=lambda link: whole_number(link.get("srcOrd"), 0)):
        children.setdefault(link.get("srcId"), []).append(link.get("destId"))
    lines: list[str] = []

    def outline(key: str, indent: str) -> None:
        if key in words:
            if text := words.pop(key):
                lines.append(f"{indent}- {text}")
                indent += "  "
            for child in children.get(key, ()):
                outline(child, indent)

    for key in sorted(points, key=lambda key: local_attribute(points[key], "type") != "doc"):
        outline(key, "")
    return "\n".join(["[Diagram]", *lines]) if lines else ""
