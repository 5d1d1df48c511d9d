"""Torch, on the CPU or CUDA."""

import threading
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.bfloat16 import to_bfloat16
from cvaformer.model.engines.engine import Device, DeviceError, Precision, usable_cores
from cvaformer.model.networks.contract import Inputs


def torch_device(device: Device) -> str:
    """Settle "auto", and refuse a "cuda" that does not work."""
    if device == "cpu":
        return device
    try:
        torch.ones(1, device="cuda").add_(1).cpu()  # a driver can be present and still too old
    except (AssertionError, RuntimeError) as error:
        if device == "cuda":
            raise DeviceError(f"torch cannot use CUDA ({str(error).splitlines()[0]})") from error
        return "cpu"
    torch.backends.cudnn.allow_tf32 = False  # or its LSTM would keep three digits only
    return "cuda"


def limit_threads(threads: int | None = None) -> None:
    """For the whole process. By default, to the CPU quota, which torch does not look at."""
    torch.set_num_threads(threads or min(torch.get_num_threads(), usable_cores()))


class TorchEngine:
    name = "torch"

    def __init__(self, network: nn.Module, device: str, precision: Precision = "exact") -> None:
        """It takes the network over: "fast" rounds its weights for good."""
        self.device, self.precision = device, precision
        if precision == "fast":
            to_bfloat16(network)
        self.network = network.to(device).eval()
        self._turn = threading.Lock()  # each caller would bring its own set of threads

    @torch.inference_mode()
    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        with self._turn:
            outputs = self.network(Inputs.from_arrays(inputs, self.device))
            return {name: output.float().cpu().numpy() for name, output in outputs.items()}
