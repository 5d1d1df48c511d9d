import pytest

from cvaformer.model import Forecaster


@pytest.fixture(scope="session", params=["paper", "site"])
def forecaster(models, request):
    return Forecaster.load(models, request.param, device="cpu")
