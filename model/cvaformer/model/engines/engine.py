"""What every engine offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args

import joblib
from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.record import Record
from cvaformer.data.wording import listed

Device = Literal["auto", "cpu", "cuda"]
EngineName = Literal["auto", "onnxruntime", "torch"]
Precision = Literal["exact", "fast"]
WantedPrecision = Literal["auto", "exact", "fast"]

# While one run is in the engine, another's windows are prepared or laid out. More would only
# wait for the GIL.
RUNS_AT_ONCE = 2
GRAPH = "network.onnx"
FAST_GRAPH = "fast.onnx"  # the same in 8 bits; only there if its `FastCheck` passed
LARGEST_FAST_CHANGE = 0.005  # of a validation error


@dataclass(frozen=True)
class Runtime:
    """Where and how the caller wants networks to run."""

    device: Device = "auto"
    engine: EngineName = "auto"
    precision: WantedPrecision = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        kinds = {"device": Device, "engine": EngineName, "precision": WantedPrecision}
        for name, kind in kinds.items():
            if (given := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} is {given!r}. Give one of {listed(get_args(kind))}.")


class FastCheck(Record):
    """The errors of the same validation windows at each precision, in the units of a `Score`."""

    windows: int
    exact_mae: float
    fast_mae: float
    exact_pinball: float | None = None  # of a network that gives quantiles
    fast_pinball: float | None = None

    @property
    def fault(self) -> str | None:
        errors = {
            "MAE": (self.exact_mae, self.fast_mae),
            "pinball loss": (self.exact_pinball, self.fast_pinball),
        }
        for name, (exact, fast) in errors.items():
            if exact is None or fast is None:
                continue
            if not abs(fast - exact) < LARGEST_FAST_CHANGE * exact:
                return f"moved its validation {name} from {exact:.4g} to {fast:.4g}"
        return None

    @property
    def passed(self) -> bool:
        return self.fault is None


class DeviceError(InputError):
    """The engine or device that was asked for does not work here."""


class Engine(Protocol):
    name: str
    device: str  # where it really runs: "cpu" or "cuda"
    precision: Precision  # the one that it really runs in

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        """Several threads may call this at once."""


def usable_cores() -> int:
    """Physical cores, within the CPU quota. Left alone, the engines count the whole machine's."""
    return int(joblib.cpu_count(only_physical_cores=True))
