"""Read dates and times of day as people write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.text import distinct, plain
from cvaformer.data.time import clock
from cvaformer.data.time.clock import DAY, HOUR, MINUTE, SECOND

UNREAD = np.iinfo(np.int64).min  # as NaT is stored
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d")

EPIWEEKS = "epiweeks"  # weeks from Sunday, numbered as health agencies do

_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"  # juin or juillet
}

# The date ends where a time of day begins; a year may follow it, as in "Mon Jan 1 09:00:00 2024".
_TIME_START = r"(?:^|[\s,_]+|(\d)T)(\d{1,2}(?:[:h]\d\d|\s*[AaPp]\.?[Mm]\b))"
_REWRITES = (
    (r"\s+(?:-|" "\u2013" r"|to)\s+\d.*$", ""),  # an interval is known by its start
    (r"^(\d{4}-\d\d-\d\d[^/]*)/\d{4}-.*$", r"\1"),
    (r"^(\d{8})[T\s_]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[T\s_]?(\d\d)(\d\d)($|Z)", r"\1 \2:\3\4"),
    (r"^(\d{4}-\d\d-\d\d|\d{8})[T ]?(\d\d)($|Z)", r"\1 \2:00\3"),
    (r"(\d[\sT]+\d{1,2})\.(\d\d)(?:\.(\d\d))?$", r"\1:\2:\3"),
)
_TIME = re.compile(
    r"(?P<hour>\d{1,2})(?:[:h](?P<minute>[0-5]\d))?(?::(?P<second>[0-5]\d(?:[.,]\d+)?)?)?\s*"
    r"(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<name>[a-z]{1,5})?\s*(?P<offset>[+-]\d\d?(?::?\d\d)?)?"
    r"(?:\s*[(\[].*[)\]])?"
)
_ISO_OFFSET = re.compile(r"(?:Z|[+-]\d\d(?::?\d\d)?)$")
_FILLER = re.compile(
    r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de|at)\b|[年月日]|[\u1100-\u11ff]+"
    r"|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\b(?:mo|di|mi|do|fr|sa|so)\b"
)
_WEEK = re.compile(r"([12]\d{3})\W*(?:W|KW|Wk|Week)\W*(\d\d?)", re.IGNORECASE)
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Reading:
    """One way to read a column's times."""

    clock_times: Ints  # microseconds on the clock as written, integer steps, or UNREAD
    offsets: Ints | None = None  # microseconds ahead of UTC, where they are written
    zone: tzinfo | None = None  # where the source itself names one
    dated: bool = True
    date_format: str | None = None  # if the dates could be written in another order

    @property
    def unread(self) -> Bools:
        unread: Bools = self.clock_times == UNREAD
        return unread

    @property
    def times(self) -> pd.DatetimeIndex:
        """Those that were read, each once and in order."""
        return clock.from_instants(np.unique(self.clock_times[~self.unread]), None)

    def where(self, keep: Bools) -> "Reading":
        if keep.all():
            return self
        offsets = None if self.offsets is None else self.offsets[keep]
        return replace(self, clock_times=self.clock_times[keep], offsets=offsets)


def from_datetimes(times: pd.DatetimeIndex) -> Reading:
    local = clock.clock_times(times)
    return Reading(local, None if times.tz is None else local - clock.instants(times), times.tz)


