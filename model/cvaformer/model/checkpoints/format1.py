"""Reading a manifest of format 1, whose one network held all the parts of its forecast."""

from typing import Any

from cvaformer.data.screening import ABSURD
from cvaformer.model.networks.settings import Lead

_TOLERANCE = 100.0  # its training did not note how far real spikes go
_FOUND_BY_FITTING = ("backbone_config", "backbone_revision", "word_size", "leads", "step_head")


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """The network becomes one member, beside the baselines of its backtests."""
    network, layout = content["network"], dict(content["layout"])
    heads = network["step_head"]
    layout["calendar"] = heads["calendar"] if layout.pop("uses_calendar") else (False,) * 3
    zeros = [
        name for name, seen in content["statistics"].items() if seen["min"] <= 0 <= seen["max"]
    ]
    layout |= {
        "bounds": {},
        "seen_bounds": dict.fromkeys(layout.pop("non_negative"), (0, None)),
        "screening": {
            "tolerances": dict.fromkeys(layout["variables"], _TOLERANCE)
            | dict.fromkeys(layout["known"], ABSURD),
            "real_zeros": [*zeros, *layout["known"]],
            "codes": "none" not in (content["table_options"]["missing"] or ()),
        },
        "detrend": False,
        "robust": False,
    }
    graph = {
        "kind": "format1",
        "folder": ".",
        "weight": 1.0,
        "findings": [str(Lead(**lead)) for lead in network["leads"]],
        **{name: content.get(name) for name in ("curves", "fast", "bfloat16")},
    }
    baselines = {n: {"kind": n, "folder": "."} for n in ("last_value", "seasonal_naive", "linear")}
    members = {"network": graph, **baselines}
    return content | {"layout": layout, "members": members, "recipe": _recipe(content)}


def _recipe(content: dict[str, Any]) -> dict[str, Any]:
    """The preset and the settings with which to train such a model afresh."""
    old, network = content["recipe"], content["network"]
    shape = {name: value for name, value in network.items() if name not in _FOUND_BY_FITTING}
    if heads := network["step_head"]:
        shape["step_head"] = {name: heads[name] for name in ("members", "width")}
    given = {name: value for name, value in old.items() if value is not None}
    is_paper = old["whole_windows"] if network["sellm"] else not heads
    return {
        "architecture": network["architecture"],
        "preset": "paper" if is_paper else "default" if network["sellm"] else "fast",
        "given": given | {"network": shape},
    }
