"""One number as it is written: its sign, marks, scale and unit."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from cvaformer.data.text import plain
from cvaformer.data.time.dates import MONTH_NUMBERS

_CURRENCY_SIGNS = "$€£¥₹₩₽₺"
_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])? ?"
    rf"(?P<currency>[A-Z]{{0,2}}[{_CURRENCY_SIGNS}]|[A-Z]{{3}} )? ?(?P<inner>-)?"
    r"(?P<digits>\d(?:[\d.,]|[ '](?=\d\d\d))*|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<scale>(?:[kKMB]|bn)$)?(?P<trailing>-)? ?(?P<unit>[^\d\s()<>.,:+-][^\d()]{0,7}[23]?)??"
    r"(?(open)\))"
)
# Excel's accounting format writes zero as a dash with a currency sign, or padded just so.
PADDED_ZERO = " -   "
ACCOUNTING_ZERO = re.compile(
    rf"{PADDED_ZERO}| *[{_CURRENCY_SIGNS}] *- *| *- +[{_CURRENCY_SIGNS}] *"
)
_BARE = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_YEAR_AND_WORD = re.compile(r"(?:19|20)\d\d ?([^\W\d]\w+)")
_PLAIN = str.maketrans("\u2212\u2013\u2019", "--'")  # typeset minus, dash and apostrophe
_SCALES = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
OTHER_MARK = {".": ",", ",": "."}
# How a number may be written, by decimal mark. Groups of two are the Indian lakh and crore.
STYLES = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in OTHER_MARK.items()
}


class Numeral(NamedTuple):
    """A number whose decimal mark is not settled yet."""

    negative: bool
    digits: str
    exponent: int
    currency: str  # written before the digits, or a sign after them
    unit: str
    marks: str  # the decimal marks under which the digits make sense
    scale: str = ""  # K, M or B, which the exponent includes

    @property
    def is_zero(self) -> bool:
        return not self.digits.strip("0.,")

    def value(self, mark: str) -> float:
        digits = re.sub(rf"[^\d{mark}]", "", self.digits).replace(mark, ".")
        return float(f"{'-' if self.negative else ''}{digits}e{self.exponent}")


def parse_numeral(text: str) -> Numeral | None:
    if _BARE.fullmatch(text):  # nearly every cell, and a wide table has many to sample
        digits = text.removeprefix("-")
        return Numeral(digits != text, digits, 0, "", "", _marks_for(digits))
    parts = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).translate(_PLAIN).strip("\"'"))
    if parts is None or _is_a_period(text) or not (marks := _marks_for(digits := parts["digits"])):
        return None
    negative = bool(parts["open"] or parts["inner"] or parts["trailing"] or parts["sign"] == "-")
    exponent = int((parts["exponent"] or "e0")[1:]) + _SCALES.get(parts["scale"], 0)
    currency, unit = (parts["currency"] or "").strip(), (parts["unit"] or "").strip()
    if len(unit) == 1 and unit in _CURRENCY_SIGNS:
        currency, unit = currency or unit, ""
    return Numeral(negative, digits, exponent, currency, unit, marks, parts["scale"] or "")


def _is_a_period(text: str) -> bool:
    """True of "2024 Mar" and "2024 Q2", which are not amounts with a unit."""
    period = _YEAR_AND_WORD.fullmatch(text)
    return period is not None and plain(period[1]) in {*MONTH_NUMBERS, "q2", "q3"}


def _marks_for(digits: str) -> str:
    return "".join([mark for mark, style in STYLES.items() if style.fullmatch(digits)])


def looks_like_number(text: str) -> bool:
    return bool(_BARE.fullmatch(text)) or parse_numeral(text) is not None


def mark_shown(numbers: Sequence[Numeral | None]) -> str | None:
    """The decimal mark of most of the numbers that can be read in only one way."""
    marks = [parts.marks for parts in numbers if parts and len(parts.marks) == 1]
    mostly_words = 2 * numbers.count(None) > len(numbers)
    return max(STYLES, key=marks.count) if marks and not mostly_words else None
