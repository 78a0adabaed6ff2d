"""What a cell's text can mean: a number with its unit, a date or a time. Each is known by its shape."""

from __future__ import annotations

import datetime
import functools
import re
from typing import Any

MISSING_WORDS = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?"])
PLAIN_NUMBER = r"-?(?:[1-9]\d{0,14}|0)(?:\.\d+)?"
UNIT_SIGN = r"[$¢-¥֏৳฿៛\u20a0-\u20c0﷼￥%‰°]"
# Only a list tells CHF 50 from INV 50. Any other letters are a unit where the column's figures look like money.
CURRENCY_CODES = r"USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł"
NUMBER_CELL = re.compile(
    rf"(?P<open>\(?[-+]?) ?(?P<before>[^\W\d_]{{0,3}}{UNIT_SIGN}|[^\W\d_]{{1,4}}\.?|) ?(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?:[.,]--?|\.(?! ?\w))?(?P<power>[eE][-+]?\d{1,3}|)(?P<close>[-+)]?) ?"
    rf"(?P<after>(?:[^\W\d_]|{UNIT_SIGN})(?:[^\W\d_]|{UNIT_SIGN}|/){{0,11}}\.?|)(?P<end>[-)]?)(?:\[\w+\]|[*†‡])*"
)
NUMBER_SPELLINGS = str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u2019０１２３４５６７８９．，－", "--   '0123456789.,-"
)
DIGITS_BY_DECIMAL_MARK = {
    ".": r"(\d*|[1-9]\d{0,2}(?:([,' ])\d{2,3})*[,' ]\d{3})(\.\d*)?",
    ",": r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(,\d+)?",
}
MONTH_NAMES = "january february march april may june july august september october november december"
# How each month starts in English, German, Dutch and the Romance languages.
MONTH_STEMS = (
    "j[aä]n|[eg]en|ene f[eé][bv] m[aä]a?r|mr[tz] a[bpv]r ma[gijy]|mei jui?n|giu jui?l|lug aug|ao[uû]|ago "
    "se[pt] o[cktu]t nov d[eéi][cz]"
)
MONTH_CELL = r"([^\W\d_]{3,10})\.?[ -](\d{4})"
DATE_GAP = r"(?:(?<=\d)(?:st|nd|rd|th))?(?:[-/.,年月] ?| de | {1,2}|(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d))"
DATE_CELL = (
    r"(?P<weekday>(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*,? )?"
    rf"(?P<first>\d{{1,4}}|[A-Za-z]{{3,9}}){DATE_GAP}(?P<second>\d\d?|[^\W\d_]{{3,10}}){DATE_GAP}(?P<third>\d{{1,4}})"
    r"[.日]?(?:,? ?[ T:](?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AaPp][Mm])?"
    r"(?: ?(?P<zone>Z|[-+]\d\d:?\d\d)| [A-Z]{3,4})?)?"
)
COMPACT_DATE = r"(?:19[2-9]|20[0-6])\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:(?:[01]\d|2[0-3])(?:[0-5]\d){2})?"
SERIAL_DATE = r"[2-5]\d{4}(?:\.\d+)?"  # days since 1899-12-30, as a spreadsheet counts them
ISO_DAY = r"\d{4}-\d\d-\d\d"
TIME_CELL = r"(?i)(\d{1,3})(?=:| ?[ap])(?::([0-5]\d(?:\.\d+)?))?(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?"


@functools.lru_cache(maxsize=4096)
def number_readings(cell: str) -> tuple[dict[str, str], str]:
    """A cell as Python would spell it, under each decimal mark that can read it; and its unit."""
    match = NUMBER_CELL.fullmatch(cell.translate(NUMBER_SPELLINGS))
    if not match:
        return {}, ""
    signs = "".join(match.group("open", "sign", "close", "end"))
    word = match["after"].lower().replace(".", "")
    if (
        signs.count("(") != signs.count(")")
        or word in ("am", "pm")
        or (len(word) > 2 and f" {word}" in f" {MONTH_NAMES}")
    ):
        return {}, ""
    if match["before"].rstrip(".").isalpha() and match["after"].isalpha():  # as in "Euro 2012 Q"
        return {}, ""
    sign = "-" if re.search("[-(]", signs) else ""
    readings = {}
    for mark, spelling in DIGITS_BY_DECIMAL_MARK.items():
        if re.fullmatch(spelling, match["digits"]):
            readings[mark] = sign + re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".") + match["power"]
    return readings, match["before"] + match["after"]


def is_currency(unit: str) -> bool:
    return bool(re.search(UNIT_SIGN, unit) or re.fullmatch(CURRENCY_CODES, unit))


