"""The results of `planning` and `anomalies`, as they appear in docs/."""

from benchmarks.markdown import table


def totals(results: dict) -> str:
    titles = {"grocery": "Grocery orders by category, `default`", "pasta": "Pasta by brand, `fast`"}
    rows = [
        [
            title,
            found["totals"],
            f"{found['coverage']:.0%}",
            f"{found['under_q95']:.0%}",
            f"{found['bias']:+.1%}",
        ]
        for name, title in titles.items()
        if (found := results["planning"].get(name))
    ]
    return table(
        ["Totals of 14 days", "Totals", "In the 80% interval", "Under q0.95", "Bias"], rows
    )


def births(results: dict) -> str:
    now, released = (results["planning"]["births"][name] for name in ("now", "released"))
    return (
        f"On US births, with `--holidays US`, the MAE on holidays is {now['holidays']:.0f}, where "
        f"release 0.1.0 had {released['holidays']:.0f}. Over all days it is {now['all']:.0f}, "
        f"against {released['all']:.0f}."
    )


def order_lines(results: dict) -> str:
    ours, pandas = (results["planning"]["order_lines"][name] for name in ("ours", "pandas"))
    return (
        f"Ten million order lines are read and totalled in {ours['seconds']:.1f} s and "
        f"{ours['gigabytes']:.1f} GB. pandas' own `read_csv` and `groupby` take "
        f"{pandas['seconds']:.1f} s and {pandas['gigabytes']:.1f} GB."
    )


def table_route(results: dict) -> str:
    found = results["planning"]["table_route"]
    return (
        f"With a model of the preset `fast`, 10,000 ids of 120 days take {found['http']:.1f} s "
        f"through `/forecast/table`, and {found['python']:.1f} s from CSV to CSV in process."
    )


def heat_wave(results: dict) -> str:
    found = results["planning"]["heat_wave"]
    rows = [
        [f"`{name}`", f"{each['excess']:,.0f}", f"{each['temperature']:,.0f}"]
        for name in ("fast", "pretrained")
        if (each := found[name])
    ]
    lead = (
        "On the first day of Victoria's heat wave of 2014, mean demand was "
        f"{found['actual']:,.0f} MW above that of four ordinary Tuesdays before it.\n\n"
    )
    return lead + table(["Model", "Excess forecast, MW", "Temperature's contribution, MW"], rows)


def planted(results: dict) -> str:
    rows = [
        [
            name,
            *(f"{hits} of {count}" for hits, count in found["found"].values()),
            f"{found['false_rate']:.3%}",
        ]
        for name, found in results["planted"].items()
    ]
    kinds = next(iter(results["planted"].values()))["found"]
    return table(
        ["Found with no model", *(f"{kind.capitalize()}s" for kind in kinds), "False alarms"], rows
    )


def nab(results: dict) -> str:
    found = results["anomalies"]["nab"]
    return (
        f"On NAB, with no model and the default level, the score is {found['default']}. The best "
        f"of six levels, {found['best_level']}, gives {found['best']}. The detector was developed "
        f"on half of the files, and on the other half alone it scores {found['held_out_files']}."
    )
