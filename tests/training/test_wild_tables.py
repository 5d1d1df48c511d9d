import numpy as np
import pytest

FILES = [
    "air_quality_italy.csv",
    "bitcoin_daily.csv",
    "denmark_spot_price_2023.csv",
    "destatis_cpi_yearly.csv",
    "ecb_euro_rates.csv",
    "fred_dgs10.csv",
    "inmet_morrinhos.csv",
    "istanbul_stock_exchange.xlsx",
    "montreal_bikes_2012.csv",
    "nordic_spot_prices_long.csv",
    "office_temperature_gaps.csv",
    "smard_load_2017.csv",
    "stocks_monthly_long.csv",
    "sunspots_month_end.csv",
]


@pytest.mark.parametrize("file", FILES)
def test_a_real_export_trains_and_forecasts(fit, real_data, file):
    path = real_data / "wild" / file
    forecaster = fit(path, horizon=3)
    table = forecaster.read(path)
    result = forecaster.forecasts(table, quantiles=[0.1, 0.9])
    assert not result.failures
    assert len(result.frame) == 3 * len(table.variables) * len(table.ids or [None])
    assert np.isfinite(result.frame[["forecast", "q0.1", "q0.9"]]).all(axis=None)
    assert result.frame["timestamp"].min() > table.times.max()
