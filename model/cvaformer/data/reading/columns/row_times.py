"""Read the time columns into one time for each row."""

import re
from dataclasses import replace
from datetime import UTC

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet, is_text, matches, sample_text
from cvaformer.data.reading.columns.numbers import mostly_numbers, plain_numbers
from cvaformer.data.text import distinct
from cvaformer.data.time import clock, dates, zones
from cvaformer.data.time.calendars import month_numbers
from cvaformer.data.time.clock import DAY, SECOND
from cvaformer.data.time.dates import DAY_FIRST, MONTH_FIRST, UNREAD, YEAR_FIRST, Reading
from cvaformer.data.time.spacing import regularity
from cvaformer.data.vocabulary import is_called, mentions
from cvaformer.data.wording import quoted

_PERIODS = {"Q": vocabulary.QUARTER, "W": vocabulary.WEEK, "D": vocabulary.DAY_OF_YEAR}
_MONTH_BY_NAME = re.compile(r"\d\W*[^\W\d]{3,}\W*\d")
_SPREADSHEET_DAYS = 25_569  # from a spreadsheet's day 0 to 1970


def read_row_times(sheet: Sheet, columns: tuple[str, ...]) -> Reading:
    first, *rest = columns
    cells = sheet.columns[first]
    if not rest and pa.types.is_timestamp(cells.type):
        reading = dates.from_datetimes(pd.DatetimeIndex(cells.to_pandas()))
    else:
        reading = _choose(_readings(sheet, columns), sheet, first)
        _refuse_wrapped_years(reading, sheet, first)
    if rest and sheet.times:
        reading = _carried_over(reading, sheet)
    if reading.dated and reading.offsets is None and any(map(_names_utc, columns)):
        return replace(reading, offsets=np.zeros_like(reading.clock_times), zone=UTC)
    if rest and reading.offsets is None and mostly_numbers(sheet.columns[rest[-1]]):
        return zones.on_the_clock(reading, sheet.options.timezone or sheet.remembered.timezone)
    return reading


def _carried_over(reading: Reading, sheet: Sheet) -> Reading:
    """Months from April to March, or times from 0:30 to 0:00, end in the next year or day."""
    times, whole = reading.clock_times, sheet.times[0]  # the column of years or days
    codes = sheet.rows if whole in sheet.labels else distinct(sheet.columns[whole])[0]
    _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    starts, header = firsts[codes], pd.unique(times[codes == codes[0]])
    if reading.unread.any() or (np.diff(header) < 0).sum() != 1 or header[-1] >= header[0]:
        return reading
    unit = "year" if np.ptp(header) > DAY else "day"
    sheet.notes.append(f"Each {unit} runs on into the next. It is taken to be named for its start.")
    later = clock.from_instants(times, None) + pd.DateOffset(
        years=int(unit == "year"), days=int(unit == "day")
    )
    carried = np.where(times < times[starts], clock.clock_times(later), times)
    return replace(reading, clock_times=carried)


def _refuse_wrapped_years(reading: Reading, sheet: Sheet, name: str) -> None:
    """Two-digit years that run across the end of their hundred years land at both its ends."""
    times = reading.clock_times[~reading.unread]
    if not reading.dated or not len(times):
        return
    first, last = month_numbers(np.array([times.min(), times.max()])) // 12
    if last - first == 99 and not re.search(r"\d{4}", " ".join(sample_text(sheet.columns[name]))):
        raise InputError(
            f"The years in {quoted(name)} have two digits, which would put them in both "
            f"{1970 + first} and {1970 + last}. Write the years in full."
        )


def _names_utc(name: str) -> bool:
    """True of "HourUTC", but not of "Time (UTC+1)"."""
    return mentions(name, {"utc", "gmt"}) and not any(map(str.isdigit, name))


