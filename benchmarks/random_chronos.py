"""A Chronos-2 with random weights, for timing and for tests."""

from pathlib import Path

from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

from cvaformer.model.quantiles import LEVELS


def save_random_chronos(folder: Path | str, output_patches: int, **network: float) -> None:
    sizes = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    own = {"context_length": 8192, "max_output_patches": output_patches, "quantiles": list(LEVELS)}
    config = Chronos2CoreConfig(
        **network,
        chronos_config=own | sizes | {"use_arcsinh": True, "use_reg_token": True},
        chronos_pipeline_class="Chronos2Pipeline",
    )
    Chronos2Model(config).save_pretrained(folder)
