import pytest

from cvaformer.model import Forecaster


@pytest.fixture(scope="session", params=["paper", "site"])
def forecaster(models, request):
    return Forecaster.load(models, request.param, device="cpu")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory, backbone):
    """A folder for each family."""
    from tests.networks import FAMILIES, save_family

    others = {name: save_family(tmp_path_factory.mktemp(name), name) for name in FAMILIES[1:]}
    return {"gpt2": backbone, **others}
