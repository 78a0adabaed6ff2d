"""save_chart: labelled numbers as an SVG, or in another format by matplotlib, and as bars in the output."""

from __future__ import annotations

import math
import numbers
import os
from typing import Any

from agentic.base.paths import free_name
from worker.helpers.chart_svg import CHART_COLOURS, SVG_START, Chart, chart_number, chart_svg
from worker.run.facts import note_fact
from worker.text.reading import clipped, helper_path, read_unzipped, regular_path

MAX_CHART_LABELS = 1000
PRINTED_BARS, PRINTED_BAR_WIDTH = 20, 30
CHART_DATA = "data must be {label: number}, or rows of a label and its numbers, as SELECT month, SUM(x) gives"


def save_chart(data: Any, path: Any = None, title: str = "", kind: str = "bar") -> None:
    """save_chart(data, path, title="", kind="bar"): draw a query's rows or {label: number}; or "line", "pie"."""
    if isinstance(data, (str, os.PathLike)):  # called as write_table is
        data, path = path, data
    if kind not in ("bar", "line", "pie"):
        raise ValueError(f'kind is "bar", "line" or "pie", not {kind!r}')
    chart = Chart(*chart_series(chart_rows(data)), str(title or ""), kind)
    check_chart(chart)
    path = chart_path(path)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if path.lower().endswith(".svg"):
        drawing = chart_svg(chart)
        with open(path, "w", encoding="utf-8") as file:
            file.write(drawing)
    else:
        draw_by_matplotlib(chart, path)
    note_figure(path)
    print(*printed_bars(chart), f"Saved {path}", sep="\n")


def note_figure(path: str) -> None:
    note_fact("figure", file=os.path.realpath(path))


def chart_path(given: Any) -> str:
    """A name that the code did not give never takes the place of a file of the user's."""
    import importlib.util

    if given is None:
        return free_name("chart.svg")
    path = regular_path(helper_path(given))
    stem, suffix = os.path.splitext(path)
    if suffix.lower() == ".svg" or (suffix and importlib.util.find_spec("matplotlib")):
        return path
    path = stem + ".svg"
    if os.path.isfile(path) and read_unzipped(path, len(SVG_START)) == SVG_START.encode():
        return path
    return free_name(path)


def chart_rows(data: Any) -> list[dict[Any, Any]]:
    """From rows, pairs, a mapping, or pandas' Series or DataFrame."""
    if hasattr(data, "iterrows"):
        data = data.reset_index(drop=not any(data.index.names)).to_dict("records")
    elif hasattr(data, "items") and not isinstance(data, list):
        data = data.items()
    try:
        return [dict(row.items() if hasattr(row, "items") else enumerate(row)) for row in data]
    except TypeError:
        raise ValueError(CHART_DATA) from None


def chart_value(cell: Any) -> float | None:
    return None if cell is None or cell == "" else float(cell)


def holds_numbers(cells: list[Any], as_text: bool = False) -> bool:
    try:
        values = list(map(chart_value, cells))
    except (TypeError, ValueError):
        return False
    typed = any(isinstance(cell, numbers.Number) for cell in cells)
    return any(value is not None for value in values) and (typed or as_text)


def chart_label(cell: Any) -> str:
    return " ".join(str("" if cell is None else cell).split()) or "(empty)"


