"""Latency against throughput, for each server as its callers grow."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

COLOURS = {"cvaformer": "#1f6fb4", "mosec": "#d9730d", "LitServe": "#3a9a5c", "FastAPI": "#777777"}


def draw(found: dict, path: Path) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, precision in zip(panels, ("exact", "fast"), strict=True):
        for around, style in ((precision, "o-"), ("torch", "s:")):
            for server, colour in COLOURS.items():
                if not (figures := found.get(f"{server}, {around}")):
                    continue
                loads = [figures["loads"][n] for n in sorted(figures["loads"], key=int)]
                what = "torch as trained" if around == "torch" else "our engine"
                panel.plot(
                    *([load[axis] for load in loads] for axis in ("per_second", "median_ms")),
                    style,
                    color=colour,
                    markersize=4,
                    linewidth=2.4 if server == "cvaformer" else 1.3,
                    label=server if server == "cvaformer" else f"{server}, {what}",
                )
        alone = found[f"engine, {precision}"]["loads"]["64"]["per_second"]
        panel.axvline(alone, color="black", linewidth=0.8, linestyle="--", label="our engine alone")
        panel.set(title=f"--precision {precision}", xlabel="Requests a second", yscale="log")
        panel.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        panel.grid(alpha=0.25)
    panels[0].set(ylabel="Median latency (ms)", xlim=(0, None))
    panels[0].legend(loc="upper right", fontsize=8, framealpha=1)
    figure.savefig(path, dpi=110)
