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
_YEAR = re.compile(r"(?:FY|YR?|X)? ?((?:1[7-9]|20|21)\d\d)(?:\.0)?(?: ?\[YR\d+\]|[ (]*[*EFp]\)?)?")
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


def period_named(name: str) -> Period | None:
    if len(name) > 50:
        return None
    if year := _YEAR.fullmatch(name):
        return Period("date", year[1])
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
    if not any(map(period_named, names[-12:])):  # which spares looking at all of a wide table's
        return {}
    periods = {at: found for at, name in enumerate(names) if (found := period_named(name))}
    kind = Counter(each.kind for each in periods.values()).most_common(1)[0][0]
    run = {at: each for at, each in periods.items() if each.kind == kind}
    texts = list(dict.fromkeys(each.text for each in run.values()))
    if len(texts) < FEWEST or 3 * len(run) < len(names) - min(run):
        return {}
    if kind in ("number", "step", "hour") and np.abs(np.diff(np.array(texts, int))).max() > 1:
        return {}
    return run
