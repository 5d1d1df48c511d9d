"""What every engine offers."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError

Device = Literal["auto", "cpu", "cuda"]
EngineName = Literal["auto", "onnxruntime", "torch"]
Precision = Literal["exact", "fast"]

# While one run is in the engine, another's windows are prepared or laid out. More would only
# wait for the GIL.
RUNS_AT_ONCE = 2


class DeviceError(InputError):
    """The engine or device that was asked for does not work here."""


class Engine(Protocol):
    name: str
    device: str  # where it really runs: "cpu" or "cuda"
    precision: Precision  # the one that it really runs in

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        """Several threads may call this at once."""
