import gc
import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("CVAFORMER_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks torch and transformers again


def pytest_sessionfinish():
    gc.unfreeze()  # or native libraries report their objects as leaked


@pytest.fixture(scope="session")
def real_data():
    """The folder of public tables, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("set CVAFORMER_TEST_DATA to the folder of public tables")
    return REAL_DATA


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Whatever trains on it gets a tiny pretrained member too, and never the real one."""
    from tests.tiny import save_backbone, save_chronos

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CVAFORMER_PRETRAINED", str(save_chronos(tmp_path_factory.mktemp("chronos"))))
        patch.setenv("CVAFORMER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def site():
    """Six weeks of hourly load, solar, temperature and occupancy, with the time in the index."""
    from cvaformer.training.demo import synthetic_site

    return synthetic_site(days=42)


@pytest.fixture(scope="session")
def models(tmp_path_factory, backbone, site):
    """A models folder that tests share, so copy it before changing it.

    `paper` and `site` (the preset `fast`) read 48 rows of the `site` table and forecast 12.
    """
    from tests.tiny import train_tiny

    folder = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        # So that one model has files of large tensors and a fast graph, as those of real size do.
        patch.setattr("cvaformer.model.export.weights.LARGE_BYTES", 2**14)
        patch.setattr("cvaformer.model.export.eight_bits.FEWEST_WEIGHTS", 3000)
        train_tiny(site, folder, backbone, name="paper", preset="paper", lookback=48)
    train_tiny(site, folder, backbone, name="site", lookback=48)
    return folder
