"""A log's lines as records, so that a status of 404 is not mistaken for a size of 404."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from worker.tables.cells.parsing import iso_day
from worker.tables.cells.values import make_number

LOG_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|ERR|CRITICAL|FATAL|SEVERE"
LOG_COMPONENTS = (
    rf"\b(?:{LOG_LEVELS})\]?:? +\[([A-Za-z][\w.-]*)\]",
    rf"\[([A-Za-z][\w.-]*)\] +(?:{LOG_LEVELS})\b",
    rf"\b(?:{LOG_LEVELS})(?:\]? +|:)([a-z][\w.-]*):(?!//)",
    rf" - ([A-Za-z][\w.]*) - (?:{LOG_LEVELS})\b",
)
LOG_FIELDS = {
    "time": r"(?:(?<![\d:])|(?<=/\d{4}:))(\d\d:\d\d:\d\d|(?<=[ T])\d\d:\d\d(?=[ \]]))",
    "level": rf"\b({LOG_LEVELS})\b",
    "ip": r"(?<![\d./])(\d{1,3}(?:\.\d{1,3}){3})(?!\.?\d)",
    "method": r"\b(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) /",
    "path": r"\b[A-Z]{3,7} (/[^\s\"]*)",
    "status": r"\b[A-Z]{3,7} /[^\s\"]*(?: HTTP/[\d.]+)?\"? (?:-> )?([1-5]\d\d)\b",
    "bytes": r"HTTP/[\d.]+\" \d{3} (\d+)\b",
    "ms": r"(?<![\w=.])(?<!\d,)((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?) ?ms\b",
    "user": r"\b(?:(?:password|publickey|login) for(?: invalid user| user)?|[Uu]ser:?) '?([\w.@-]*\w)",
    "component": "|".join(LOG_COMPONENTS),
}
LOG_SETTING = r'(?<![^\s\[(,])([A-Za-z_]\w*)=(?:"([^"]*)"|((?:[^\s,;\])]|(?<=\d),(?=\d))+))'
LOG_DATES = (
    r"(?P<y>\d{4})[-/](?P<m>\d\d)[-/](?P<d>\d\d)",
    r"(?P<d>\d\d)/(?P<m>[A-Z][a-z]{2})/(?P<y>\d{4})",
)
LOG_STAMP = rf"^(?:[\W\dTZ]{{8,}}(?<![\w\[])|[A-Z][a-z]{{2}} +\d+ [\d:]+ )?(?:\[?(?:{LOG_LEVELS})\b[\]:\s|-]*)?"


def log_date(line: str) -> str:
    for pattern in LOG_DATES:
        found = re.search(pattern, line)
        if found:
            return iso_day(found["y"], found["m"], found["d"])
    yearless = re.match(r"([A-Z][a-z]{2}) +(\d\d?) \d\d:", line)
    return f"{yearless[1]} {yearless[2]:0>2}" if yearless else ""


def log_value(text: str) -> Any:
    number = re.fullmatch(r"\$?(-?(?:0|[1-9]\d{0,14})(?:\.\d+)?)(?:ms|%)?", text)
    return make_number(number[1]) if number else text


def log_record(line: str) -> dict[str, Any]:
    record: dict[str, Any] = {"date": log_date(line)}
    for name, pattern in LOG_FIELDS.items():
        found = re.search(pattern, line)
        record[name] = log_value(found[found.lastindex or 0]) if found else ""
    for key, quoted, bare in re.findall(LOG_SETTING, line):
        record[key] = log_value(quoted or bare)
    return {name: value for name, value in record.items() if value != ""}


def log_reader(lines: list[str]) -> Callable[[str], dict[str, Any]] | None:
    """What makes a record of each line of a log that starts so. None, if these lines are not a log's."""
    fields = [log_record(line[:2000]) for line in lines[:200]]
    if sum(len(record) > 1 or "level" in record for record in fields) <= len(fields) * 0.6:
        return None
    has_words = not all("bytes" in record for record in fields)  # a web server's line has none of its own

    def read(line: str) -> dict[str, Any]:
        record = log_record(line[:2000])
        return {**record, "message": record.get("message") or re.sub(LOG_STAMP, "", line)} if has_words else record

    return read
