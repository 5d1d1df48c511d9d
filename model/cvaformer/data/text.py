"""Names and cells as people type them, apart from differences that mean nothing."""

import csv
import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Ints


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def plain(text: str) -> str:
    """Lower case, with no accents and with ordinary digits."""
    letters = unicodedata.normalize("NFKD", text.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def find_name(name: str, among: Collection[str]) -> str | None:
    """That name, or the only one that differs from it by letter case or spacing."""
    if name in among:
        return name
    alike = [each for each in among if _loosely(each) == _loosely(name)]
    # Either row of a header of two may come first.
    turned = re.sub(r"^(.+) \((.+)\)$", r"\2 (\1)", name)
    alike = alike or [each for each in among if _loosely(each) == _loosely(turned)]
    return alike[0] if len(alike) == 1 else None


def names_in(text: str | None) -> tuple[str, ...] | None:
    """Split a,b. A name that holds a comma goes in double quotes, as in a CSV file."""
    if text is None:
        return None
    return tuple(name.strip() for name in next(csv.reader([tidy(text)], skipinitialspace=True), []))


def distinct(cells: pa.ChunkedArray | pa.Array) -> tuple[Ints, list[str]]:
    """Each row's place among the column's distinct spellings, and those spellings."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    spellings = encoded.dictionary.cast(pa.string()).fill_null("").to_pylist()
    return encoded.indices.to_numpy().astype(np.int64), spellings


def _loosely(name: str) -> str:
    return re.sub(r"[\s_()-]+", " ", tidy(name).casefold()).strip()
