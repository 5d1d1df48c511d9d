import shutil

import pytest

from cvaformer.data.options import TableOptions
from tests.servers import running_server
from tests.service import tables
from tests.service.faults import Faults


@pytest.fixture(scope="session")
def all_models(models, backbone, tmp_path_factory):
    """`site` and `paper`, and `shops`, with ids, a zone, a known variable and table options."""
    from tests.tiny import train_tiny

    folder = shutil.copytree(models, tmp_path_factory.mktemp("served") / "models")
    roles = {"targets": ["visits", "takings"], "known": ["promotion"]}
    options = TableOptions(id=("shop",), missing=("-200",), absent="zero")
    train_tiny(
        tables.shops(), folder, backbone, name="shops", lookback=48, options=options, **roles
    )
    return folder


@pytest.fixture(scope="session")
def server(all_models):
    """Shared, so a test may only send it requests."""
    with running_server(all_models, "--default-model", "site") as started:
        yield started


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path / "faults")
