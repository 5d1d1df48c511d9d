"""Every run by name: what is trained and what it is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchmarks.papers.files import COMPETITIONS

HORIZONS = (96, 192, 336, 720)
SEEDS = (0, 1)
ETT = ("ETTh1", "ETTh2", "ETTm1", "ETTm2")
CVAFORMER_TABLES = (*ETT, "Weather", "Electricity", "Traffic")
ZERO_SHOT_PAIRS = tuple((source, target) for source in ETT[:2] for target in ETT[2:])
M4 = tuple(name for name in COMPETITIONS if name.startswith("M4"))
M3 = tuple(name for name in COMPETITIONS if name.startswith("M3"))
TRANSFERS = {  # target: source
    **{name: name.replace("M4", "M3") for name in M4[:3]},
    **dict.fromkeys(M4[3:], "M3-Monthly"),
    **{name: name.replace("M3", "M4").replace("Other", "Quarterly") for name in M3},
}
# (hidden, activation) of SE-LLM's encoder and decoder, as published
SELLM_TABLES = {
    "ETTh1": (256, "tanh"),
    "Weather": (1024, "relu"),
    "Electricity": (2048, "relu"),
    "Traffic": (2048, "relu"),
    "Solar": (1024, "relu"),
}


# What validation rows chose over the presets. Few-shot training has little to learn from.
FEW_SHOT = {"branches": {"round_steps": 6}}
ZERO_SHOT = {"branches": {"slowed": 0.3}}  # set beforehand: no row of a target table chose it
BEYOND_ETT = {"branches": {"loss": "smooth_l1", "variation": 0.0}}
LONGER = {"ETTh1": {"branches": {"warm_up": 20}}}
COMPETITOR = {"loss": "smape", "variation": 0.0, "validation_tokens": 4000, "refit": 1.0}
SELLM_COMPETITOR = {
    "network": {"sellm": {"tokens": 1}},
    "segments": COMPETITOR | {"learning_rate": 5e-4, "batch": 128, "round_steps": 75},
}

CVAFORMER_ABLATIONS = {  # name: (settings, seeds)
    "full": ({}, SEEDS),
    "no-blocks": ({"network": {"blocks": 0}}, SEEDS),
    "random-blocks": ({"network": {"random_blocks": True}}, SEEDS),
    "no-causal-module": ({"network": {"causal_module": False}}, SEEDS[:1]),
    "causal-mask": ({"network": {"causal_mask": True}}, SEEDS[:1]),
    "no-invariance": ({"branches": {"invariance": 0.0}}, SEEDS[:1]),
    "bert": ({"network": {"backbone": "google-bert/bert-base-uncased"}}, SEEDS[:1]),
    "smollm2": ({"network": {"backbone": "HuggingFaceTB/SmolLM2-135M-Instruct"}}, SEEDS[:1]),
}
SELLM_ABLATIONS = {  # name: settings of the network
    "no-vae": {"sellm": {"tscc": {"anomaly_vae": False}}},
    "concatenation": {"sellm": {"tscc": {"cross_attention": False}}},
    "no-gate": {"sellm": {"tscc": {"gated_fusion": False}}},
    "free-space": {"sellm": {"space": "free"}},
    "no-prior": {"sellm": {"tscc": {"prior": False}}},
    "lora": {"sellm": {"adapter": "lora"}},
    "no-adapter": {"sellm": {"adapter": "none"}},
    "no-tscc-or-adapter": {"sellm": {"tscc": False, "adapter": "none"}},
    "no-blocks": {"blocks": 0},
    "random-blocks": {"random_blocks": True},
}


@dataclass(frozen=True)
class Model:
    """Runs with equal models share one training."""

    data: str
    horizon: int
    lookback: int
    architecture: str = "cvaformer"
    preset: str = "paper"
    settings: dict = field(default_factory=dict)  # over the preset
    percent: int = 100  # of the training rows
    seed: int = 0


@dataclass(frozen=True)
class Run:
    name: str
    model: Model
    target: str  # the data that is scored
    standard: bool  # whether it is in the list that a small machine can finish
    horizons: tuple[int, ...] = ()  # to score by rolling forward; by default the model's own


def _cvaformer(table: str, horizon: int) -> Model:
    return Model(table, horizon, 96, settings=LONGER.get(table, {}) if table in ETT else BEYOND_ETT)


def _sellm(table: str, network: dict) -> Model:
    return Model(table, 96, 672, "sellm", "default", {"network": network})


def _competitor(architecture: str, data: str, horizon: int) -> Model:
    if architecture == "sellm":
        return Model(data, horizon, 2 * horizon, "sellm", "default", SELLM_COMPETITOR)
    return Model(data, horizon, 2 * horizon, settings={"branches": COMPETITOR})


def _cvaformer_runs() -> Iterator[Run]:
    for horizon in HORIZONS:
        for table in CVAFORMER_TABLES:
            model = _cvaformer(table, horizon)
            standard = table in CVAFORMER_TABLES[:5]
            yield Run(f"cvaformer/long/{table}-{horizon}", model, table, standard)
        for source, target in ZERO_SHOT_PAIRS:
            model = replace(_cvaformer(source, horizon), settings=ZERO_SHOT)
            yield Run(f"cvaformer/zero/{source}-{target}-{horizon}", model, target, horizon == 96)
        for table in ETT:
            model = replace(_cvaformer(table, horizon), percent=10, settings=FEW_SHOT)
            yield Run(f"cvaformer/few/{table}-{horizon}", model, table, False)
    for data, competition in COMPETITIONS.items():
        model = _competitor("cvaformer", data, competition.horizon)
        yield Run(f"cvaformer/short/{data}", model, data, data == "M4-Yearly")
    for name, (settings, seeds) in CVAFORMER_ABLATIONS.items():
        for seed in seeds:
            model = replace(_cvaformer("ETTh1", 96), settings=settings, seed=seed)
            yield Run(f"cvaformer/ablation/{name}-{seed}", model, "ETTh1", seeds != SEEDS[:1])


def _sellm_runs() -> Iterator[Run]:
    for table, (hidden, activation) in SELLM_TABLES.items():
        light = _sellm(table, {"sellm": {"hidden": hidden, "activation": activation}})
        yield Run(f"sellm/long/{table}", light, table, table == "ETTh1", HORIZONS)
    published = Model("ETTh1", 96, 672, "sellm", "paper")
    yield Run("sellm/published/ETTh1", published, "ETTh1", False, HORIZONS)
    for data, competition in COMPETITIONS.items():
        model = _competitor("sellm", data, competition.horizon)
        yield Run(f"sellm/short/{data}", model, data, data == "M4-Yearly")
    for target, source in TRANSFERS.items():
        model = _competitor("sellm", source, COMPETITIONS[target].horizon)
        yield Run(f"sellm/zero/{target}", model, target, target.endswith("Yearly"))
    for name, network in SELLM_ABLATIONS.items():
        yield Run(f"sellm/ablation/{name}", _sellm("ETTh1", network), "ETTh1", True)


RUNS = {run.name: run for run in (*_cvaformer_runs(), *_sellm_runs())}
