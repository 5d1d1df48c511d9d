"""What a checkpoint records of where it came from."""

import hashlib
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.clock import instants
from cvaformer.data.stamps import format_times
from cvaformer.data.windows import WindowCutter
from cvaformer.training.plan import statistics
from cvaformer.training.split import rows_before

LIBRARIES = ("cvaformer", "torch", "transformers", "peft", "onnxruntime", "numpy", "pandas")


def fingerprint(cutter: WindowCutter) -> str:
    """The same for the same values, times and ids, whatever file or column order they came in."""
    table = cutter.table
    digest = hashlib.sha256(repr((cutter.layout.columns, table.ids)).encode())
    for array in (cutter.values, instants(table.times), table.bounds):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def provenance(cutter: WindowCutter, fitted_ends: Ints) -> dict[str, Any]:
    """The manifest's fields about the rows that were fitted, and the libraries that did it."""
    import onnxruntime  # its version, whichever of its two packages is installed

    table = cutter.table
    fitted = np.flatnonzero(fitted_ends > table.bounds[:-1])
    ends = table.times[fitted_ends[fitted] - 1]
    (latest,) = format_times(pd.Index([ends.max()]))
    ids = [table.ids[series] for series in fitted] if table.ids else []
    earlier = zip(ids, format_times(ends), strict=False)
    return {
        "created": pd.Timestamp.now("UTC").floor("s").to_pydatetime(),
        "statistics": statistics(table, rows_before(table, fitted_ends)),
        "fitted_through": latest,
        "fitted_through_by_id": {name: end for name, end in earlier if end != latest},
        "table_options": table.options,
        "data_fingerprint": fingerprint(cutter),
        "libraries": {
            name: onnxruntime.__version__ if name == "onnxruntime" else version(name)
            for name in LIBRARIES
        },
    }
