"""What every engine offers."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError

Device = Literal["auto", "cpu", "cuda"]
EngineName = Literal["auto", "onnxruntime", "torch"]


class DeviceError(InputError):
    """The engine or device that was asked for does not work here."""


class Engine(Protocol):
    name: str
    device: str  # where it really runs: "cpu" or "cuda"

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]: ...
