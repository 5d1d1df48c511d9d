"""Networks, checkpoints, engines and the Forecaster. Only networks and their engine need torch."""

import os

from cvaformer.model.forecaster import Forecaster

__all__ = ["Forecaster"]

# Read when torch is imported. It would compile some CUDA kernels, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