def _readings(sheet: Sheet, columns: tuple[str, ...]) -> list[Reading]:
    first, options, remembered = columns[0], sheet.options, sheet.remembered
    numbers = _numbers(sheet.columns[first])
    cells = _joined(sheet, columns, numbers)
    if options.date_format and (exact := dates.read_exactly(cells, options.date_format)):
        return [exact]
    if numbers is not None and not columns[1:] and (read := _from_numbers(sheet, first, numbers)):
        return [read]
    if mentions(first, vocabulary.WEEK):  # 202403 is then a week, not a month
        cells = pc.replace_substring_regex(cells, r"^(\d{4})\D?(\d\d?)$", r"\1W\2")
    from_sunday = (options.date_format or remembered.date_format) == dates.EPIWEEKS
    if weeks := dates.read_weeks(cells, from_sunday=from_sunday, dated=not sheet.stepwise):
        return [weeks]
    readings = dates.read_dates(cells, either_end=True)
    if remembered.date_format and readings[0].unread.mean() > 0.5:
        return [dates.read_exactly(cells, remembered.date_format) or readings[0]]
    return readings


def _numbers(cells: pa.ChunkedArray) -> Floats | None:
    """The column as numbers, with NaN for a footnote, unless it holds something else."""
    if is_text(cells):
        sample = pa.array(sample_text(cells), pa.string())
        pattern = r"^\s*-?\d+([.,]\d*)?(e\+?\d+)?\s*$"
        months = matches(sample, r"^\d\d?\.(19|20)\d\d$").all()  # 03.2024
        if months or 2 * matches(sample, pattern).sum() <= len(sample):
            return None
        if (numbers := plain_numbers(cells)) is not None:
            return numbers
        bare = pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", ".")
        cells = pc.if_else(pa.array(matches(cells, pattern)), bare, pa.scalar(None, cells.type))
    return plain_numbers(cells)


def _from_numbers(sheet: Sheet, name: str, numbers: Floats) -> Reading | None:
    """Steps, Unix times or a spreadsheet's day numbers. None for digits that spell dates."""
    known, dated = np.isfinite(numbers), sheet.frequency and sheet.frequency.dated
    if not known.any():
        return None
    low, high = numbers[known].min(), numbers[known].max()
    whole = bool((numbers[known] % 1 == 0).all())

    def scaled(values: Floats, factor: int = 1) -> Ints:
        rounded = np.rint(np.where(known, values, 0)).astype(np.int64)
        return np.where(known, rounded * factor, UNREAD)

    counts = is_called(name, vocabulary.STEP - {"period", "index"}) and high < 1e9
    if dated is not False and (dated or not counts):
        years = whole and 1000 <= low <= high <= 2200
        if years and (dated or low >= 1700 or mentions(name, vocabulary.YEAR)):
            return None
        ends = [f"{end:.0f}" for end in (low, high)]
        # Ten digits are also a Unix time, which starts with 19 only from the year 2030.
        century = "19" if len(ends[0]) == 10 else "17"
        spelt = len(ends[0]) in range(6, 15, 2) and century <= ends[0][:2] <= ends[1][:2] <= "21"
        weeks = len(ends[0]) == 6 and mentions(name, vocabulary.WEEK)
        if whole and spelt and (weeks or all(map(dates.looks_like_date, ends))):
            return None
        for per_second in (1, 10**3, 10**6, 10**9):
            if 1e8 * per_second <= low <= high < 5e9 * per_second:
                sheet.notes.append(f"Read {quoted(name)} as Unix time, in UTC.")
                micros = scaled(numbers * (1000 / per_second), 1000)
                return Reading(micros, np.zeros_like(micros), UTC)
        if 10_000 <= low <= high < 80_000 and (dated or mentions(name, vocabulary.TIME)):
            sheet.notes.append(
                f"Read {quoted(name)} as a spreadsheet's day numbers. If they are plain steps, "
                "give --freq step."
            )
            return Reading(scaled((numbers - _SPREADSHEET_DAYS) * (DAY / SECOND), SECOND))
        if low >= 80_000 and mentions(name, vocabulary.DATE - {"ds"}):
            raise InputError(
                f"The time column {quoted(name)} holds numbers such as {low:.0f}. Give "
                "--date-format (such as %y%m%d) if they are dates, or --freq step if not."
            )
    if dated is False and not whole:
        gaps = np.diff(np.unique(numbers[known]))
        return Reading(scaled((numbers - low) / (np.median(gaps) if len(gaps) else 1)), dated=False)
    if not whole or max(-low, high) > 2**53:
        raise InputError(
            f"The time column {quoted(name)} holds numbers that are neither whole steps nor "
            "dates. Give --freq step to count the rows from 0, --date-format (such as %Y.%m) if "
            "they are dates, or another column as --time."
        )
    return Reading(scaled(numbers), dated=False)


