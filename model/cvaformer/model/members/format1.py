"""The network of a format 1 checkpoint. It runs from its graph, as its torch code is gone."""

from typing import Self

from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.choose import StoredNetwork, open_engine
from cvaformer.model.engines.engine import Runtime
from cvaformer.model.members.neural import EngineMember


class Format1Member(EngineMember):
    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        network = StoredNetwork(stored.label, stored.folder, stored.record.fast, None, None)
        return cls(stored.layout, open_engine(network, runtime))
