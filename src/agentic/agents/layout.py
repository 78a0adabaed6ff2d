"""A result as people read it: a value, or an aligned table that is cut to a screen."""

import ast
import contextlib
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentic.base.text import count_of, one_line, text_width

MAX_SHOWN_ROWS = 30
MAX_SHOWN_CHARS = 4000
MAX_CELL_CHARS = 60  # in a table; a value that stands alone is shown whole
NO_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


class ResultTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    total: int  # the rows that there are, of which these are the first


def cell_text(value: Any) -> str:
    """Without the error that binary fractions add to a sum."""
    if isinstance(value, float):
        digits = 13 if abs(value) < 1e10 else 17  # or a large sum would lose its cents
        return repr(float(f"{value:.{digits}g}")).removesuffix(".0")
    return "" if value is None else str(value)


def table_in(output: str) -> ResultTable | None:
    """What code printed, if that is one Python value."""
    with warnings.catch_warnings(), contextlib.suppress(*NO_LITERAL):
        warnings.simplefilter("ignore")
        bare = re.sub(r"(?:Posix|Windows)Path\(('[^']*')\)", r"\1", output)
        value = ast.literal_eval(re.sub(r"(?s)\A(?:Counter|dict_\w+)\((.*)\)\Z", r"\1", bare))
        if isinstance(value, float) and len(output) > 15:
            return ResultTable((), [[value]], 1)
        if isinstance(value, tuple) and output.startswith("("):
            return ResultTable((), [value], 1)
        if isinstance(value, dict) and "'" in output:  # JSON is left as it is
            if {str} < {type(cell) for cell in value.values()} <= {str, int, float}:  # one row of a table
                return table_of_items([value])
            return ResultTable((), list(value.items()), len(value))
        if isinstance(value, list | set) and '"' not in output[:3]:
            return table_of_items(list(value))
    return None


def table_of_items(items: list[Any]) -> ResultTable:
    if items and all(isinstance(item, dict) for item in items):
        headings = list(dict.fromkeys(key for item in items for key in item))
        return ResultTable(
            list(map(str, headings)), [[item.get(key) for key in headings] for item in items], len(items)
        )
    return ResultTable((), [item if isinstance(item, tuple | list) else [item] for item in items], len(items))


def laid_out(table: ResultTable) -> str:
    if table.total == 1 and len(table.rows[0]) == 1:
        return cell_text(table.rows[0][0])
    if table.total == 1 and table.headings and sum(len(cell_text(cell)) + 12 for cell in table.rows[0]) > 100:
        return "\n".join(
            f"{name}: {cell_text(cell)}" for name, cell in zip(table.headings, table.rows[0], strict=False)
        )
    width = max(map(len, [table.headings, *table.rows]))
    shown = [[*row, *[None] * (width - len(row))] for row in table.rows[:MAX_SHOWN_ROWS]]
    columns = [
        aligned(column, table.headings[number : number + 1]) for number, column in enumerate(zip(*shown, strict=True))
    ]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n".join([*lines, *rest_line(table.total - len(shown), "more row")])


def aligned(values: Sequence[Any], heading: Sequence[str]) -> list[str]:
    """Numbers go to the right, and those of a few decimal places get the same number of them."""
    cells = [one_line(cell_text(value), MAX_CELL_CHARS) for value in values]
    is_numeric = all(isinstance(value, int | float) or value is None for value in values)
    places = max(len(cell.partition(".")[2]) for cell in cells)
    if is_numeric and 0 < places <= 2 and not any("e" in cell for cell in cells):
        cells = ["" if value is None else f"{value:.{places}f}" for value in values]
    cells = [*(one_line(name, MAX_CELL_CHARS) for name in heading), *cells]
    width = max(map(text_width, cells))
    gaps = [" " * (width - text_width(cell)) for cell in cells]
    return [gap + cell if is_numeric else cell + gap for gap, cell in zip(gaps, cells, strict=True)]


def cut_to_screen(output: str) -> str:
    lines = output.split("\n")
    shown = "\n".join(lines[: 2 * MAX_SHOWN_ROWS])
    if len(shown) > MAX_SHOWN_CHARS:
        return "\n".join([shown[:MAX_SHOWN_CHARS], *rest_line(len(output) - MAX_SHOWN_CHARS, "more character")])
    return "\n".join([shown, *rest_line(len(lines) - 2 * MAX_SHOWN_ROWS, "more line")])


def rest_line(count: int, noun: str) -> list[str]:
    return [f"... and {count_of(count, noun)}. Ask to have it all saved in a file."] if count > 0 else []
