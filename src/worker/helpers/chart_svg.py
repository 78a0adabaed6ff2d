"""Drawing a bar, line or pie chart as SVG, with no package."""

from __future__ import annotations

import math
from typing import NamedTuple

from worker.text.reading import clipped

CHART_HEIGHT, PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 420, 90, 700, 50, 330
LEGEND_WIDTH = 200
CHART_COLOURS = (
    "#3b6ea5", "#e8892b", "#4f9d55", "#cf4446", "#8e6bb5", "#8c6046", "#dd7fb8", "#777777", "#b5b534", "#35b3c4",
    "#a6c3e6", "#f7c489", "#a5d89b", "#f4a3a0", "#c9b6dd", "#c9a698", "#f5c4dc", "#c4c4c4", "#dcdc94", "#a3dbe3",
)  # fmt: skip
SVG_START = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 '


class Chart(NamedTuple):
    labels: list[str]
    series: dict[str, list[float | None]]  # None is a label without a value
    title: str
    kind: str

    @property
    def values(self) -> list[float]:
        return [value for values in self.series.values() for value in values if value is not None]

    @property
    def label_step(self) -> int:
        """Only every so many labels fit under the axis."""
        return math.ceil(len(self.labels) / 30)


def chart_number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"


def chart_svg(chart: Chart) -> str:
    width = PLOT_RIGHT + 20
    shapes = [svg_text(width / 2, 25, chart.title, 'text-anchor="middle" font-size="16"')]
    if chart.kind == "pie":
        shapes += pie_shapes(chart)
    else:
        shapes += plot_shapes(chart)
    if len(chart.series) > 1:
        shapes += legend_shapes([clipped(name, 24) for name in chart.series], width)
        width += LEGEND_WIDTH
    start = f'{SVG_START}{width} {CHART_HEIGHT}" font-family="sans-serif" font-size="12">'
    return "\n".join([start, '<path d="M0 0H9999V9999H0z" fill="white"/>', *shapes, "</svg>\n"])


def axis_ticks(values: list[float]) -> list[float]:
    """Round numbers that span the values and zero."""
    low, high = min(0, *values), max(0, *values)
    if low == high:
        return [0, 1]
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 7)
    return [number * step for number in range(math.floor(low / step), math.ceil(high / step) + 1)]


def plot_shapes(chart: Chart) -> list[str]:
    ticks, slot = axis_ticks(chart.values), (PLOT_RIGHT - PLOT_LEFT) / len(chart.labels)
    middles = [round(PLOT_LEFT + slot * (number + 0.5), 1) for number in range(len(chart.labels))]
    bar_width = slot * 0.8 / len(chart.series)

    def height(value: float) -> float:
        return round(PLOT_BOTTOM - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (PLOT_BOTTOM - PLOT_TOP), 1)

    shapes = []
    for tick in ticks:
        shapes.append(f'<path d="M{PLOT_LEFT} {height(tick)}H{PLOT_RIGHT}" stroke="{"#ddd" if tick else "#888"}"/>')
        shapes.append(svg_text(PLOT_LEFT - 6, height(tick) + 4, chart_number(tick), 'text-anchor="end"'))
    for number, values in enumerate(chart.series.values()):
        colour = CHART_COLOURS[number]
        shift = bar_width * (number + 0.5) - slot * 0.4 if chart.kind == "bar" else 0
        spots = [(middles[n] + shift, height(value), value) for n, value in enumerate(values) if value is not None]
        if chart.kind == "line":
            corners = " ".join(f"{x},{y}" for x, y, _ in spots)
            shapes.append(f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="2"/>')
        for x, y, value in spots:
            top = y
            if chart.kind == "bar":
                top, size = min(y, height(0)), f'width="{bar_width:.2f}" height="{abs(y - height(0)):.1f}"'
                shapes.append(f'<rect x="{x - bar_width / 2:.2f}" y="{top}" {size} fill="{colour}"/>')
            else:
                shapes.append(f'<circle cx="{x}" cy="{y}" r="2" fill="{colour}"/>')
            if len(chart.labels) * len(chart.series) <= 15:
                shapes.append(svg_text(x, top - 5, chart_number(value), 'text-anchor="middle"'))
    for number in range(0, len(middles), chart.label_step):
        x, y = middles[number], PLOT_BOTTOM + 15
        slant = f'text-anchor="end" transform="rotate(-40 {x} {y})"'
        shapes.append(svg_text(x, y, clipped(chart.labels[number], 16), slant))
    return shapes


def pie_shapes(chart: Chart) -> list[str]:
    def rim(share: float) -> str:
        return f"{220 + 170 * math.sin(share * math.tau):.1f} {225 - 170 * math.cos(share * math.tau):.1f}"

    [values], shapes, names, start = chart.series.values(), [], [], 0.0
    for number, value in enumerate(values):
        share = abs((value or 0) / sum(chart.values))
        # Two arcs, since one cannot draw a whole circle.
        arcs = "".join(f"A170 170 0 0 1 {rim(start + part)}" for part in (share / 2, share))
        shapes.append(f'<path d="M220 225L{rim(start)}{arcs}z" fill="{CHART_COLOURS[number]}" stroke="white"/>')
        names.append(f"{clipped(chart.labels[number], 24)}: {chart_number(value or 0)} ({share:.0%})")
        start += share
    return shapes + legend_shapes(names, 430)


def legend_shapes(names: list[str], left: float) -> list[str]:
    shapes = []
    for number, name in enumerate(names):
        y = PLOT_TOP + 10 + 18 * number
        shapes += [f'<circle cx="{left}" cy="{y - 4}" r="6" fill="{CHART_COLOURS[number]}"/>']
        shapes += [svg_text(left + 12, y, name, 'text-anchor="start"')]
    return shapes


def svg_text(x: float, y: float, text: str, style: str) -> str:
    import html

    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape("".join(filter(str.isprintable, text)))}</text>'
