from itertools import permutations

import numpy as np
import pytest

from cvaformer.data.any_table import untrained_layout
from cvaformer.data.errors import InputError
from cvaformer.data.windows import Windows
from cvaformer.model.explain import MOST_TOKENS, TOKENS, _coalitions, _solver, _usual


def test_all_what_ifs_give_the_exact_shapley_values():
    kept = _coalitions(5, [1], cost=1)
    worth = {
        tuple(each): value
        for each, value in zip(kept, np.random.default_rng(0).normal(size=len(kept)), strict=True)
    }
    expected = np.zeros(5)
    for order in permutations([0, 2, 3, 4]):
        for count, source in enumerate(order):
            before, after = (tuple(np.isin(range(5), [1, *order[:n]])) for n in (count, count + 1))
            expected[source] += (worth[after] - worth[before]) / 24
    np.testing.assert_allclose((_solver(kept, 1) @ [*worth.values()])[1:], expected, atol=1e-12)


@pytest.mark.parametrize("cost", [30, 1000])
def test_sampled_what_ifs_keep_to_the_cost_and_recover_effects_that_add_up(cost):
    kept, effects = _coalitions(30, [0, 7], cost), np.arange(30.0)
    assert len(kept) <= max(TOKENS // cost, 33)
    np.testing.assert_array_equal(kept, _coalitions(30, [0, 7], cost))
    np.testing.assert_allclose(
        _solver(kept, 7) @ (kept @ effects), [7, *effects * (effects != 7)], atol=1e-9
    )


def test_too_many_variables_are_refused():
    with pytest.raises(InputError, match="fewer --targets"):
        _coalitions(500, range(500), 500)


@pytest.mark.parametrize(
    ("sources", "players", "fewest"),
    [(1, [0], 1), (2, [0], 2), (2, [0, 1], 3), (4, [0], 5), (4, [0, 2], 7)],
)
def test_what_ifs_are_refused_only_if_the_fewest_cost_too_much(sources, players, fewest):
    assert len(_coalitions(sources, players, MOST_TOKENS // fewest)) == fewest
    with pytest.raises(InputError):
        _coalitions(sources, players, MOST_TOKENS // fewest + 1)


@pytest.mark.parametrize("rows", [10, 30])
def test_usual_values_do_not_depend_on_how_far_a_history_is_padded(rows):
    values = np.random.default_rng(0).normal(size=(1, 2, rows))

    def usual(lookback):
        past = np.pad(values, [(0, 0), (0, 0), (lookback - rows, 0)], constant_values=np.nan)
        windows = Windows(past, np.zeros((1, 1, 7)), np.zeros((1, lookback + 7)), np.zeros(1))
        return _usual(untrained_layout("xy", "y", "x", lookback, 7, "D"), windows).future

    np.testing.assert_allclose(usual(rows), usual(64))
