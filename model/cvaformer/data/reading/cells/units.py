"""Units that differ only in size, as dashboards choose them for each value."""

_PREFIXES = {"m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_BYTES = {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)}
_BYTES |= {prefix: size for prefix, size in _PREFIXES.items() if size >= 1} | {"K": 1e3}
_FAMILIES = [
    *(
        {prefix + unit: size for prefix, size in _PREFIXES.items()}
        for unit in ("W", "Wh", "V", "A", "VA", "Hz", "Pa", "J", "g", "bps", "b/s")
    ),
    *({prefix + unit: size for prefix, size in _BYTES.items()} for unit in ("B", "B/s")),
    {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "mins": 60, "h": 3600},
]


def unit_sizes(units: set[str]) -> dict[str, float] | None:
    """The size of each, if all measure the same thing."""
    family = next((each for each in _FAMILIES if units <= each.keys()), None)
    return family and {unit: family[unit] for unit in sorted(units)}
