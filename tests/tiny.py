"""Real networks that are small enough to train in a second."""

import torch
from transformers import GPT2Config, GPT2Model

from cvaformer.model.members import MEMBERS
from cvaformer.training import train

QUICK = {"rounds": 2, "round_steps": 6, "batch": 16, "validation_tokens": 200, "ramp_steps": 1}
CONFIGS = {
    "paper": {
        "held_out_tokens": 400,
        "branches": {**QUICK, "warm_up": 1, "queue": 32, "learning_rate": 3e-3},
    },
    "default": {
        "held_out_tokens": 400,
        "network": {"step_head": {"members": 2, "width": 16}},
        "steps": QUICK,
        "trees": {"rows": 1500, "trees": 10},
        "branches": {**QUICK, "warm_up": 1},
    },
    "sellm": {
        "held_out_tokens": 400,
        "network": {"blocks": 1, "sellm": {"hidden": 32, "adapter_width": 8}},
        "segments": {**QUICK, "learning_rate": 3e-3},
    },
}
THOROUGH = CONFIGS["default"] | {
    "steps": {"rounds": 3, "round_steps": 80, "batch": 64, "learning_rate": 0.01},
    "trees": {"rows": 8000, "trees": 40, "learning_rate": 0.15},
    "held_out_tokens": 2000,
}


def save_backbone(folder):
    """A GPT-2 of width 32 with random weights."""
    torch.manual_seed(0)
    config = GPT2Config(
        n_embd=32,
        n_layer=2,
        n_head=2,
        n_positions=8,
        vocab_size=200,
        bos_token_id=0,
        eos_token_id=0,
    )
    GPT2Model(config).save_pretrained(folder)
    return folder


def save_chronos(folder):
    """A Chronos-2 of width 16 with random weights, which are large enough to matter."""
    from benchmarks.random_chronos import save_random_chronos

    torch.manual_seed(0)
    save_random_chronos(
        folder, 4, d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, initializer_factor=0.6
    )
    return folder


def train_tiny(table, models, backbone, *, preset=None, horizon=12, **arguments):
    """Takes about ten seconds, nearly all in the ONNX export, so share the result between tests."""
    is_sellm = arguments.get("architecture") == "sellm"
    preset = preset or ("default" if is_sellm else "fast")
    config = CONFIGS["sellm" if is_sellm else "paper" if preset == "paper" else "default"]
    arguments = {"config": config, "device": "cpu", "quiet": True, **arguments}
    return train(table, horizon, models=models, backbone=backbone, preset=preset, **arguments)


def skip_export(monkeypatch):
    """For tests that are not about the ONNX graph. Their models run on torch only."""
    monkeypatch.setattr("cvaformer.training.fit.neural.write_graphs", lambda *_: None)


def module_of(checkpoint, member="cvaformer"):
    """A member's torch module, as it was trained."""
    return MEMBERS[member].load_module(checkpoint.member(member))
