"""When a job is due: an interval, or times on the local clock. Moments are seconds since the epoch."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from agentic.base.errors import UsageError
from agentic.session.todo import WEEKDAY_NAMES

SCHEDULE_FORMS = "Write 15m, 2h, day 08:00, weekday 08:00, mon,thu 08:00, or cron's five fields, as 0 8 1 * *."
INTERVAL_UNITS = {"minutes": 60, "hours": 3600, "days": 86400, "weeks": 7 * 86400}
DAY_GROUPS = {"day": "*", "weekday": "1-5", "weekdays": "1-5", "weekend": "6,0", "weekends": "6,0"}
CRON_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MAX_GAP_DAYS = 40 * 366  # 29 February falls on each day of the week in that time


class Interval(NamedTuple):
    seconds: int

    def next_after(self, moment: float, start: float) -> float:
        """On a grid from the minute of `start`, so that a tick which comes a little early loses no run."""
        start -= start % 60
        return start + (max(moment - start, 0) // self.seconds + 1) * self.seconds


class ClockTimes(NamedTuple):
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]  # Sunday is 0
    either_day: bool  # as in cron, when both kinds of day are restricted

    def falls_on(self, day: date) -> bool:
        fits = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (any(fits) if self.either_day else all(fits))

    def next_after(self, moment: float, start: float) -> float:
        """A time that daylight saving skips comes an hour later. One that it repeats comes once, unless hourly."""
        now, folds = datetime.fromtimestamp(moment), (0, 1) if len(self.hours) == 24 else (0,)
        for day in filter(self.falls_on, (now.date() + timedelta(ahead) for ahead in range(MAX_GAP_DAYS))):
            hours = [hour for hour in self.hours if day > now.date() or hour >= now.hour - 2]
            times = (datetime(day.year, day.month, day.day, hour, minute) for hour in hours for minute in self.minutes)
            moments = {one.replace(fold=fold).timestamp() for one in times for fold in folds}
            if later := [one for one in moments if one > moment]:
                return min(later)
        raise ValueError("no such date ever comes")


Schedule = Interval | ClockTimes


def cron_value(word: str, names: tuple[str, ...], low: int, high: int) -> int:
    named = [low + place for place, name in enumerate(names) if len(word) > 2 and name.startswith(word)]
    if named or (re.fullmatch(r"[0-9]{1,2}", word) and low <= int(word) <= high):
        return named[0] if named else int(word)
    raise ValueError(f"{word!r} is not {f'a name such as {names[1]}, or ' if names else ''}from {low} to {high}")


def cron_field(text: str, low: int, high: int, names: tuple[str, ...] = ()) -> frozenset[int]:
    values: set[int] = set()
    for part in text.split(","):
        span, slash, step = part.partition("/")
        first, dash, last = span.partition("-")
        start = low if span == "*" else cron_value(first, names, low, high)
        end = cron_value(last, names, low, high) if dash and span != "*" else high if slash or span == "*" else start
        end += 7 if end < start and high == 7 else 0  # fri-mon
        if end < start:
            raise ValueError(f"{span} runs backwards")
        values.update(range(start, end + 1, cron_value(step, (), 1, high) if slash else 1))
    return frozenset(values)


def parse_cron(minute: str, hour: str, day: str, month: str, weekday: str) -> ClockTimes:
    weekdays = cron_field(weekday, 0, 7, (WEEKDAY_NAMES[-1], *WEEKDAY_NAMES[:-1]))
    clock = cron_field(minute, 0, 59), cron_field(hour, 0, 23)
    dates = cron_field(day, 1, 31), cron_field(month, 1, 12, CRON_MONTHS), frozenset(value % 7 for value in weekdays)
    times = ClockTimes(*clock, *dates, either_day="*" not in (day[0], weekday[0]))
    if not any(times.falls_on(date(2000, 1, 1) + timedelta(ahead)) for ahead in range(MAX_GAP_DAYS)):
        raise ValueError("no such date ever comes")
    return times


def interval_in(text: str) -> Interval | None:
    found = re.fullmatch(r"([0-9]{1,5})? ?([a-z]+)", text)
    units = [size for name, size in INTERVAL_UNITS.items() if found and name.startswith(found[2].replace("mins", "m"))]
    if not (found and units) or (not found[1] and (units[0] > 3600 or len(found[2]) < 3)):
        return None
    if found[1] and not int(found[1]):
        raise ValueError("the shortest interval is 1m")
    return Interval(int(found[1] or 1) * units[0])


def parse_schedule(text: str) -> Schedule:
    words = re.sub(r", ", ",", " ".join(text.lower().strip(" \"'`").split()))
    try:
        if interval := interval_in(words):
            return interval
        if clock := re.fullmatch(r"([a-z,-]+) (?:at )?([0-9]+):([0-9]{2})", words):
            return parse_cron(clock[3], clock[2], "*", "*", DAY_GROUPS.get(clock[1], clock[1]))
        if len(fields := words.split()) == 5:
            return parse_cron(*fields)
    except ValueError as error:
        raise UsageError(f"{text[:60]!r} is not a schedule: {error}.", SCHEDULE_FORMS) from None
    raise UsageError(f"{text[:60]!r} is not a schedule.", SCHEDULE_FORMS)


def split_schedule(line: str) -> tuple[str, str]:
    """The schedule with which a line begins, and the rest."""
    forms = (
        r"\"[^\"]*\"|'[^']*'",
        r"[0-9*][0-9*,/-]* [0-9*]\S*(?: [^\s/]\S*){0,3}",
        r"[a-z-]+(?:, ?[a-z-]+)* (?:at )?[0-9]+:[0-9]+\S*",
        r"[0-9]+ [a-z]+",
        r"\S*",
    )
    found = re.match(rf"(?i)\s*({'|'.join(forms).replace(' ', ' +').replace(' +?', ' *')})(?!\S)", line)
    assert found
    return " ".join(found[1].strip("\"'").split()), line[found.end() :].strip()
