"""Totals, holidays, explanations and raw order lines, on public tables.

python -m benchmarks.planning DATA_FOLDER [PART ...] [--released MODELS]

MODELS holds `births`, which release 0.1.0 trained with
`cvaformer train us_births.csv.gz --horizon 30 --until 1984-12-31 --name births`.
`order_lines` and `table_route` are timed, so they need the machine to themselves.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import holidays
import httpx
import numpy as np
import pandas as pd

from benchmarks import saved
from benchmarks.serving.processes import our_command, running
from cvaformer.data.options import TableOptions
from cvaformer.data.writing import as_file
from cvaformer.model import Forecaster
from cvaformer.training import train

MODELS = Path(__file__).parent / "cache" / "planning"
ORDERS = {"id": "category", "freq": "D", "aggregate": "quantity=sum"}
RUN = 14


def trained(name: str, table, horizon: int, **arguments) -> Forecaster:
    if not (MODELS / name / "1").exists():
        train(table, horizon, name=name, models=MODELS, **arguments)
    return Forecaster.load(MODELS, name)


def totals_backtest(model: Forecaster, file: Path, first: str, count: int, by: str | None) -> dict:
    """Totals of RUN days, end to end from the day after `first`."""
    whole, target, frames = model.read(file), model.layout.targets[0], []
    owners = np.repeat(whole.attributes[by] if by else whole.ids, np.diff(whole.bounds))
    actual = pd.Series(whole.values[:, whole.variables.index(target)]).groupby(
        [owners, whole.times]
    )
    actual = actual.sum(min_count=1).unstack(0)
    for day in pd.date_range(first, periods=count, freq=f"{RUN}D"):
        asked = {"total_by": by, "total_over": RUN, "quantiles": [0.1, 0.9, 0.95]}
        found = model.forecasts(file, options=TableOptions(until=f"{day:%F}"), **asked).frame
        start = found["timestamp"].max()
        # A total of fewer days, as when the shop was closed, has no actual.
        truth = actual[start : start + pd.Timedelta(days=RUN - 1)].sum(min_count=RUN)
        frames.append(found.assign(actual=truth[found["id"]].to_numpy()).dropna())
    rows = pd.concat(frames)
    return {
        "totals": len(rows),
        "coverage": rows["actual"].between(rows["q0.1"], rows["q0.9"]).mean(),
        "under_q95": (rows["actual"] <= rows["q0.95"]).mean(),
        "bias": rows["forecast"].sum() / rows["actual"].sum() - 1,
    }


def grocery(tasks: Path, _) -> dict:
    file, options = tasks / "grocery_orders.csv.gz", TableOptions(**ORDERS, until="2017-08-26")
    model = trained("grocery", file, RUN, options=options, holidays="US")
    return totals_backtest(model, file, "2017-08-26", 9, None)


def pasta(tasks: Path, _) -> dict:
    file, options = tasks / "pasta.csv.gz", TableOptions(until="2017-12-31")
    roles = {"known": ["promo"], "static": ["brand"], "preset": "fast"}
    rows = pd.read_csv(file).fillna({"promo": 0})  # a forecast needs it on closed days too
    return totals_backtest(
        trained("pasta", rows, RUN, options=options, **roles), rows, "2017-12-31", 25, "brand"
    )


def births(tasks: Path, released: Path | None) -> dict:
    """MAE over forecasts of 30 days, end to end through the last four years."""
    file, options = tasks / "us_births.csv.gz", TableOptions(until="1984-12-31")
    models = {"now": trained("births", file, 30, options=options, holidays="US")}
    models |= {"released": Forecaster.load(released, "births")} if released else {}
    actual, found = pd.read_csv(file, index_col=0, parse_dates=True)["births"], {}
    for name, model in models.items():
        days = pd.date_range("1984-12-31", "1988-12-01", freq="30D")
        rows = pd.concat([model.forecast(actual[:day]) for day in days]).set_index("timestamp")
        errors = (rows["forecast"] - actual).dropna().abs()
        on_holidays = [day in holidays.US() for day in errors.index]
        found[name] = {"holidays": errors[on_holidays].mean(), "all": errors.mean()}
    return found


def heat_wave(tasks: Path, _) -> dict:
    """The first of four days over 41 degrees in Melbourne, against the four Tuesdays before."""
    file, options = tasks / "victoria.csv.gz", TableOptions(until="2014-01-13")
    roles = {"known": ["Temperature", "Holiday"], "options": options}
    demand = pd.read_csv(file, index_col=0)["Demand"].groupby(lambda time: time[:10]).mean()
    usual = demand[["2013-12-03", "2013-12-10", "2013-12-17", "2014-01-07"]].mean()
    models = {"fast": trained("victoria", file, 24, preset="fast", **roles)}
    found = {"actual": demand["2014-01-14"] - usual}
    for name, model in (models | {"pretrained": Forecaster.pretrained()}).items():
        parts = model.explain(file, horizon=24, **roles).groupby("source")["contribution"].mean()
        found[name] = {"excess": parts.sum() - usual, "temperature": parts["Temperature"]}
    return found


def order_lines(tasks: Path, _) -> dict:
    """Ten million of them, drawn from the grocery's, in 2,000 categories. Each reader has its own
    process, whose imports are not timed.
    """
    lines = pd.read_csv(tasks / "grocery_orders.csv.gz").sample(10**7, replace=True, random_state=0)
    lines["category"] += " " + pd.Series(np.arange(10**7) % 100, lines.index).astype(str)
    programs = {
        "pandas": (
            "import pandas as pd",
            "pd.read_csv(file, parse_dates=['date'])"
            ".groupby(['category', 'date'])['quantity'].sum()",
        ),
        "ours": (
            "from cvaformer.data.reading import read_table; "
            "from cvaformer.data.options import TableOptions",
            f"read_table(file, TableOptions(**{ORDERS}))",
        ),
    }
    found = {}
    with TemporaryDirectory() as folder:
        lines.sort_values("date").to_csv(file := f"{folder}/lines.csv", index=False)
        for name, (imports, work) in programs.items():
            peak = "[line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1]"
            program = f"import time; {imports}; file = {file!r}; start = time.time(); {work}; "
            program += f"print(time.time() - start, {peak})"
            seconds, kilobytes = subprocess.check_output([sys.executable, "-c", program]).split()
            found[name] = {"seconds": float(seconds), "gigabytes": int(kilobytes) / 1e6}
    return found


def table_route(tasks: Path, _) -> dict:
    """10,000 ids of 120 days, from CSV to CSV, with the model of `pasta`. The best of three."""
    rows = pd.read_csv(tasks / "pasta.csv.gz").fillna({"promo": 0}).groupby("id").tail(120 + RUN)
    rows.loc[rows.groupby("id").tail(RUN).index, "sold"] = np.nan
    many = pd.concat([rows.assign(id=rows["id"] + f"-{copy}") for copy in range(85)])
    model = Forecaster.load(MODELS, "pasta")
    with TemporaryDirectory() as folder, running(our_command(MODELS, "--device", "cpu")) as server:
        many[: 10_000 * (120 + RUN)].to_csv(file := Path(folder, "many.csv"), index=False)
        url = f"{server.url}/forecast/table?model=pasta&quantiles=0.1,0.9"
        routes = {
            "python": lambda: as_file(model.forecasts(file, quantiles=[0.1, 0.9]).frame, ".csv"),
            "http": lambda: httpx.post(
                url, content=file.read_bytes(), timeout=300
            ).raise_for_status(),
        }
        seconds = {name: [] for name in routes}
        for name, work in [*routes.items()] * 3:
            started = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - started)
    return {name: min(each) for name, each in seconds.items()}


PARTS = {
    part.__name__: part for part in (grocery, pasta, births, heat_wave, order_lines, table_route)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--released", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts:
        saved.save("planning", name, PARTS[name](arguments.data / "tasks", arguments.released))


if __name__ == "__main__":
    main()
