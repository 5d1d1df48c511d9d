"""Numbers such as -9999 that stand for "no reading"."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.reading.columns.numbers import extended, missing_flag
from cvaformer.data.series import Rows, mask_sentinels
from cvaformer.data.wording import counted, listed, quoted

_NO_SENTINELS = "none"
_NINES = re.compile(r"-?9{2,}(\.9+)?|-?([1-8])\2{3,}|-?3276[78]|65535|-?214748364[78]|.*e\+[2-9]\d")
_AMONG_READINGS = (-999.0, -9999.0, -99999.0)  # which real values may lie on both sides of
_ROUND = re.compile(r"-[1-9]00+")


def mask_all_sentinels(
    rows: Rows, missing: tuple[str, ...], notes: list[str], *, lone: bool
) -> tuple[str, ...]:
    """Mask `missing` and what is surely a sentinel, and return them all. Ask about what may be.

    Without `lone`, a value that occurs once is left for a model to judge, as in a request.
    """
    mask_sentinels(rows.values, rows.variables, missing)
    for _ in range(0 if _NO_SENTINELS in missing else 3):  # -9999 may hide -999
        if not (entries := _find_sentinels(rows, missing, notes, lone)):
            break
        mask_sentinels(rows.values, rows.variables, entries)
        missing += tuple(entries)
    return missing


def _find_sentinels(rows: Rows, masked: Sequence[str], notes: list[str], lone: bool) -> list[str]:
    values, variables = rows.values, rows.variables
    lows, highs = _extremes(np.fmin, values), _extremes(np.fmax, values)
    found: dict[str | None, list[tuple[float, int]]] = defaultdict(list)  # by verdict
    for ends in (lows, highs):
        counts = np.bincount(np.flatnonzero(values == ends) % len(ends), minlength=len(ends))
        for place in np.flatnonzero(counts > (0 if lone else 1)).tolist():
            end = float(ends[place])
            found[_classify(values[:, place], end, int(counts[place]))].append((end, place))
    for value in _AMONG_READINGS:
        around = np.flatnonzero((lows < value) & (value < highs)).tolist()
        found["odd"] += [(value, place) for place in around if _stands_out(values[:, place], value)]

    entries = []
    for value in dict(found["sure"]):
        holding = np.flatnonzero((values == value).any(axis=0)).tolist()
        # One column's -200 is every column's, unless lower values show it to be an ordinary one.
        everywhere = value < 0 and bool((lows[holding] == value).all())
        places = holding if everywhere else [at for each, at in found["sure"] if each == value]
        names = [variables[place] for place in places]
        entries += [_text(value)] if everywhere else [f"{name}={_text(value)}" for name in names]
        count = sum(int((values[:, place] == value).sum()) for place in places)
        notes.append(
            f"Read {_text(value)} as missing in {counted(count, 'cell')} of {listed(names, 3)}. "
            f"If it is a real value, give --missing={_NO_SENTINELS}."
        )
    if not entries:
        for value, place in found["unclear"][:1]:
            name = variables[place]
            entry = _text(value) if value < 0 else f"{name}={_text(value)}"
            absent, real = (extended(masked, last, variables) for last in (entry, _NO_SENTINELS))
            raise InputError(
                f"{_text(value)} is far from the other values of {quoted(name)}, and may stand for "
                f"no reading. Give {missing_flag(absent)} if it does, or {missing_flag(real)} if "
                f"it is a real value. In Python, give options=TableOptions(missing={absent!r}) or "
                f"missing={real!r}."
            )
        for value in dict(found["odd"]):
            names = [variables[place] for each, place in found["odd"] if each == value]
            notes.append(
                f"{_text(value)} stands out from the other values of {listed(names, 3)}. "
                f"If it stands for no reading, give --missing={_text(value)}."
            )
    return entries


def _extremes(pick: np.ufunc, values: Floats) -> Floats:
    """Each column's least or greatest value. NumPy is much quicker on 64 rows at a time."""
    whole, width = len(values) // 64 * 64, values.shape[1]
    folded = pick.reduce(values[:whole].reshape(-1, 64 * width), initial=np.nan)
    extremes: Floats = pick.reduce(np.vstack([folded.reshape(64, width), values[whole:]]))
    return extremes


def _classify(column: Floats, end: float, count: int) -> Literal["sure", "unclear", "odd"] | None:
    """Whether a column's lowest or highest value is a sentinel. An odd one is only pointed out."""
    nines, round_negative = _NINES.fullmatch(_text(end)), _ROUND.fullmatch(_text(end))
    if count < (1 if nines and (end < 0 or end >= 999) else 2 if nines or round_negative else 3):
        return None
    column = np.ascontiguousarray(column)
    rest = column[(column != end) & ~np.isnan(column)]
    if not len(rest):
        return "sure" if nines and end <= -999 else None
    low, high = rest.min(), rest.max()
    gap = low - end if end < low else end - high
    if nines and end <= -999 and gap > -end / 2:
        return "sure"
    if len(np.unique(rest[:: 1 + len(rest) // 5000])) < 5:  # a flag, a price list or rare sales
        return "odd" if nines and count > 1 and gap > high - low else None
    shaped, lone_negative = bool(nines or round_negative), end < 0 <= low
    far = gap > (high - low) * (1 if nines and end < 0 else 2) and not 0 < end < 1.5 * high
    if shaped and (lone_negative or far):
        # A refund, a price floor or a large order can be just such a number.
        if round_negative:
            could_be_real = count < 3 or not lone_negative
        else:
            could_be_real = count < 2 or (0 < end < 9999 and not (column % 1 > 0).any())
        # A lone one need not stop anything: training sets it aside if it is wild.
        return ("unclear" if count > 1 else "odd") if could_be_real else "sure"
    apart = gap > (high - low) * (0.25 if shaped else 3 if end == 0 else 1)
    return "odd" if apart or (lone_negative and end == -1 and high > 20) else None


def _stands_out(column: Floats, value: float) -> bool:
    """Whether the value occurs far more often than all those around it."""
    count = (column == value).sum()
    return bool(count >= 3 and 2 * count > (np.abs(column - value) < 100).sum())


def _text(value: float) -> str:
    return repr(value).removesuffix(".0")
