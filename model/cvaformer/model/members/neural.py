"""The members that are torch networks. Only `build` and `load_module` import torch."""

from abc import abstractmethod
from collections.abc import Set
from functools import partial
from typing import Any, Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.checkpoints.checkpoint import Checkpoint, StoredMember
from cvaformer.model.engines.choose import StoredNetwork, open_engine
from cvaformer.model.engines.engine import Engine, Runtime
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.networks.settings import FittedNetwork, FittedStepHeads

BRANCHES = ("temporal", "textual")
ATTENTION = "attention.npy"


class EngineMember(Member):
    """Runs a network that follows `networks.contract` on an engine."""

    engine: Engine

    def __init__(self, layout: Layout, engine: Engine) -> None:
        super().__init__(layout)
        self.engine, self.cost = engine, len(layout.columns)

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        outputs = self.engine.run(windows.inputs)
        branches = [name for name in BRANCHES if name in outputs and "branches" in wanted]
        has_quantiles = "quantiles" in outputs and "quantiles" in wanted
        return MemberForecast(
            forecast=windows.restore(outputs["forecast"]),
            quantiles=windows.restore(outputs["quantiles"]) if has_quantiles else None,
            branches={name: windows.restore(outputs[name]) for name in branches},
            gate=outputs.get("gate") if "gate" in wanted else None,
        )


class NetworkMember(EngineMember):
    @staticmethod
    @abstractmethod
    def build(layout: Layout, fitted: dict[str, Any]) -> Any:
        """The torch module, with no weights loaded."""

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        checks, module = (
            (stored.record.fast, stored.record.bfloat16),
            partial(cls.load_module, stored),
        )
        network = StoredNetwork(stored.label, stored.folder, *checks, module)
        return cls(stored.layout, open_engine(network, runtime))

    @classmethod
    def load_module(cls, stored: StoredMember) -> Any:
        """As it was trained, with LoRA apart from the weights that it adapts."""
        from safetensors.torch import load_file

        module = cls.build(stored.layout, stored.record.fitted)
        files = (load_file(path) for path in stored.files if path.suffix == ".safetensors")
        module.load_state_dict({name: tensor for file in files for name, tensor in file.items()})
        return module.eval()


class StepsMember(NetworkMember):
    reads_future = True

    @staticmethod
    def build(layout: Layout, fitted: dict[str, Any]) -> Any:
        from cvaformer.model.networks.step_head import StepHeads

        return StepHeads(layout, FittedStepHeads(**fitted))


class CVAformerMember(NetworkMember):
    extras = frozenset({"branches", "gate"})

    @staticmethod
    def build(layout: Layout, fitted: dict[str, Any]) -> Any:
        from cvaformer.model.networks.cvaformer import CVAformer

        return CVAformer(layout, FittedNetwork(**fitted))


class SELLMMember(NetworkMember):
    @staticmethod
    def build(layout: Layout, fitted: dict[str, Any]) -> Any:
        from cvaformer.model.networks.sellm import SELLM

        return SELLM(layout, FittedNetwork(**fitted))


def stored_attention(checkpoint: Checkpoint) -> Floats | None:
    """(variable, variable read), if a member stored how its variables attend to each other."""
    paths = (
        checkpoint.folder / name for name in checkpoint.manifest.files if name.endswith(ATTENTION)
    )
    return next((np.load(path) for path in paths), None)