def _joined(sheet: Sheet, columns: tuple[str, ...], numbers: Floats | None) -> pa.ChunkedArray:
    """The columns as one text: 2024, 3 and 9 give "2024 3 9"; a date and 900 give "... 9:00"."""
    first = sheet.columns[columns[0]]
    if pa.types.is_timestamp(first.type):
        first = pc.strftime(first, "%Y-%m-%d")
    elif numbers is not None and not is_text(first) and not np.any(numbers % 1 > 0):
        first = first.cast(pa.int64(), safe=False)
    text = first.cast(pa.string())
    if len(columns) == 1:
        return text
    text = pc.replace_substring_regex(text, r"[ T]00:00(:00)?$", "")
    is_year = numbers is not None and np.nanmax(numbers) < 3000
    date_parts = [name for name in columns[1:3] if is_year and not is_called(name, vocabulary.HOUR)]
    for name in date_parts:
        part = sheet.columns[name].cast(pa.string())
        prefix = "".join(mark for mark, words in _PERIODS.items() if is_called(name, words))
        if sheet.stepwise and columns[1:] == (name,):  # only their order counts, as with weeks
            prefix = "W"
        part = pc.replace_substring_regex(part, r"^\s*[MP]?(\d+)(\.0)?\s*$", prefix + r"\1")
        text = pc.binary_join_element_wise(text, part, " ")
    if clock_parts := columns[1 + len(date_parts) :]:
        text = pc.binary_join_element_wise(text, _times_of_day(sheet, clock_parts), " ")
    return text


def _times_of_day(sheet: Sheet, columns: tuple[str, ...]) -> pa.Array:
    cells = sheet.columns[columns[0]]
    hours = _numbers(cells)
    if hours is None:
        codes, spellings = distinct(cells)
        texts = pc.replace_substring_regex(pa.array(spellings), r"^(\d\d)(\d\d) ?UTC", r"\1:\2Z")
        return pc.replace_substring_regex(texts, r"^(\d+:\d\d)\s*-\s*\d+:\d\d$", r"\1").take(codes)
    minutes = _numbers(sheet.columns[columns[1]]) if columns[1:] else None
    lowest, highest = np.nanmin(hours), np.nanmax(hours)
    numbered = 25 < highest <= 100 if lowest == 1 else lowest == 0 and highest in (47, 95)
    if minutes is None and numbered:
        if (periods := highest + 1 - lowest) not in (48, 96):
            raise InputError(
                f"{quoted(columns[0])} counts up to {periods:.0f} periods a day, not 48 or 96. "
                "Give the time of day instead, with its UTC offset if clocks change."
            )
        sheet.notes.append(
            f"Read period {lowest:.0f} of {quoted(columns[0])} as the one from midnight."
        )
        hours = (hours - lowest) * 24 / periods
    elif highest > 25 or np.any(hours % 1 > 0):  # 1830, or 18.30
        hours, minutes = np.divmod(np.rint(hours * (1 if highest > 25 else 100)), 100)
    elif highest == 25:
        raise InputError(
            f"{quoted(columns[0])} counts up to 25 hours a day, as it does when clocks go back. "
            "Give the time of day instead, with its UTC offset or --timezone."
        )
    elif lowest >= 1 and highest == 24:
        sheet.notes.append(f"Read hour 1 of {quoted(columns[0])} as the hour from midnight.")
        hours = hours - 1
    codes, totals = pd.factorize(hours * 60 + (0 if minutes is None else minutes))
    clocks = pa.array([f"{total // 60:.0f}:{total % 60:02.0f}" for total in totals], pa.string())
    return clocks.take(pa.array(codes, mask=codes < 0))


