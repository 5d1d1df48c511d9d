"""Weights, calibration and scores all come from the same windows. Each is forecast only once."""

import hashlib
import threading
import time
from collections.abc import Set

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import Prepared
from cvaformer.model.members.member import Member, MemberForecast

MOST_BYTES = 200 * 2**20  # for one member; beyond it, windows are forecast again


class Remembering(Member):
    """Stands in for a member, with its forecast and quantiles alone, and times it."""

    def __init__(self, member: Member) -> None:
        super().__init__(member.layout)
        self.member, self.cost, self.rows = member, member.cost, member.rows
        self.reads_raw = member.reads_raw
        self._known: dict[bytes, tuple[Floats, Floats | None]] = {}
        self._bytes, self._windows, self._seconds = 0, 0, 0.0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        """For one window of a batch."""
        return self._seconds / max(self._windows, 1)

    def cost_of(self, rows: int) -> int:
        return self.member.cost_of(rows)

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        raw = windows.raw.latest(min(self.rows, windows.raw.past.shape[-1]))
        parts = zip(raw.past, raw.future, raw.clock, strict=True)
        keys = [hashlib.sha256(b"".join(p.tobytes() for p in window)).digest() for window in parts]
        found = {key: self._known[key] for key in keys if key in self._known}
        if new := [row for row, key in enumerate(keys) if key not in found]:
            found |= self._forecast(windows.part(np.array(new)), [keys[row] for row in new])
        forecasts, quantiles = zip(*(found[key] for key in keys), strict=True)
        return MemberForecast(
            np.stack(forecasts), None if quantiles[0] is None else np.stack(quantiles)
        )

    def _forecast(
        self, windows: Prepared, keys: list[bytes]
    ) -> dict[bytes, tuple[Floats, Floats | None]]:
        with self._lock:
            started = time.perf_counter()
            one = self.member.predict(windows, {"quantiles"})
            self._seconds += time.perf_counter() - started
            self._windows += len(keys)
            quantiles = [None] * len(keys) if one.quantiles is None else one.quantiles
            found = dict(zip(keys, zip(one.forecast, quantiles, strict=True), strict=True))
            self._bytes += (one.forecast if one.quantiles is None else one.quantiles).nbytes
            if self._bytes <= MOST_BYTES:
                self._known |= found
        return found
