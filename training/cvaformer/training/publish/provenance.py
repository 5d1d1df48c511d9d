"""What a checkpoint records of where it came from."""

import hashlib
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.table import Table
from cvaformer.data.time.clock import instants
from cvaformer.data.time.stamps import format_times
from cvaformer.data.windows import WindowCutter
from cvaformer.model.checkpoints.manifest import Manifest
from cvaformer.training.config.split import rows_before
from cvaformer.training.config.traits import statistics

LIBRARIES = ("cvaformer", "torch", "transformers", "peft", "onnx", "numpy", "pandas")


def fingerprint(cutter: WindowCutter) -> str:
    """The same for the same values, times and ids, whatever file or column order they came in."""
    table = cutter.table
    digest = hashlib.sha256(repr((cutter.layout.columns, table.ids)).encode())
    for array in (cutter.values, instants(table.times), table.bounds):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def provenance(cutter: WindowCutter, *, fitted_ends: Ints, used_ends: Ints) -> dict[str, Any]:
    """The manifest's fields about the rows that made the model, and the libraries that did it."""
    table = cutter.table
    used_through, earlier = _last_times(table, used_ends)
    return {
        "created": datetime.now(UTC).replace(microsecond=0),
        "statistics": statistics(table, rows_before(table, fitted_ends)),
        "rows": int((fitted_ends - table.bounds[:-1]).sum()),
        "fitted_through": _last_times(table, fitted_ends)[0],
        "used_through": used_through,
        "used_through_by_id": earlier,
        "table_options": table.options,
        "data_fingerprint": fingerprint(cutter),
        "libraries": {name: version(name) for name in LIBRARIES},
    }


def with_parent(new: dict[str, Any], parent: Manifest) -> dict[str, Any]:
    """A continued model has also seen its parent's rows, whatever its own table holds."""

    def later(one: str | int, other: str | int) -> str | int:
        return other if is_before(one, other) else one

    both = [(parent.used_through, parent.used_through_by_id)]
    both.append((new["used_through"], new["used_through_by_id"]))
    fuller = new["statistics"] if new["rows"] >= parent.rows else parent.statistics
    ranges = {name: (known, new["statistics"][name]) for name, known in parent.statistics.items()}
    return new | {
        "rows": max(new["rows"], parent.rows),
        "fitted_through": later(new["fitted_through"], parent.fitted_through),
        "used_through": later(*(latest for latest, _ in both)),
        "used_through_by_id": {
            name: later(*(by_id.get(name, latest) for latest, by_id in both))
            for name in parent.used_through_by_id | new["used_through_by_id"]
        },
        "statistics": {
            name: fuller[name].model_copy(
                update={"min": min(a.min, b.min), "max": max(a.max, b.max)}
            )
            for name, (a, b) in ranges.items()
        },
    }


def is_before(one: str | int, other: str | int) -> bool:
    """Of two manifests' times, or steps."""
    if isinstance(one, int) and isinstance(other, int):
        return one < other
    first, second = pd.Timestamp(one), pd.Timestamp(other)
    if not (first.tz and second.tz):  # then the local clock is all that they share
        first, second = first.tz_localize(None), second.tz_localize(None)
    return bool(first < second)


def _last_times(table: Table, ends: Ints) -> tuple[str | int, dict[str, str | int]]:
    """The latest time before any series' end, and the ids whose own is earlier."""
    present = np.flatnonzero(ends > table.bounds[:-1])
    last_rows = table.times[ends[present] - 1]
    times: list[str | int] = [*format_times(last_rows)]
    latest = times[last_rows.argmax()]
    ids = [table.ids[series] for series in present] if table.ids else []
    return latest, {name: time for name, time in zip(ids, times, strict=False) if time != latest}
