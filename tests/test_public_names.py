"""The names that released docs show. A program that uses them must keep working."""

import inspect
from pkgutil import resolve_name
from typing import Unpack, get_args, get_origin

import pytest
import typer

from cvaformer.api import schemas
from cvaformer.cli import app
from cvaformer.data.options import TableOptions
from cvaformer.training.config.recipe import load_recipe, merged
from cvaformer.training.fit.fitter import fitter_of

TABLE = "time id freq timezone missing absent until encoding date-format decimal"
CALLABLES = {  # with their parameters
    "client:Client": "url api_key timeout retries",
    "client:Client.describe": "model",
    "client:Client.forecast": "table model horizon quantiles options id track",
    "client:Client.forecasts": "table model horizon quantiles options id track",
    "data.reading:read_table": "source options",
    "data.summary:summarise": "table",
    "model:Forecaster.forecast": "table horizon quantiles options targets known",
    "model:Forecaster.pretrained": "device precision",
    "model:Forecaster.load": "models name version device engine precision",
    "model.networks.semantic_space:FreeSpace": "prototypes width",
    "model.networks.time_adapter:TimeAdapted": "",
    "model.networks.time_adapter:TimeAdapter": "",
    "model.networks.tscc:TSCC": "",
    "training:train": "table horizon name models preset architecture lookback targets known point "
    "split backbone config continue_from options time_limit seed device promote",
}
ERRORS = {  # with a base
    "client:ServerError": "builtins:Exception",
    "data.errors:InputError": "builtins:ValueError",
    "data.forecasts:ForecastWarning": "builtins:Warning",
    "data.forecasts:PartialForecastError": "cvaformer.data.errors:InputError",
    "training:NotPromotedError": "cvaformer.data.errors:InputError",
}
FLAGS = {
    "demo": "if-empty models",
    "inspect": f"json {TABLE}",
    "train": "horizon name models architecture preset lookback targets known point split from "
    f"time-limit seed device backbone config {TABLE}",
    "forecast": f"model models url horizon quantiles output plot targets known {TABLE}",
    "evaluate": f"model models json report {TABLE}",
    "serve": "models host port device engine precision threads default-model timeout stall-timeout "
    "drain-seconds poll-seconds queue-tokens in-flight-megabytes pinned-megabytes live-megabytes "
    "log-level",
    "models pull": "models",
    "models list": "",
    "models show": "json",
    "models promote": "",
    "models rollback": "",
    "models prune": "keep",
}
FIELDS = {
    TableOptions: TABLE.replace("-", "_"),
    schemas.ForecastRequest: "history end timestamps timezone model version id horizon quantiles "
    "future future_timestamps include track freq targets",
    schemas.Forecast: "model version id timestamps forecast quantiles branches gate gate_full "
    "priors warnings",
    schemas.ModelDetails: "versions variables lookback horizon frequency scores parts point engine "
    "device precision example fitted_through",
}
SETTINGS = {
    "cvaformer": "network.blocks network.random_blocks network.causal_mask network.step_head.width "
    "branches.rounds branches.invariance steps.variation",
    "sellm": "network.sellm.space network.sellm.adapter network.sellm.tscc.anomaly_vae "
    "network.sellm.tscc.cross_attention network.sellm.tscc.gated_fusion network.sellm.tscc.prior "
    "segments.variation",
}


@pytest.mark.parametrize(("name", "parameters"), CALLABLES.items())
def test_python_callables(name, parameters):
    taken = set()
    for each in inspect.signature(resolve_name(f"cvaformer.{name}")).parameters.values():
        unpacked = get_origin(each.annotation) is Unpack
        taken |= get_args(each.annotation)[0].__optional_keys__ if unpacked else {each.name}
    assert {*parameters.split()} <= taken


@pytest.mark.parametrize(("name", "base"), ERRORS.items())
def test_errors(name, base):
    assert issubclass(resolve_name(f"cvaformer.{name}"), resolve_name(base))


@pytest.mark.parametrize(("words", "flags"), FLAGS.items())
def test_commands(words, flags):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    assert {f"--{flag}" for flag in flags.split()} <= {o for p in command.params for o in p.opts}


@pytest.mark.parametrize(("record", "fields"), FIELDS.items())
def test_fields(record, fields):
    assert {*fields.split()} <= record.model_fields.keys()


@pytest.mark.parametrize(("architecture", "names"), SETTINGS.items())
def test_config_settings(architecture, names):
    recipe, found = load_recipe(architecture, "default"), {}
    for kind in recipe.members:
        found = merged(found, recipe.read(fitter_of(kind).Settings).model_dump())
    for name in names.split():
        section = found
        for part in name.split("."):
            assert part in section, name
            section = section[part]
