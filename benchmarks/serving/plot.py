"""Latency against throughput, for each server as its callers grow."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

COLOURS = {"cvaformer": "#1f6fb4", "mosec": "#d9730d", "LitServe": "#3a9a5c", "FastAPI": "#777777"}


def draw(found: dict, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    panel = figure.subplots()
    for name, figures in found.items():
        server, _, around = name.partition(" around ")
        if server in COLOURS:
            loads = [figures["loads"][n] for n in sorted(figures["loads"], key=int)]
            panel.plot(
                *([load[axis] for load in loads] for axis in ("per_second", "median_ms")),
                "s:" if around == "torch" else "o-",
                color=COLOURS[server],
                markersize=4,
                linewidth=1.3 if around else 2.4,
                label=name,
            )
    panel.set(
        xlabel="Requests a second", ylabel="Median latency (ms)", yscale="log", xlim=(0, None)
    )
    panel.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    panel.grid(alpha=0.25)
    panel.legend(loc="lower left", fontsize=8, framealpha=1)
    figure.savefig(path, dpi=110)
