import pytest

from cvaformer.model import Forecaster
from cvaformer.training import run
from tests.tiny import save_weights_only, train_tiny


@pytest.fixture
def fit(tmp_path, backbone, monkeypatch):
    """Train a tiny model and run it on torch, sparing the seconds that the ONNX export takes."""
    monkeypatch.setattr(run, "write_network", save_weights_only)

    def train_and_load(table, **arguments):
        checkpoint = train_tiny(table, tmp_path, backbone, promote=False, **arguments)
        return Forecaster(checkpoint, "cpu", "torch")

    return train_and_load
