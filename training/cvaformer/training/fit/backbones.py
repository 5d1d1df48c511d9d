"""A new network, started from a pretrained language model."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import transformers
from safetensors import SafetensorError
from transformers.utils import CONFIG_NAME
from transformers.utils.hub import cached_file, extract_commit_hash

from cvaformer.data.errors import InputError, raise_if_passing
from cvaformer.data.layout import Layout
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.families import FAMILIES, first_blocks
from cvaformer.model.networks.sellm import SELLM
from cvaformer.model.networks.settings import FittedNetwork, NetworkSettings


def start_network[Network: (CVAformer, SELLM)](
    network_type: type[Network],
    layout: Layout,
    settings: NetworkSettings,
    given: Collection[str] = (),
) -> tuple[Network, FittedNetwork]:
    """The network, and the settings that build it again without the hub.

    A preset gets what a small backbone has. The settings named in `given` are refused instead.
    """
    fitted = _fit_to_backbone(settings, given)
    language_model = load_language_model(fitted)
    words = language_model.get_input_embeddings().weight.detach()
    fitted = fitted.model_copy(update={"word_size": float(f"{float(words.std()):.2g}")})
    network = network_type(layout, fitted, language_model)
    network.read_words(words)
    return network, fitted


def _fit_to_backbone(settings: NetworkSettings, given: Collection[str]) -> FittedNetwork:
    with _loading(settings.backbone):
        config = transformers.AutoConfig.from_pretrained(settings.backbone)
        revision = extract_commit_hash(cached_file(settings.backbone, CONFIG_NAME), None)
    if config.model_type not in FAMILIES:
        raise InputError(
            f"The backbone {settings.backbone!r} is a {config.model_type} model, which is not "
            f"supported. Give --backbone a model of one of these types: {', '.join(FAMILIES)}."
        )
    sellm, limits = settings.sellm, {"blocks": config.num_hidden_layers}
    if not sellm or sellm.space == "principal":
        limits["prototypes"] = config.hidden_size
    for name, most in limits.items():
        if name in given and getattr(settings, name) > most:
            raise _beyond(settings, name, most)
    if sellm and sellm.tokens > config.max_position_embeddings:
        raise _beyond(settings, "sellm.tokens", config.max_position_embeddings)
    stored = {name: value for name, value in config.to_dict().items() if name[0] != "_"}
    capped = {name: min(getattr(settings, name), most) for name, most in limits.items()}
    found = {"backbone_config": stored, "backbone_revision": revision, **capped}
    return FittedNetwork(**settings.model_dump() | found)


def load_language_model(settings: FittedNetwork) -> Any:
    """The word table, the blocks that the settings keep, and the final norm."""
    with _loading(settings.backbone):
        model, report = transformers.AutoModel.from_pretrained(
            settings.backbone,
            config=first_blocks(settings.backbone_config, settings.blocks),
            revision=settings.backbone_revision or "main",
            dtype="float32",
            output_loading_info=True,
        )
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler")):
        raise InputError(
            f"The backbone {settings.backbone!r} has no weights for {missing[0]}. Save it again "
            "with `save_pretrained`."
        )
    return model


def _beyond(settings: NetworkSettings, name: str, most: int) -> InputError:
    return InputError(
        f"Setting network.{name}: the backbone {settings.backbone!r} allows at most {most}. "
        "Ask for fewer, or choose a larger --backbone."
    )


@contextmanager
def _loading(backbone: str) -> Iterator[None]:
    logs: Any = transformers.logging
    verbosity = logs.get_verbosity()
    logs.disable_progress_bar()
    logs.set_verbosity_error()  # or it lists every weight of the blocks that are left out
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        message = (
            f"Cannot load the backbone {backbone!r}: {str(error).splitlines()[0]} Check the name "
            "and the connection to huggingface.co, or give --backbone a folder."
        )
        raise_if_passing(error, message)
        raise InputError(message) from error
    finally:
        logs.set_verbosity(verbosity)