def chart_series(rows: list[dict[Any, Any]]) -> tuple[list[str], dict[str, list[float | None]]]:
    """The labels, and a series for each column of numbers. Rows of (label, group, number) give one for each group."""
    if not rows:
        raise ValueError("there are no rows, and so no numbers to draw")
    columns = {name: [row.get(name) for row in rows] for name in rows[0]}
    counted = [name for name, cells in columns.items() if holds_numbers(cells)]
    counted = counted or [name for name in list(columns)[1:] if holds_numbers(columns[name], as_text=True)]
    if len(rows) == 1 and len(counted) == len(columns) > 1 and all(isinstance(name, str) for name in columns):
        return list(columns), {"": [chart_value(cells[0]) for cells in columns.values()]}  # a row of totals
    naming = [name for name in columns if name not in counted]
    if counted[:1] == list(columns)[:1] and len(counted) > 1:  # a year, or a month's number
        naming.insert(0, counted.pop(0))
    if not counted or not naming or len(naming) > 2 or (len(naming) == 2 and len(counted) > 1):
        raise ValueError(f"{CHART_DATA}. This has the columns {', '.join(map(str, columns))}")
    labels = list(map(chart_label, columns[naming[0]]))
    if len(naming) == 1:
        return labels, {str(name): list(map(chart_value, columns[name])) for name in counted}
    groups = list(map(chart_label, columns[naming[1]]))
    values = {(labels[n], groups[n]): chart_value(cell) for n, cell in enumerate(columns[counted[0]])}
    if len(values) < len(rows):
        raise ValueError(f"several rows have the same {naming[0]} and {naming[1]}; sum their numbers first")
    labels = list(dict.fromkeys(labels))
    return labels, {group: [values.get((label, group)) for label in labels] for group in dict.fromkeys(groups)}


def check_chart(chart: Chart) -> None:
    if len(chart.labels) > MAX_CHART_LABELS or len(chart.series) > len(CHART_COLOURS):
        limits = f"{MAX_CHART_LABELS:,} labels and {len(CHART_COLOURS)} series of numbers"
        raise ValueError(f"a chart takes {limits}, not {len(chart.labels):,} and {len(chart.series)}; group them first")
    if not all(map(math.isfinite, chart.values)):
        raise ValueError("a chart takes only finite numbers")
    if chart.kind == "pie":
        is_whole = (min(chart.values) < 0) != (max(chart.values) > 0)
        if not is_whole or len(chart.series) > 1 or len(chart.labels) > len(CHART_COLOURS):
            raise ValueError(
                f'a pie takes one series of up to {len(CHART_COLOURS)} numbers of one sign; use kind="bar"'
            )


def printed_bars(chart: Chart) -> list[str]:
    points = []
    for number, label in enumerate(chart.labels):
        for name, values in chart.series.items():
            points.append((clipped(f"{label}, {name}" if len(chart.series) > 1 else label, 30), values[number]))
    shown = points[:PRINTED_BARS]
    largest, width = max(map(abs, chart.values)) or 1, max(len(label) for label, _ in shown)
    lines = []
    for label, value in shown:
        if value is None:
            lines.append(f"{label:<{width}} no value")
        else:
            bar = ("#" if value >= 0 else "-") * round(abs(value) / largest * PRINTED_BAR_WIDTH)
            lines.append(f"{label:<{width}} {bar} {chart_number(value)}")
    return lines if len(points) == len(shown) else [*lines, f"and {len(points) - len(shown)} more"]


def draw_by_matplotlib(chart: Chart, path: str) -> None:
    import importlib

    def literal(text: str) -> str:
        return text.replace("$", r"\$")  # else it would start a formula

    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(8, 4.5), tight_layout=True)
    axes, places, width = figure.subplots(), range(len(chart.labels)), 0.8 / len(chart.series)
    labels = list(map(literal, chart.labels))
    for number, (name, cells) in enumerate(chart.series.items()):
        values = [math.nan if cell is None else cell for cell in cells]
        style = {"color": CHART_COLOURS[number], "label": literal(name)}
        if chart.kind == "pie":
            axes.pie([abs(cell or 0) for cell in cells], labels=labels, colors=CHART_COLOURS, autopct="%.0f%%")
        elif chart.kind == "bar":
            axes.bar([place - 0.4 + width * (number + 0.5) for place in places], values, width, **style)
        else:
            axes.plot(places, values, marker=".", **style)
    if chart.kind != "pie":
        axes.set_xticks(places[:: chart.label_step])
        axes.set_xticklabels(labels[:: chart.label_step], rotation=40, ha="right")
    if len(chart.series) > 1:
        axes.legend()
    axes.set_title(literal(chart.title))
    figure.canvas.print_figure(path)
