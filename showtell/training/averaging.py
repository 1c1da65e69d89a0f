"""The mean of the weights over many steps, which captions better than any one step's noisy weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage:
    def __init__(self, module: nn.Module) -> None:
        self._weights = dict(module.named_parameters())
        self.means: dict[str, Tensor] = {}  # empty until the first update

    @torch.no_grad()
    def update(self, earlier_steps: int) -> None:
        if not earlier_steps:
            self.means = {name: weight.clone() for name, weight in self._weights.items()}
        for name, weight in self._weights.items():
            self.means[name].lerp_(weight, 1 / (earlier_steps + 1))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the module has the means for its weights."""
        own = {name: self._weights[name].detach().clone() for name in self.means}
        self._load(self.means)
        try:
            yield
        finally:
            self._load(own)

    @torch.no_grad()
    def _load(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self._weights[name].copy_(value)
