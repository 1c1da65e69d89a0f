"""Dropout from 16 random bits a value. On a CPU, torch's own masks take up to a tenth of a training step."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 2**16


def dropout_mask(shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
    """Zero at this share of its places, and elsewhere the value that makes its mean 1. torch's seed decides it."""
    if device.type != "cpu":
        return nn.functional.dropout(torch.ones(shape, device=device), rate)
    count, dropped = math.prod(shape), round(rate * LEVELS)
    draws = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(math.ceil(count / 4)).view(np.uint16)[:count]
    return torch.from_numpy((draws >= dropped) * np.float32(LEVELS / (LEVELS - dropped))).view(*shape)


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if self.training and self.p:
            return values * dropout_mask(values.shape, self.p, values.device).to(values.dtype)
        return values
