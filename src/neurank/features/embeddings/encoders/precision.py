"""The arithmetic that a pretrained model can run in, and the default on a device."""

from typing import Literal

from neurank.errors import NeurankError

Precision = Literal["float32", "bfloat16", "int8"]
PrecisionSetting = Literal["auto", "float32", "bfloat16", "int8"]
Device = str | int | None


def default_precision(device: Device) -> Precision:
    """bfloat16 where the hardware has it, and else float32. int8 would move figures too far."""
    import torch

    if device is None:
        device = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    try:
        where = torch.device(device)
    except RuntimeError as error:
        raise NeurankError(f"PyTorch has no device '{device}'. Give cpu, cuda or mps.") from error
    if where.type == "cpu":
        # PyTorch has this function from 2.11 on.
        capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        return "bfloat16" if capabilities.get("avx512_bf16") else "float32"
    has_cuda = where.type == "cuda" and torch.cuda.is_available()
    if has_cuda and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    return "float32"
