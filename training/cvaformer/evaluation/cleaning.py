"""Setting a table's wild values aside, so that they are neither learned from nor scored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.review import MOST_NAMED
from cvaformer.data.screening import LASTING, SETTLED
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.data.wording import moment, named_cell, quoted, some_of
from cvaformer.model.pipeline import batches_of


def without_wild_values(table: Table, layout: Layout, stops: Sequence[Ints] = ()) -> Table:
    """Judged in windows, as in a request. Rows beyond one of `stops` judge none before it."""
    if (screening := layout.screening) is None:
        return table
    layout = layout.given.recent.changed(lookback=max(layout.recent.lookback, SETTLED))
    wild, starts = np.zeros(table.values.shape, bool), table.bounds[:-1]
    columns = np.array([table.variables.index(name) for name in layout.columns])
    cutter = WindowCutter(table, layout)
    for ends in (*stops, table.bounds[1:]):
        for origins, past in covering_windows(cutter, starts, ends):
            window, variable, place = np.nonzero(screening.find(past, layout.columns))
            rows, series = (
                origins[window] + place + 1 - layout.lookback,
                cutter.series_of(origins[window]),
            )
            # A few rows at a window's edge may be part of a change that lasts beyond it.
            inside = (place >= LASTING) | (rows < table.bounds[series] + LASTING)
            inside &= (place < layout.lookback - LASTING) | (origins[window] == ends[series] - 1)
            inside &= rows >= starts[series]
            wild[rows[inside], columns[variable[inside]]] = True
        starts = ends
    if not wild.any():
        return table
    named = []
    for row, column in np.argwhere(wild)[-MOST_NAMED:].tolist():
        owner = f" of id {quoted(table.ids[cutter.series_of(np.array(row))])}" if table.ids else ""
        time = moment(table.times[row]) + owner
        named.append(named_cell(table.variables[column], table.values[row, column], time))
    cells = some_of(named, int(wild.sum()))
    note = f"Set aside as impossible, and treated as missing: {cells}."
    return replace(table, values=np.where(wild, np.nan, table.values), notes=(*table.notes, note))


def covering_windows(
    cutter: WindowCutter, starts: Ints, ends: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Batches of origins and their pasts, which overlap by half and cover each series' rows."""
    stride = max(1, cutter.layout.lookback // 2)
    each = [np.arange(end - 1, start - 1, -stride) for start, end in zip(starts, ends, strict=True)]
    if len(every := np.concatenate(each)):
        for origins in batches_of(every, cutter.layout):
            yield origins, cutter.cut(origins).past