def read_dates(cells: pa.ChunkedArray | pa.Array, *, either_end: bool = False) -> list[Reading]:
    """The different readings under which the most cells are dates: one, unless order is unclear.

    With `either_end`, the year of 24-Jan-05 may be its first number as well as its last.
    """
    if iso := _read_iso(cells):
        return [iso]

    days, times_of_day = _split(pc.utf8_trim(cells.cast(pa.string()), " \t\xa0\"'"))
    time_codes, time_texts = distinct(times_of_day)
    parsed = [_time_of_day(text) for text in time_texts]
    time_of_day = np.array([time.micros for time in parsed], np.int64)[time_codes]
    day_codes, day_texts = distinct(days)
    fields = [_fields(text, either_end) for text in _without_second_years(day_texts)]

    readings: list[Reading] = []
    for order in ORDERS if any(len(set(each)) > 1 for each in fields) else ORDERS[:1]:
        day = np.array([each[ORDERS.index(order)] for each in fields], np.int64)[day_codes]
        unread = (day == UNREAD) | (time_of_day == UNREAD) | _lacks_year(day_texts)
        local = np.where(unread, UNREAD, day * DAY + time_of_day)
        if not any(np.array_equal(local, other.clock_times) for other in readings):
            offsets = _offsets(parsed, time_codes, ~unread)
            readings.append(Reading(local, offsets, date_format=order))
    if len(readings) == 1:
        return [Reading(readings[0].clock_times, readings[0].offsets)]
    best = min(readings, key=lambda reading: reading.unread.sum())
    # A mistyped day, such as 31 April, still makes a year, and must not decide the order.
    most = best.unread.sum() + (len(cells) // 20 if best.date_format == YEAR_FIRST else 0)
    return [reading for reading in readings if reading.unread.sum() <= most]


def read_weeks(cells: pa.ChunkedArray, *, from_sunday: bool, dated: bool) -> Reading | None:
    """Numbered weeks that are not ISO's, as their years of 53 weeks may show. None for others."""
    if not _WEEK.fullmatch(str(cells[len(cells) // 2])):
        return None
    codes, texts = distinct(cells)
    parts = [_WEEK.fullmatch(text.strip()) for text in texts]
    year, week = np.array([(each[1], each[2]) if each else (0, 0) for each in parts], int).T
    read = (week > 0) & (week < 54)
    if not dated:
        return Reading(np.where(read, 100 * year + week, UNREAD)[codes] * DAY)

    def first_week(years: Ints, weekday: int) -> Ints:
        """The start of the week that holds 4 January."""
        fourth = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]").view(np.int64) + 3
        return fourth - (fourth + 3 - weekday) % 7

    def misfits(weekday: int) -> int:
        years = np.unique(year[read & (week >= 52)])
        long = first_week(years + 1, weekday) - first_week(years, weekday) > 364
        has_53, ended = np.isin(years, year[week == 53]), np.isin(years + 1, year)
        return int(((has_53 != long) & (has_53 | ended)).sum())

    if misfits(0) and misfits(6) and 53 in week:
        raise InputError(
            "The years with a week 53 fit neither ISO weeks nor weeks from Sunday. Give "
            "--freq step to take the rows in order, or a column of dates as --time."
        )
    if not from_sunday and (misfits(6) or not misfits(0)):
        return None
    days = first_week(year, 6) + 7 * (week - 1)
    return Reading(np.where(read, days * DAY, UNREAD)[codes], date_format=EPIWEEKS)


def read_exactly(cells: pa.ChunkedArray, date_format: str) -> Reading | None:
    """The reading under a strptime format, if nearly every cell follows it."""
    codes, spellings = distinct(cells)
    texts = pd.Index(spellings).str.strip()
    with suppress(ValueError, re.error):
        times = pd.to_datetime(texts, format=date_format, errors="coerce")
        if np.mean(times.notna()) > 0.5:
            return replace(from_datetimes(times[codes]), zone=None, date_format=date_format)
    return None


def order_of(date_format: str | None) -> str | None:
    """Which of the orders a format such as %d.%m.%Y, dd/mm/yyyy or dmy has."""
    letters = re.sub("[^dmy]", "", (date_format or "").lower().replace("%b", "m"))
    return {"d": DAY_FIRST, "m": MONTH_FIRST, "y": YEAR_FIRST}.get(letters[:1])


def looks_like_date(text: str) -> bool:
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return max(_fields(re.sub(f"{_TIME_START}.*?( \\d{{4}})?$", r"\1\3", text))) != UNREAD


def _read_iso(cells: pa.ChunkedArray | pa.Array) -> Reading | None:
    """The quick way, for a column that is nothing but ISO 8601."""
    zone = "UTC" if _ISO_OFFSET.search(str(cells[0])[10:]) else None
    try:
        cells[:5].cast(pa.timestamp("us", zone))  # fails much sooner than the whole column does
        micros = cells.cast(pa.timestamp("us", zone)).cast(pa.int64()).fill_null(UNREAD)
    except pa.ArrowInvalid:
        return None
    if zone is None:
        return Reading(np.asarray(micros, np.int64))
    codes, tails = distinct(pc.utf8_slice_codeunits(cells, -6))
    written = [_ISO_OFFSET.search(tail) for tail in tails]
    ahead = [_offset(match[0]) if match else 0 for match in written]
    if None in ahead:
        return None
    offsets = np.array(ahead, np.int64)[codes]
    return Reading(np.asarray(micros, np.int64) + offsets, offsets)


def _offset(text: str) -> int | None:
    with suppress(InputError):
        ahead = clock.find_zone(text).utcoffset(None)
        return round(ahead.total_seconds() * SECOND) if ahead else 0
    return None


def _split(cells: pa.ChunkedArray | pa.Array) -> tuple[pa.Array, pa.Array]:
    """Dates apart from times of day. Each has few distinct spellings, even in a long table."""
    cells = cells.fill_null("")
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    # Rewriting is slow, so each rule runs only where a sample shows the need.
    sample = cells.take(np.arange(0, len(cells), 1 + len(cells) // 500))
    for pattern, replacement in _REWRITES:
        if pc.any(pc.match_substring_regex(sample, pattern)).as_py():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
            sample = pc.replace_substring_regex(sample, pattern, replacement)
    if pc.any(pc.match_substring_regex(sample, r":\d\d(?: [A-Z]+)? \d{4}$")).as_py():
        cells = pc.replace_substring_regex(cells, r"^(.*) (\d+:.*) (\d{4})$", r"\1 \3 \2")
    if pc.any(pc.match_substring_regex(sample, r"\dT\d")).as_py():
        cells = pc.replace_substring(cells, "T", " ", max_replacements=1)
    start = np.asarray(pc.find_substring_regex(cells, _TIME_START), np.int64)
    # Cutting each cell in two only takes new offsets into the same bytes.
    ends = np.cumsum(np.asarray(pc.binary_length(cells), np.int64))
    starts = np.concatenate([[0], ends[:-1]])
    cuts = np.append(np.column_stack([starts, np.where(start < 0, ends, starts + start)]), ends[-1])
    halves = pa.LargeStringArray.from_buffers(
        2 * len(cells), pa.py_buffer(cuts), cells.buffers()[2] or pa.py_buffer(b"")
    )
    return halves.take(np.arange(0, len(halves), 2)), halves.take(np.arange(1, len(halves), 2))


class _Time(NamedTuple):
    micros: int
    offset: int | None = None
    zone_name: str | None = None  # such as CEST, which too many zones share to give an offset


def _time_of_day(text: str) -> _Time:
    text = plain(text).strip(" ,_")
    parts = _TIME.fullmatch(text or "0")
    if parts is None:
        return _Time(UNREAD)
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    seconds = float((parts["second"] or "0").replace(",", "."))
    micros = hour * HOUR + int(parts["minute"] or 0) * MINUTE + round(seconds * SECOND)
    if micros > DAY:
        return _Time(UNREAD)
    if parts["offset"] or parts["name"] in ("z", "utc", "gmt"):
        offset = _offset(parts["offset"] or "UTC")
        return _Time(UNREAD) if offset is None else _Time(micros, offset)
    return _Time(micros, None, parts["name"])


def _offsets(times: Sequence[_Time], codes: Ints, read: Bools) -> Ints | None:
    written = np.array([time.offset is not None for time in times])[codes][read]
    if not written.any() or any(time.zone_name for time in times):
        return None
    if not written.all():
        raise InputError(
            "Some times have a UTC offset and some have none. Write them all in one way."
        )
    return np.array([time.offset or 0 for time in times], np.int64)[codes]


def _fields(text: str, either_end: bool = False) -> tuple[int, int, int]:
    """Days since 1970 under each of the orders."""
    tokens = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", plain(text)))
    numbers = [token for token in tokens if token.isdecimal()]
    letters = [token for token in tokens if not token.isdecimal()]
    if len(numbers) == 1 and not letters and len(numbers[0]) in (6, 8):
        numbers = re.findall(r"^\d{4}|\d\d", numbers[0])
    if len(numbers) == 3 and not letters:
        one, two, three = numbers
        if len(one) == 4:
            return (_day(one, two, three),) * 3
        return _day(three, two, one), _day(three, one, two), _day(one, two, three)
    if len(letters) == 1 and (month := MONTH_NUMBERS.get(letters[0])):
        if len(numbers) == 1 and (len(numbers[0]) == 4 or tokens[0] == letters[0]):
            return (_day(numbers[0], month, 1),) * 3
        if len(numbers) == 2:
            day, year = sorted(numbers, key=len)
            usual = _day(year, month, day)
            swappable = either_end and tokens[1] == letters[0] and len(day) == len(year)
            return usual, usual, _day(day, month, year) if swappable else usual
    return (_period_start(letters, numbers),) * 3


def _period_start(letters: list[str], numbers: list[str]) -> int:
    """The first day of 2024, 2024-03, 2024M03, Q1 2024 or 2024-W09."""
    *parts, year = sorted(numbers, key=len) or [""]
    if len(year) != 4 or len(parts) > 1 or not "1000" <= year < "3000":
        return UNREAD
    if not parts:
        return UNREAD if letters else _day(year, 1, 1)
    if letters in ([], ["m"]):
        return _day(year, parts[0], 1)
    if letters in (["q"], ["t"], ["qtr"], ["quarter"]):
        return _day(year, 3 * int(parts[0]) - 2, 1)
    if letters == ["d"] and 1 <= int(parts[0]) <= 366:
        return _day(year, 1, 1) + int(parts[0]) - 1
    if letters in (["w"], ["kw"], ["wk"], ["week"]):
        with suppress(ValueError):
            return date.fromisocalendar(int(year), int(parts[0]), 1).toordinal() - _EPOCH
    return UNREAD


def _day(year: str, month: str | int, day: str | int) -> int:
    if len(year) in (2, 4):
        century = 0 if len(year) == 4 else 2000 if year < "40" else 1900
        with suppress(ValueError, OverflowError):
            return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    return UNREAD


def _without_second_years(texts: list[str]) -> list[str]:
    """Fiscal years, 2010/11 and 2011/12, start in 2010 and 2011. They are not months."""
    spans = [match for text in texts if (match := re.fullmatch(r"(\d{4})[-/](\d\d|\d{4})", text))]
    if len(spans) > 1 and all((int(span[2]) - int(span[1])) % 100 == 1 for span in spans):
        starts = {span[0]: span[1] for span in spans}
        return [starts.get(text, text) for text in texts]
    return texts


def _lacks_year(texts: list[str]) -> bool:
    """Whether "Jan 10", "Jan 11" are days with no year, rather than Januaries a year apart."""
    short = [text[:3] for text in texts if re.fullmatch(r"[^\W\d]+\W+\d\d", text)]
    repeats = sum(one == other for one, other in pairwise(short))
    return 2 * repeats > len(short)
