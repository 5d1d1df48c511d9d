"""Every run by name: what is trained, for how long, and what it is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchmarks.papers.files import COMPETITIONS, TABLES

HORIZONS = (96, 192, 336, 720)
SEEDS = (0, 1, 2)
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


@dataclass(frozen=True)
class Budget:
    steps: int
    batch: int  # samples, each one variable's window; whole windows for CVAformer, at least one


LONG_TERM = Budget(260, 224)
FEW_SHOT = Budget(120, 224)
MANY_SERIES = Budget(400, 128)
FEW_SERIES = Budget(300, 64)
SELLM_LONG_TERM = Budget(600, 32)
SELLM_SERIES = Budget(600, 64)

CVAFORMER_ABLATIONS = {  # name: (settings, seeds)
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
    lookback: int | None  # None: the preset's own
    budget: Budget | None  # None: the preset's own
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
    loss = {} if table in ETT else {"branches": {"loss": "smooth_l1"}}
    return Model(table, horizon, 96, LONG_TERM, settings=loss)


def _sellm(table: str, network: dict) -> Model:
    # By ETTh1's validation MSE: 0.761 as the preset has it, 0.736 varied, 0.713 slower as well.
    settings = {"network": network, "segments": {"variation": 1.0, "learning_rate": 1.5e-4}}
    return Model(table, 96, 672, SELLM_LONG_TERM, "sellm", "default", settings)


def _competitor(architecture: str, data: str, horizon: int) -> Model:
    if architecture == "sellm":
        smape = {"segments": {"loss": "smape"}}
        return Model(data, horizon, 2 * horizon, SELLM_SERIES, "sellm", "default", smape)
    budget = MANY_SERIES if data in M4[:3] else FEW_SERIES
    return Model(data, horizon, 2 * horizon, budget, settings={"branches": {"loss": "smape"}})


def _is_standard(table: str, horizon: int) -> bool:
    return table in ETT[:2] or (horizon == 96 and table in CVAFORMER_TABLES[:5])


def _cvaformer_runs() -> Iterator[Run]:
    for horizon in HORIZONS:
        for table in CVAFORMER_TABLES:
            model = _cvaformer(table, horizon)
            yield Run(
                f"cvaformer/long/{table}-{horizon}", model, table, _is_standard(table, horizon)
            )
        for source, target in ZERO_SHOT_PAIRS:
            model = _cvaformer(source, horizon)
            yield Run(f"cvaformer/zero/{source}-{target}-{horizon}", model, target, horizon == 96)
        for table in ETT:
            model = replace(_cvaformer(table, horizon), percent=10, budget=FEW_SHOT)
            yield Run(f"cvaformer/few/{table}-{horizon}", model, table, horizon == 96)
    for data, competition in COMPETITIONS.items():
        model = _competitor("cvaformer", data, competition.horizon)
        standard = data in ("M4-Yearly", "M4-Weekly", "M4-Hourly")
        yield Run(f"cvaformer/short/{data}", model, data, standard)
    for name, (settings, seeds) in {"full": ({}, SEEDS[1:]), **CVAFORMER_ABLATIONS}.items():
        for seed in seeds:
            model = replace(_cvaformer("ETTh1", 96), settings=settings, seed=seed)
            yield Run(f"cvaformer/ablation/{name}-{seed}", model, "ETTh1", True)


def _sellm_runs() -> Iterator[Run]:
    for table, (hidden, activation) in SELLM_TABLES.items():
        light = _sellm(table, {"sellm": {"hidden": hidden, "activation": activation}})
        yield Run(f"sellm/long/{table}", light, table, table == "ETTh1", HORIZONS)
    published = Model("ETTh1", 96, 672, None, "sellm", "paper")
    yield Run("sellm/published/ETTh1", published, "ETTh1", False, HORIZONS)
    for data, competition in COMPETITIONS.items():
        model = _competitor("sellm", data, competition.horizon)
        yield Run(f"sellm/short/{data}", model, data, data == "M4-Yearly")
    for target, source in TRANSFERS.items():
        model = _competitor("sellm", source, COMPETITIONS[target].horizon)
        yield Run(f"sellm/zero/{target}", model, target, target.endswith("Yearly"))
    for name, network in SELLM_ABLATIONS.items():
        yield Run(f"sellm/ablation/{name}", _sellm("ETTh1", network), "ETTh1", True)


def _default_runs() -> Iterator[Run]:
    for lookback in (96, None):
        for horizon in HORIZONS:
            for table in TABLES:
                name = f"default/{lookback or 'own'}/{table}-{horizon}"
                model = Model(table, horizon, lookback, None, preset="default")
                yield Run(name, model, table, _is_standard(table, horizon))


RUNS = {run.name: run for run in (*_cvaformer_runs(), *_sellm_runs(), *_default_runs())}
