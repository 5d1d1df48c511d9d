"""Whether a trained CVAformer's blocks, branches and gate do anything, on validation windows."""

import torch

from cvaformer.model.networks.cvaformer import BLOCKS_GAIN, CVAformer
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource

INSPECTED = ("cvaformer/long/Weather-96", "cvaformer/long/ETTh1-96")
TOKENS = 2000


@torch.inference_mode()
def inspect(network: CVAformer, validation: ExampleSource) -> dict:
    batch = Batch.of(validation.few(TOKENS), str(network.temporal_head.weight.device))
    outputs, time = network(batch.inputs), network.embedding(batch.inputs)
    temporal, textual = (batch.errors(outputs[name]) for name in ("temporal", "textual"))
    blocks, gate = BLOCKS_GAIN * network.backbone(time), outputs["gate"]
    found = {
        "blocks_variation": blocks.std(dim=0).mean() / time.std(dim=0).mean(),
        "difference": (textual - temporal).abs().mean() / temporal.abs().mean(),
        "textual_mse": textual.square().mean() / temporal.square().mean(),
        "gate": gate.mean(),
        "gate_moved": (gate - 0.5).abs().mean(),
        "gates": gate.mean(dim=(0, 2)),
    }
    return {name: value.double().round(decimals=4).tolist() for name, value in found.items()}
