"""Choosing where a model runs."""

import torch

from showtell.errors import UsageError


def pick_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, number = name.partition(":")
    if kind not in counts or not (number or "0").isdecimal():
        raise UsageError(f"There is no device called '{name}'. Use auto, cpu, cuda, cuda:N or mps.")
    if int(number or 0) >= counts[kind]:
        raise UsageError(f"The device '{name}' is not available on this computer. Use --device auto.")
    return torch.device(kind, int(number)) if number else torch.device(kind)
