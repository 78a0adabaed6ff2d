"""One chart of labelled numbers: by matplotlib if it is there, else as a plain SVG, and as bars in the output."""

from __future__ import annotations

import math
import os
from typing import Any

from worker.text.reading import clipped, helper_note, helper_path, regular_path

MOST_BARS = 200
PRINTED_BARS, PRINTED_BAR_WIDTH = 20, 30
CHART_WIDTH, CHART_HEIGHT, CHART_MARGIN = 720, 420, 90
CHART_COLOUR = "#3b6ea5"


def save_chart(data: Any, path: Any = "chart.svg", title: str = "", kind: str = "bar") -> None:
    """save_chart(data, path, title="", kind="bar"): draw {label: number} as a bar or line chart."""
    import importlib.util

    if isinstance(data, (str, os.PathLike)):  # called as write_table is
        data, path = path, data
    if kind not in ("bar", "line"):
        raise ValueError(f'kind is "bar" or "line", not {kind!r}')
    points, path = chart_points(data), regular_path(helper_path(path))
    if importlib.util.find_spec("matplotlib"):
        draw_by_matplotlib(points, path, str(title), kind)
    else:
        if not path.lower().endswith(".svg"):
            helper_note(path, ["saved as SVG instead, since other formats need matplotlib"])
            path = regular_path(os.path.splitext(path)[0] + ".svg")
        with open(path, "w", encoding="utf-8") as file:
            file.write(chart_svg(points, str(title), kind))
    print(*printed_bars(points), f"Saved {path}", sep="\n")


def chart_points(data: Any) -> list[tuple[str, float]]:
    """From a mapping, from pairs, or from rows of two columns."""
    items = (
        data.items() if hasattr(data, "items") else (row.values() if hasattr(row, "values") else row for row in data)
    )
    try:
        points = [(" ".join(str(label).split()), float(value)) for label, value in items]
    except (TypeError, ValueError):
        raise ValueError("data must be {label: number}, or rows of one label and one number") from None
    if not 0 < len(points) <= MOST_BARS or not all(math.isfinite(value) for _, value in points):
        raise ValueError(f"a chart takes 1 to {MOST_BARS} finite numbers, and this has {len(points)}; group them first")
    return points


def chart_number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"


def printed_bars(points: list[tuple[str, float]]) -> list[str]:
    shown = [(clipped(label, 20), value) for label, value in points[:PRINTED_BARS]]
    largest, width = max(abs(value) for _, value in points) or 1, max(len(label) for label, _ in shown)
    lines = []
    for label, value in shown:
        bar = ("#" if value >= 0 else "-") * round(abs(value) / largest * PRINTED_BAR_WIDTH)
        lines.append(f"{label:<{width}} {bar} {chart_number(value)}")
    return lines if len(points) == len(shown) else [*lines, f"and {len(points) - len(shown)} more"]


def draw_by_matplotlib(points: list[tuple[str, float]], path: str, title: str, kind: str) -> None:
    import importlib

    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(8, 4.5), tight_layout=True)
    axes, places = figure.subplots(), range(len(points))
    (axes.bar if kind == "bar" else axes.plot)(places, [value for _, value in points], color=CHART_COLOUR)
    step = math.ceil(len(points) / 30)
    axes.set_xticks(places[::step])
    axes.set_xticklabels([label.replace("$", r"\$") for label, _ in points[::step]], rotation=40, ha="right")
    axes.set_title(title.replace("$", r"\$"))
    figure.savefig(path)


def chart_svg(points: list[tuple[str, float]], title: str, kind: str) -> str:
    low, high = min(0, *(value for _, value in points)), max(0, *(value for _, value in points))
    top, bottom, slot = 50, CHART_HEIGHT - CHART_MARGIN, (CHART_WIDTH - CHART_MARGIN - 20) / len(points)

    def height(value: float) -> float:
        return round(bottom - (value - low) / (high - low or 1) * (bottom - top), 1)

    shapes = [svg_text(CHART_WIDTH / 2, 25, title, 'text-anchor="middle" font-size="16"')]
    for value in dict.fromkeys((low, 0, high)):
        shapes.append(f'<path d="M{CHART_MARGIN} {height(value)}H{CHART_WIDTH - 20}" stroke="#bbb"/>')
        shapes.append(svg_text(CHART_MARGIN - 6, height(value) + 4, chart_number(value), 'text-anchor="end"'))
    spots = [(round(CHART_MARGIN + slot * (n + 0.5), 1), height(value)) for n, (_, value) in enumerate(points)]
    if kind == "line":
        corners = " ".join(f"{x},{y}" for x, y in spots)
        shapes.append(f'<polyline points="{corners}" fill="none" stroke="{CHART_COLOUR}" stroke-width="2"/>')
    for number, (label, value) in enumerate(points):
        x, y = spots[number]
        if kind == "bar":
            size = f'width="{slot * 0.8:.1f}" height="{abs(y - height(0)):.1f}"'
            shapes.append(f'<rect x="{x - slot * 0.4:.1f}" y="{min(y, height(0))}" {size} fill="{CHART_COLOUR}"/>')
        if len(points) <= 15:
            shapes.append(svg_text(x, min(y, height(0)) - 5, chart_number(value), 'text-anchor="middle"'))
        if number % math.ceil(len(points) / 30) == 0:
            slant = f'text-anchor="end" transform="rotate(-40 {x} {bottom + 15})"'
            shapes.append(svg_text(x, bottom + 15, clipped(label, 16), slant))
    frame = f'viewBox="0 0 {CHART_WIDTH} {CHART_HEIGHT}" font-family="sans-serif" font-size="12"'
    ground = '<path d="M0 0H9999V9999H0z" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', ground, *shapes, "</svg>\n"])


def svg_text(x: float, y: float, text: str, style: str) -> str:
    import html

    return f'<text x="{x}" y="{y}" {style}>{html.escape("".join(filter(str.isprintable, text)))}</text>'