def _choose(readings: list[Reading], sheet: Sheet, name: str) -> Reading:
    """Settle day against month: by the flag, by the grid, by the training table, or not at all."""
    flag = sheet.options.date_format
    asked = dates.order_of(flag)
    sample = sample_text(sheet.columns[name])
    named = 2 * sum(bool(_MONTH_BY_NAME.search(text)) for text in sample) > len(sample)
    if named and asked == MONTH_FIRST:
        asked = DAY_FIRST  # either way the year is last
    if flag and readings[0].date_format in dates.ORDERS:
        readings = [each for each in readings if each.date_format == asked]
        if not readings:
            raise InputError(
                f"The dates in {quoted(name)} do not follow --date-format {quoted(flag)}. "
                "Correct the flag or leave it out."
            )
    if len(readings) == 1:
        return readings[0]

    grid = None if sheet.stepwise or sheet.aggregation else sheet.frequency
    scores = [regularity(each.times, grid) for each in readings]
    best = [readings[at] for at, score in enumerate(scores) if score >= 0.8 * max(scores)]
    if named:
        return _year_beside_a_name(best, sheet, name)
    dotted = all(text.count(".") >= 2 for text in sample[:1])
    for order in (dates.order_of(sheet.remembered.date_format), DAY_FIRST if dotted else None):
        best = [each for each in best if each.date_format == order] or best
    if len(best) == 1:
        return best[0]
    differ = np.flatnonzero(best[0].clock_times != best[1].clock_times)
    formats = " or ".join(f"--date-format {each.date_format}" for each in best)
    cell = sheet.cell(name, int(differ[0]))
    raise InputError(
        f"{cell}, and the other rows do not show which number is the day "
        f"and which the month. Give {formats}."
    )


def _year_beside_a_name(best: list[Reading], sheet: Sheet, name: str) -> Reading:
    """Settle 24-Jan-05 among the readings with the best grid. Day first is far more common."""
    if len(best) > 1 and dates.order_of(sheet.remembered.date_format) == YEAR_FIRST:
        return best[-1]
    days = [set(each.times.day) for each in best]
    # Always the 24th is suspect if the other reading runs day by day or keeps to the 1st.
    fixed = len(days[0]) == 1 and 1 < min(days[0]) < 30
    if best[1:] and fixed and (1 in days[1] or len(days[1]) > 1):
        raise InputError(
            f"{sheet.cell(name, 0)}, and the other rows do not show which number is the day and "
            f"which the year. Give --date-format {DAY_FIRST} or --date-format {YEAR_FIRST}."
        )
    # A month's name says nothing of how a later table orders day and month in digits.
    return best[0] if best[0].date_format == YEAR_FIRST else replace(best[0], date_format=None)


def time_axis(sheet: Sheet, reading: Reading, series: Ints, filled: Bools) -> pd.Index:
    """Settle the clock that the table follows, and put its rows' times on it."""
    local, offsets, notes = reading.clock_times, reading.offsets, sheet.notes
    if not reading.dated:
        return pd.Index(local)
    if sheet.stepwise:
        instants = pd.Series(local if offsets is None else local - offsets)
        steps: Ints = instants.groupby(series).rank(method="dense").to_numpy(np.int64) - 1
        return pd.Index(steps)
    # A frame's own named zone says more than the training table's, and less than a flag.
    own = reading.zone if reading.zone and reading.zone.utcoffset(None) is None else None
    name = sheet.options.timezone or (None if own else sheet.remembered.timezone)
    zone = clock.find_zone(name) if name else own
    frequency = sheet.frequency
    stepped = frequency and not sheet.aggregation  # rows to be combined have a step of their own
    by_calendar = frequency.by_calendar if frequency and stepped else not np.ptp(local % DAY)
    if offsets is not None:
        zone = zone or zones.zone_for_offsets(local, offsets, notes)
    elif not (by_calendar or sheet.aggregation):
        zone = zone or zones.zone_for_local_times(local, series, filled, notes)
    return zones.localize(reading, zone, by_calendar, series, filled, notes)
