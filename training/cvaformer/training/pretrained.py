"""A new network, started from a pretrained language model."""

from typing import Any

import transformers

from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.model.networks.loading import Network, build_network, cvaformer_of
from cvaformer.model.networks.prototypes import principal_words
from cvaformer.model.settings import NetworkSettings


def start_network(layout: Layout, settings: NetworkSettings) -> tuple[Network, NetworkSettings]:
    """The network, and settings that can build it again without the hub."""
    language_model = _download(settings.backbone)
    config, words = language_model.config, language_model.get_input_embeddings().weight.detach()
    stored = {name: value for name, value in config.to_diff_dict().items() if name[0] != "_"}
    settings = settings.model_copy(
        update={
            "backbone_config": stored,
            "blocks": min(settings.blocks, config.num_hidden_layers),
            "prototypes": min(settings.prototypes, words.shape[1]),
        }
    )
    network = build_network(layout, settings, language_model)
    prototypes = principal_words(words, settings.prototypes)
    cvaformer_of(network).textual.alignment.prototypes.copy_(prototypes)
    return network, settings


def _download(backbone: str) -> Any:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        kind = transformers.AutoConfig.from_pretrained(backbone).model_type
        if kind == "gpt2":
            return transformers.AutoModel.from_pretrained(backbone, dtype="float32")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the backbone {backbone!r}: {str(error).splitlines()[0]} Check the name "
            "and the connection to huggingface.co, or give --backbone a folder."
        ) from error
    raise InputError(f"The backbone {backbone!r} is a {kind} model. Use one of the GPT-2 family.")
