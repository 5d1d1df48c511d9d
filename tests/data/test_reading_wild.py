"""Public tables, as their publishers export them, read with no flag."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table

# file: steps, variables, frequency, first time, last time
SHAPES = {
    "wild/montreal_bikes_2012.csv": (310, 7, "D", "2012-01-01", "2012-11-05"),
    "wild/air_quality_italy.csv": (3000, 12, "h", "2004-03-10 18:00", "2004-07-13 17:00"),
    "wild/smard_load_2017.csv": (4343, 3, "h", "2017-01-01", "2017-06-30 23:00"),
    "wild/denmark_spot_price_2023.csv": (8760, 1, "h", "2023-01-01", "2023-12-31 23:00"),
    "wild/nordic_spot_prices_long.csv": (4361, 2, "h", "2024-12-06", "2024-12-31 22:00"),
    "wild/bitcoin_daily.csv": (1588, 6, "D", "2020-01-01", "2024-05-06"),
    "wild/ecb_euro_rates.csv": (1018, 30, "B", "2021-06-16", "2025-05-09"),
    "wild/fred_dgs10.csv": (128, 1, "B", "2017-09-18", "2018-03-14"),
    "wild/inmet_morrinhos.csv": (2182, 17, "h", "2026-01-01", "2026-04-01 21:00"),
    "wild/destatis_cpi_yearly.csv": (32, 2, "YS-JAN", "1991", "2022"),
    "wild/sunspots_month_end.csv": (3235, 1, "ME", "1749-01-31", "2018-07-31"),
    "wild/stocks_monthly_long.csv": (560, 1, "MS", "2000-01-01", "2010-03-01"),
    "wild/office_temperature_gaps.csv": (7888, 1, "h", "2013-07-04", "2014-05-28 15:00"),
    "wild/istanbul_stock_exchange.xlsx": (557, 9, "B", "2009-01-05", "2011-02-22"),
    "bench/weather.csv.gz": (52704, 21, "10min", "2020-01-01 00:10", "2021-01-01"),
    "bench/exchange_rate.csv.gz": (7588, 8, "D", "1990-01-01", "2010-10-10"),
    "bench/national_illness.csv.gz": (966, 7, "W-TUE", "2002-01-01", "2020-06-30"),
}
# file, id, start of the variable's name, local time, values
SPOTS = [
    ("montreal_bikes_2012.csv", None, "Côte-Sainte-Catherine", "2012-11-05", [1170]),
    ("montreal_bikes_2012.csv", None, "Berri 1", "2012-01-13", [75]),
    ("air_quality_italy.csv", None, "CO(GT)", "2004-03-11 06:00", [0.7]),
    ("smard_load_2017.csv", None, "Gesamt", "2017-01-01 12:00", [49455.75]),
    ("denmark_spot_price_2023.csv", None, "Spot", "2023-10-29 02:00", [189.119995, 166.800003]),
    ("nordic_spot_prices_long.csv", "DK2", "SpotPriceDKK", "2024-12-06 12:00", [750.72998]),
    ("bitcoin_daily.csv", None, "Price", "2020-01-13", [8111.4]),
    ("bitcoin_daily.csv", None, "Vol.", "2020-01-13", [610660]),
    ("bitcoin_daily.csv", None, "Change %", "2020-01-13", [-0.93]),
    ("ecb_euro_rates.csv", None, "USD", "2021-07-02", [1.1823]),
    ("fred_dgs10.csv", None, "DGS10", "2017-10-04", [2.33]),
    ("fred_dgs10.csv", None, "DGS10", "2017-10-09", [np.nan]),
    ("inmet_morrinhos.csv", None, "TEMPERATURA DO AR", "2026-01-01 12:00", [27.3]),
    ("destatis_cpi_yearly.csv", None, "Verbraucherpreisindex", "2003", [78.9]),
    ("sunspots_month_end.csv", None, "Monthly Mean", "1750-01-31", [122.2]),
    ("stocks_monthly_long.csv", "IBM", "price", "2001-01-01", [100.76]),
    ("office_temperature_gaps.csv", None, "value", "2013-07-04 12:00", [70.30750511]),
    ("istanbul_stock_exchange.xlsx", None, "SP", "2009-01-21", [0.042572033]),
]


@pytest.mark.parametrize("name", SHAPES)
def test_shape_and_the_same_reading_from_memory(real_data, name):
    *expected, first, last = SHAPES[name]
    table = read_table(real_data / name)
    local = table.times.tz_localize(None)
    assert [*table.values.shape, table.frequency.alias] == expected
    assert (local.min(), local.max()) == (pd.Timestamp(first), pd.Timestamp(last))

    again = read_table(real_data / name, variables=table.variables, remembered=table.options)
    assert (again.ids, again.options) == (table.ids, table.options)
    assert again.times.equals(table.times)
    np.testing.assert_array_equal(again.values, table.values)


@pytest.mark.parametrize(("name", "series", "variable", "time", "values"), SPOTS)
def test_spot_values(real_data, name, series, variable, time, values):
    table = read_table(real_data / "wild" / name)
    rows = table.times.tz_localize(None) == pd.Timestamp(time)
    if series:
        rows &= np.repeat(table.ids, np.diff(table.bounds)) == series
    place = [each.startswith(variable) for each in table.variables].index(True)
    np.testing.assert_allclose(table.values[rows, place], values, rtol=1e-8)


def test_sentinels_and_stopped_columns(real_data):
    table = read_table(real_data / "wild/air_quality_italy.csv")
    assert (np.nanmin(table.values) > 0, np.isnan(table.values[:, 0]).sum()) == (True, 475)
    assert table.ignored["NMHC(GT)"].startswith("stopped")
    assert np.nanmin(read_table(real_data / "bench/weather.csv.gz").values) > -100


def test_a_competition_table_of_integer_steps(real_data):
    table = read_table(real_data / "bench/m3_yearly_train.csv.gz")
    assert (len(table.ids), len(table.values), table.frequency.alias) == (645, 14449, "step")
    assert not table.notes