def is_amount(cell: str) -> bool:
    """Whether it is a number whatever stands around it, as CNY 35.00 and 1.5kg are, and Week 35 and 4A are not."""
    readings, unit = number_readings(cell)
    if not readings or not unit or is_currency(unit):
        return bool(readings)
    if cell.lstrip("(+-").startswith(unit):
        return bool(re.search(r"^\W?(\w[ .]|[^\W\d]{2}).*\d([.,]\d\d\b|[.,' ]\d{3})", cell))
    return bool(re.search(r"\d[.,]\d", cell)) or not unit.isascii()


def is_identifier_text(cell: str) -> bool:
    """Leading zeros, long ids, phone numbers and codes such as 12E3, which a number would change."""
    return bool(re.fullmatch(r"0\d[\d ]*|\d{16,}|\+\d[\d ]{8,}|\d+[eE]\d+", cell))


@functools.lru_cache(maxsize=16384)
def date_readings(cell: str) -> dict[str, str]:
    """A cell as an ISO date, under each order that can read it: "day", "month" or "year" first."""
    match = re.fullmatch(DATE_CELL, cell)
    if not match:
        month = re.fullmatch(MONTH_CELL, cell)
        is_month = month and f" {month[1].lower()}" in f" {MONTH_NAMES}"
        return date_readings(f"1 {month[1]} {month[2]}") if month and is_month else {}
    first, second, third = match.group("first", "second", "third")
    if first.isalpha() and f" {first.lower()}" not in f" {MONTH_NAMES}":  # as in "Market 5, 2020"
        return {}
    orders = {"day": (third, second, first), "month": (third, first, second), "year": (first, second, third)}
    gaps = re.sub(r"[\d ]", "", cell[match.end("first") : match.start("third")])
    if len(first) == 4 and first.isdigit():
        orders = dict.fromkeys(orders, orders["year"])
    elif not (first + second).isdigit():
        orders = dict.fromkeys(orders, orders["day" if first.isdigit() else "month"])
    elif gaps not in ("--", "//", "..", "") or (gaps == ".." and not re.search(r"\d{4}|^\d\d\.\d\d\.\d\d", cell)):
        return {}  # 1.2.10 is a version
    time = ""
    if match["hour"]:
        time = f" {hour_of_day(match['hour'], match['half']):02}:{match['rest']}{match['zone'] or ''}"
    days = {order: iso_day(*parts) for order, parts in orders.items()}
    return {order: day + time for order, day in days.items() if day}


def hour_of_day(hour: str, half: str | None) -> int:
    if not half:
        return int(hour)
    return int(hour) % 12 + (12 if half[0] in "Pp" else 0)


def month_number(name: str) -> int:
    return next((n for n, month in enumerate(MONTH_STEMS.split(), 1) if re.match(month, name.lower())), 0)


@functools.lru_cache(maxsize=16384)
def iso_day(year: str, month: str, day: str) -> str:
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        return datetime.date(century + int(year), month_number(month) or int(month), int(day)).isoformat()
    except (KeyError, ValueError):
        return ""


def date_of_number(cell: str) -> str:
    """20250114 or 45671 as an ISO date."""
    if re.fullmatch(COMPACT_DATE, cell):
        return f"{cell[:4]}-{cell[4:6]}-{cell[6:8]} {cell[8:10]}:{cell[10:12]}:{cell[12:]}".replace(" ::", "")
    if re.fullmatch(SERIAL_DATE, cell):
        moment = datetime.datetime(1899, 12, 30) + datetime.timedelta(seconds=round(float(cell) * 86400))
        return str(moment).replace(" 00:00:00", "")
    return ""


def time_seconds(cell: str, counts_minutes: bool) -> float | None:
    """A time of day or a duration. With `counts_minutes`, 9:30 is nine minutes and a half."""
    match = re.fullmatch(TIME_CELL, cell)
    if not match:
        return None
    seconds = hour_of_day(match[1], match[4]) * 3600 + float(match[2] or 0) * 60 + float(match[3] or 0)
    return seconds / 60 if counts_minutes and not (match[3] or match[4]) else seconds


def cell_kind(cell: Any) -> str:
    if not isinstance(cell, str):
        return "number" if isinstance(cell, (int, float)) else "text"
    if is_amount(cell):
        return "number"
    if date_readings(cell) and not re.fullmatch(MONTH_CELL, cell):  # months may name columns
        return "date"
    return "text" if cell else ""


def cell_kind_is_value(cell: Any) -> bool:
    return cell_kind(cell) in ("number", "date")
