"""Names that are times, as along a header: 2024-01, W7, Jan or 00:30."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cvaformer.data import vocabulary
from cvaformer.data.text import plain
from cvaformer.data.time.dates import MONTH_NUMBERS, looks_like_date

Kind = Literal["date", "step", "month", "quarter", "time of day", "hour", "number"]

FEWEST = 3
_NUMBERED = re.compile(r"([^\W\d_]*)[\s_.-]*(\d{1,4})(?:\.0)?")
_FOOTNOTE = r"\[YR\d+\]|\([a-z]\)|\(?[*EF]\)?|[Aepr]"
_YEAR = re.compile(
    rf"(?:FY|YR?|X)? ?((?:1[7-9]|20|21)\d\d)(?:\.0)?(?: ?(?:{_FOOTNOTE}))?|FY ?(\d\d)"
)
# A fiscal year such as 2023/24, a week such as 202352, or a month such as 03.2024.
_YEAR_AND_PART = re.compile(r"(19|20)\d\d([-/]\d\d|[0-5]\d)|[01]\d\.(19|20)\d\d")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?(?: ?- ?\d\d?:\d\d(?::\d\d)?)?|\d\d? ?[AP]M")
_STEPS = vocabulary.WEEK | vocabulary.DAY | vocabulary.MONTH | {"w", "d", "period", "step"}
_PREFIXES: dict[Kind, frozenset[str]] = {
    "number": frozenset({""}),
    "quarter": vocabulary.QUARTER | {"q"},
    "hour": vocabulary.HOUR | {"h"},
    "step": frozenset(_STEPS),
}


class Period(NamedTuple):
    kind: Kind
    text: str  # as a time column would hold it

    @property
    def grain(self) -> str:
        """Sets years and quarters apart from finer dates, among which they are totals."""
        if self.kind == "date" and _YEAR.fullmatch(self.text):
            return "year"
        return "dated quarter" if self.kind == "date" and "q" in self.text.lower() else self.kind


def period_named(name: str) -> Period | None:
    if len(name) > 50:
        return None
    if year := _YEAR.fullmatch(name):
        return Period("date", year[1] or f"20{year[2]}")
    if _YEAR_AND_PART.fullmatch(name):
        return Period("date", name)
    if numbered := _NUMBERED.fullmatch(name):
        for kind, prefixes in _PREFIXES.items():
            if numbered[1].lower() in prefixes:
                return Period(kind, str(int(numbered[2])))
    if _CLOCK.fullmatch(name.upper()):
        return Period("time of day", name)
    if month := MONTH_NUMBERS.get(plain(name).removesuffix(".")):
        return Period("month", str(month))
    decimal = re.fullmatch(r"-?\d+[.,]\d+", name)
    return Period("date", name) if not decimal and looks_like_date(name) else None


def run_of_periods(names: Sequence[str]) -> dict[int, Period]:
    """By place, the names of the most common kind, if there are several up to the end."""
    if "0100" in names and "2300" in names:
        names = [re.sub(r"^(\d\d)(\d\d)$", r"\1:\2", name) for name in names]
    if not any(map(period_named, names[-12:])):  # which spares looking at all of a wide table's
        return {}
    periods = {at: found for at, name in enumerate(names) if (found := period_named(name))}
    grain = Counter(each.grain for each in periods.values()).most_common(1)[0][0]
    run = {at: each for at, each in periods.items() if each.grain == grain}
    texts = list(dict.fromkeys(each.text for each in run.values()))
    if len(texts) < FEWEST or 3 * len(run) < len(names) - min(run):
        return {}
    if grain in ("number", "step", "hour") and np.abs(np.diff(np.array(texts, int))).max() > 1:
        return {}
    return run
