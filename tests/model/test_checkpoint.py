import json
import shutil

import pytest

from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import CheckpointError


@pytest.fixture
def copied(models, tmp_path):
    shutil.copytree(models / "paper", tmp_path / "paper")
    return tmp_path / "paper" / "1"


@pytest.mark.parametrize(
    "pattern", ["*/weights.safetensors", "*/network.onnx", "*/network.onnx.*", "linear/*"]
)
def test_a_flipped_byte_or_a_missing_file_is_refused_by_name(copied, pattern):
    name = min(copied.glob(pattern)).relative_to(copied).as_posix()
    content = bytearray((copied / name).read_bytes())
    content[len(content) // 2] ^= 1
    (copied / name).write_bytes(content)
    with pytest.raises(CheckpointError, match=f"{name} does not match"):
        Forecaster.load(copied.parents[1], "paper")
    (copied / name).unlink()
    with pytest.raises(CheckpointError, match=f"{name} is missing"):
        Forecaster.load(copied.parents[1], "paper")


@pytest.mark.parametrize(
    ("change", "reason"), [({"format": 3}, "Upgrade"), ({"seed": 5}, "does not match")]
)
def test_a_newer_or_edited_manifest_is_refused(copied, change, reason):
    path = copied / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(CheckpointError, match=reason):
        Forecaster.load(copied.parents[1], "paper")
