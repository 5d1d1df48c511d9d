"""What a request to the model `pretrained` says of its table, which a trained model would know."""

from typing import NamedTuple, Self

from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.any_table import NEEDS_HORIZON
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.stamps import anchor_rows, frequency_of
from cvaformer.data.wording import listed

ROUNDING = 64


class Shape(NamedTuple):
    """Requests of the same shape can share a batch."""

    variables: tuple[str, ...]
    targets: tuple[str, ...]
    known: tuple[str, ...]
    rows: int  # rounded up
    horizon: int
    frequency: str
    timezone: None  # each request has its own
    holidays: str | None

    @classmethod
    def of(cls, request: ForecastRequest) -> Self:
        if request.horizon is None:
            raise InputError(NEEDS_HORIZON)
        variables, known = tuple(request.history), tuple(request.future or ())
        if absent := sorted({*known, *(request.targets or ())} - {*variables}):
            raise InputError(
                f"history lacks {listed(absent, 3)}. Check its spelling, or add its past."
            )
        if both := sorted({*known} & {*(request.targets or ())}):
            raise InputError(f"{listed(both, 3)} cannot be in both targets and future.")
        wanted = {*(request.targets or variables)} - {*known}
        if not wanted:
            raise InputError("history needs a variable to forecast, which future does not hold.")
        rows = rows_spanned(request, frequency := _frequency(request), request.timezone)
        targets = tuple(name for name in variables if name in wanted)
        rows = -(-rows // ROUNDING) * ROUNDING
        return cls(
            variables,
            targets,
            known,
            rows,
            request.horizon,
            frequency.alias,
            None,
            request.holidays,
        )


def rows_spanned(request: ForecastRequest, frequency: Frequency, zone: str | None) -> int:
    if not request.timestamps:
        return max(1, *map(len, request.history.values()), 1)
    if zone:
        clock.find_zone(zone)
    return 1 - int(anchor_rows(request.timestamps, frequency, zone, sparse=True)[1].min())


def _frequency(request: ForecastRequest) -> Frequency:
    if request.freq:
        return Frequency.parse(request.freq)
    if request.timestamps:
        return frequency_of(request.timestamps, request.timezone)
    if isinstance(request.end, str):
        raise InputError(
            'end does not say how far apart the rows are. Add freq, such as "h", "D" or "MS", '
            "or send timestamps."
        )
    return Frequency("step")
