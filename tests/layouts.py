from cvaformer.data.layout import Layout


def plain_layout(variables, *, lookback, horizon):
    """Hourly, with every variable a target and no season, calendar or floor."""
    return Layout(
        variables=tuple(variables),
        targets=tuple(variables),
        known=(),
        lookback=lookback,
        horizon=horizon,
        min_history=4,
        frequency="h",
        timezone=None,
        seasons=(),
        calendar=(False, False, False),
        many_series=False,
        scaling=dict.fromkeys(variables, (0.0, 1.0)),
        bounds={},
        seen_bounds={},
        screening=None,
        mean_targets=(),
    )
