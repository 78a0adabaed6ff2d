"""The dates that a query names, and how near a message is to them."""

import math
import re
from datetime import date, timedelta

from agentic.memory.index import month_term

MONTH_NAMES = "january february march april may june july august september october november december"
DAYS_OF_TELLING = 7  # people tell of a day for some days after it
FADING_DAYS = 15


def named_period(query: str) -> tuple[date, date] | None:
    """The day or month that a query names."""
    text, months = query.lower(), MONTH_NAMES.split()
    day = r"(\d\d?)(?:st|nd|rd|th)?"
    if found := re.search(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b", text):
        year, month, number = int(found[1]), int(found[2]), found[3]
    elif found := re.search(rf"\b(?:{day} (?:of )?)?({'|'.join(months)})(?: {day}\b)?,? ?(\d{{4}})\b", text):
        year, month, number = int(found[4]), months.index(found[2]) + 1, found[1] or found[3]
    else:
        return (date.today() - timedelta(1),) * 2 if "yesterday" in text else None
    try:
        first = date(min(year, 9000), month, int(number or 1))
    except ValueError:
        return None
    return first, first if number else first + timedelta(30)


class QueryDates:
    def __init__(self, query: str) -> None:
        self.period = named_period(query)
        loose = "" if self.period else query
        self._months = {at for at, name in enumerate(MONTH_NAMES.split(), 1) if f" {name.title()}" in loose}
        self._years = set(map(int, re.findall(r"\b(?:19|20)\d\d\b", loose)))
        self._known: dict[str, dict[str, float]] = {}

    def index_terms(self) -> set[str]:
        """Those under which the index keeps the period's messages."""
        days = (self.period[0], self.period[1] + timedelta(DAYS_OF_TELLING)) if self.period else ()
        return {month_term(str(day)) for day in days}

    def signals(self, time: str) -> dict[str, float]:
        if (day := time[:10]) not in self._known:
            try:
                self._known[day] = self._signals(date.fromisoformat(day))
            except ValueError:
                self._known[day] = {}
        return self._known[day]

    def _signals(self, day: date) -> dict[str, float]:
        if not self.period:
            return {"in_month": day.month in self._months, "in_year": day.year in self._years}
        early, late = (self.period[0] - day).days, (day - self.period[1]).days
        return {
            "in_period": early <= 0 and late <= 1,
            "near_period": math.exp(-max(early, late, 0) / FADING_DAYS),
        }
