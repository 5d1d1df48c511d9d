"""The saved figures as Markdown. Each function gives one part of the performance page."""

from benchmarks.markdown import table

PRECISIONS = ("exact", "fast")
PEERS = ("LitServe", "mosec")
AROUND = {"torch": "torch as trained", "exact": "our `exact` engine", "fast": "our `fast` engine"}


def latency(figures: dict) -> float:
    return figures["loads"]["1"]["median_ms"]


def throughput(figures: dict) -> float:
    return figures["loads"]["64"]["per_second"]


def servers(results: dict) -> str:
    found, limits, window = results["compare"], *map(results["machine"].get, ("limits", "window"))
    rows = []
    for precision in ("exact", "fast", "torch"):
        for server in ("engine", "cvaformer", "scored live", *PEERS, "FastAPI"):
            name = f"{server}, {precision}"
            if not (figures := found.get(name)):
                continue
            title = {
                "engine": f"Our engine alone, `{precision}`",
                "cvaformer": f"**cvaformer, `{precision}`**",
                "scored live": "The same with an `id`, scored live",
            }.get(server, f"{server} around {AROUND[precision]}")
            kind = "fast" if precision == "fast" else "exact"
            read = window[kind] / limits["read"] / (latency(figures) / 1000)
            multiplied = throughput(figures) * window["operations"] / limits[kind]
            rows.append(
                [
                    title,
                    f"{latency(figures):.1f} ms ({read:.0%})",
                    f"{throughput(figures):.0f} ({multiplied:.0%})",
                    f"{figures['start_s']:.1f} s" if "start_s" in figures else "",
                    f"{figures['mb']:,.0f} MB" if "mb" in figures else "",
                ]
            )
    return table(["", "Median, 1 caller", "A second, 64 callers", "Start", "Memory"], rows)


def limits(results: dict) -> str:
    most, window = results["machine"]["limits"], results["machine"]["window"]
    rows = [
        [
            f"`{precision}`",
            f"{1000 * window[precision]:.0f} MB at {most['read']:.0f} GB/s",
            f"{1000 * window[precision] / most['read']:.1f} ms",
            f"{window['operations']:.2f} G operations at {most[precision]:.0f} G/s",
            f"{most[precision] / window['operations']:.0f} a second",
        ]
        for precision in PRECISIONS
    ]
    return table(["", "Weights to read", "Least latency", "Products of a window", "Most"], rows)


def ratios(results: dict) -> str:
    found = results["compare"]

    def column(precision: str) -> list[str]:
        ours = found[f"cvaformer, {precision}"]
        torch, same = ([found[f"{p}, {around}"] for p in PEERS] for around in ("torch", precision))
        return [
            f"{throughput(ours) / max(map(throughput, torch)):.2f}x",
            f"1/{min(map(latency, torch)) / latency(ours):.1f}",
            f"{throughput(ours) / max(map(throughput, same)):.2f}x",
            f"{throughput(ours) / throughput(found[f'engine, {precision}']):.0%}",
        ]

    titles = [
        "Throughput, against the better peer around torch as trained",
        "Latency, against the same",
        "Throughput, against the better peer around our engine",
        "Throughput, as a share of the engine alone",
    ]
    rows = zip(titles, *map(column, PRECISIONS), strict=True)
    return table(["cvaformer", "`exact`", "`fast`"], list(rows))


def default_preset(results: dict) -> str:
    rows = [
        [
            f"`{precision}`",
            *(f"{latency(each[way]):.1f} ms" for way in ("engine", "http")),
            *(f"{throughput(each[way]):.0f}" for way in ("engine", "http")),
            f"{throughput(each['http']) / throughput(each['engine']):.0%}",
        ]
        for precision, each in results["default preset"].items()
    ]
    header = ["", "Engine, 1 window", "HTTP, 1 caller", "Engine, a second", "HTTP, 64 callers"]
    return table([*header, "Share"], rows)


def overload(results: dict) -> str:
    rows = [
        [
            f"{each['peak']:.0f} a second",
            f"{each['offered'] / each['peak']:.1f} times that",
            f"{each['goodput'] / each['peak']:.0%} of the peak",
            f"{each['failed']:.0f}",
            f"{each['probe_ms']:.0f} ms",
            f"{each['mb']:.0f} MB",
        ]
        for each in results["overload"].values()
    ]
    return table(["Peak", "Offered", "Goodput", "5xx or dropped", "Probes", "Most memory"], rows)


def interfaces(results: dict) -> str:
    ways = {"HTTP": "alone", "HTTP batch": "in bulk", "Client": "in bulk", "Forecaster": "in bulk"}
    rows = [
        [
            name,
            " / ".join(f"{1000 * each['engine'][way]:.3g}" for way in ("alone", "in bulk")),
            *(
                " / ".join(
                    f"{each[kind][way] / each['engine'][base]:.2f}" for kind in ("plain", "hard")
                )
                for way, base in ways.items()
            ),
        ]
        for name, each in _by_width(results)
    ]
    return table(["Preset, variables", "Engine, ms a window: alone / in bulk", *ways], rows)


def commands(results: dict) -> str:
    names = ("inspect", "forecast", "evaluate", "serve")
    rows = [
        [name, *(f"{each['commands'][command]:.1f} s" for command in names)]
        for name, each in _by_width(results)
    ]
    return table(["Preset, variables", *(f"`{name}`" for name in names)], rows)


def many_ids(results: dict) -> str:
    rows = [
        [
            f"{name}, {each['ids']:,} ids of {each['rows'] // each['ids']:,} rows",
            f"{each['engine']:.1f} s",
            *(f"{each[way] / each['engine']:.2f} times" for way in ("Forecaster", "Client")),
        ]
        for name, each in results["many ids"].items()
    ]
    return table(["Default preset, from a DataFrame", "Engine alone", "Forecaster", "Client"], rows)


def training(results: dict) -> str:
    step = results["training"]["seconds a step"]
    ours = f"{step['ours']:.2f} s, in {'bfloat16' if step['bfloat16'] else 'float32'}"
    row = [f"{step['batch']} windows", ours, f"{step['plain']:.2f} s"]
    return table(["A step of the `paper` preset", "Our loop", "A plain float32 loop"], [row])


def _by_width(results: dict) -> list[tuple[str, dict]]:
    return sorted(results["breadth"].items(), key=lambda row: (row[0][0], len(row[0]), row[0]))
