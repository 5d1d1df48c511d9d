import pytest

from cvaformer.model import Forecaster
from tests.tiny import skip_export, train_tiny


@pytest.fixture
def fit(tmp_path, backbone, monkeypatch):
    """Train a tiny model and run it on torch, sparing the seconds that the ONNX export takes."""
    skip_export(monkeypatch)

    def train_and_load(table, **arguments):
        checkpoint = train_tiny(table, tmp_path, backbone, promote=False, **arguments)
        return Forecaster(checkpoint, "cpu", "torch")

    return train_and_load
