"""The saved figures as Markdown. Each function gives one part of the performance page."""

from benchmarks.markdown import table

PEERS = ("LitServe", "mosec")


def latency(figures: dict) -> float:
    return figures["loads"]["1"]["median_ms"]


def throughput(figures: dict) -> float:
    return figures["loads"]["64"]["per_second"]


def servers(results: dict) -> str:
    rows = [
        [
            name,
            f"{latency(figures):.1f} ms",
            f"{throughput(figures):.0f}" if "64" in figures["loads"] else "",
            f"{figures['start_s']:.1f} s" if "start_s" in figures else "",
            f"{figures['mb']:,.0f} MB" if "mb" in figures else "",
        ]
        for name, figures in results["compare"].items()
    ]
    return table(["", "Median, 1 caller", "A second, 64 callers", "Start", "Memory"], rows)


def limits(results: dict) -> str:
    most, window = results["machine"]["limits"], results["machine"]["window"]
    rows = [
        [
            title,
            f"{1000 * window[precision]:.0f} MB at {most['read']:.0f} GB/s",
            f"{1000 * window[precision] / most['read']:.1f} ms",
            f"{window['operations']:.2f} G operations at {most[precision]:.0f} G/s",
            f"{most[precision] / window['operations']:.0f} a second",
        ]
        for precision, title in {"fast": "8 bits", "exact": "Exact"}.items()
    ]
    return table(["", "Weights to read", "Least latency", "Products of a window", "Most"], rows)


def ratios(results: dict) -> str:
    found, ours = results["compare"], results["compare"]["cvaformer"]
    torch, same = ([found[f"{p} around {x}"] for p in PEERS] for x in ("torch", "our engine"))
    now, then = (throughput(results["released"][name]) for name in ("now", "released"))
    rows = {
        "`paper`: throughput, against the better peer around torch": (
            throughput(ours) / max(map(throughput, torch))
        ),
        "`paper`: that peer's latency, over ours": min(map(latency, torch)) / latency(ours),
        "`paper`: throughput, against the better peer around our engine": (
            throughput(ours) / max(map(throughput, same))
        ),
        **{
            f"`{model}`, {_shape(each)}: throughput, against Chronos-2's own pipeline": (
                each[model] / each["peer"]
            )
            for each in results["chronos"].values()
            for model in ("pretrained", "default")
        },
        "`fast`: throughput, against the default of release 0.1.0": now / then,
    }
    return table(["With default settings", "Ratio"], [[k, f"{v:.2f}"] for k, v in rows.items()])


def chronos(results: dict) -> str:
    rows = [
        [_shape(each), each["rows"], *(f"{each[n]:.3g}" for n in ("pretrained", "default", "peer"))]
        for each in results["chronos"].values()
    ]
    return table(["Forecasts a second", "Rows", "`pretrained`", "`default`", "Its pipeline"], rows)


def released(results: dict) -> str:
    rows = [
        [title, f"{latency(found):.1f} ms", f"{throughput(found):.0f}"]
        for name, title in {"now": "`fast`", "released": "Release 0.1.0"}.items()
        if (found := results["released"][name])
    ]
    return table(["", "Median, 1 caller", "A second, 64 callers"], rows)


def fairness(results: dict) -> str:
    found = results["fairness"]["one caller"]
    return (
        f"Alone, that caller waits {found['alone_ms']:.0f} ms. Beside the flood it waits "
        f"{found['median_ms']:.0f} ms, or {found['p99_ms']:.0f} ms at the 99th percentile, and "
        f"{found['failed']} of its requests fail. `pretrained` still answers "
        f"{found['slow_per_second']:.1f} a second."
    )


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


def features(results: dict) -> str:
    ways = ("Python", "Client", "HTTP", "Command")
    rows = [
        [name, f"{each['rows']:,}", *(f"{1000 * each[way]:,.0f} ms" for way in ("members", *ways))]
        for name, each in results["features"].items()
    ]
    return table(["", "Rows", "The members alone", *ways], rows)


def _shape(found: dict) -> str:
    return f"{found['ids']:,} ids" if found["ids"] > 1 else f"{found['variables']} variables"
