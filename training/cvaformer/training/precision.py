"""Whether to train under bfloat16 autocast."""

import torch


def bfloat16_is_faster(device: str) -> bool:
    """True only with bfloat16 instructions: emulated, it is a hundred times slower.

    The hardware is asked rather than timed, so that a seed gives the same model every time.
    """
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
