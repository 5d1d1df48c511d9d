from cvaformer.model.predictor import windows_a_run
from tests.networks import LAYOUT


def test_a_run_holds_fewer_windows_as_the_horizon_grows():
    short, long, longest = (
        windows_a_run(LAYOUT.changed(horizon=steps)) for steps in (24, 400, 4000)
    )
    assert short > long >= 10 * longest >= 10
