"""Which rows of a table are new to a checkpoint."""

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools
from cvaformer.data.table import Table
from cvaformer.data.time.clock import clock_times, instants, zone_of
from cvaformer.model.checkpoints.manifest import Manifest


def unseen_rows(table: Table, manifest: Manifest) -> Bools:
    """(row,) those after the rows that had a part in fitting, early stopping or calibration."""
    ids = table.ids or ("",)
    last_used = [manifest.used_through_by_id.get(name, manifest.used_through) for name in ids]
    which, distinct = pd.factorize(np.array(last_used, dtype=object))
    cutoffs = [pd.Index([pd.Timestamp(t) if isinstance(t, str) else t]) for t in distinct]
    # Where only one side has a zone, the local clock is all that they share.
    read = instants if zone_of(table.times) and zone_of(cutoffs[0]) else clock_times
    cutoff = np.concatenate([read(time) for time in cutoffs])[which]
    return read(table.times) > np.repeat(cutoff, np.diff(table.bounds))
