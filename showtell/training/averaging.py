"""The weights that the self-critical phase keeps: between those it started from and the mean of its steps.

One step's weights are noisy, and the phase overfits as it goes. Both parts caption better on new photos.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage:
    def __init__(self, module: nn.Module, share: float) -> None:
        self._weights, self._share = dict(module.named_parameters()), share
        self.parts: dict[str, Tensor] = {}  # each weight's start and mean, stacked; empty before the phase

    def begin(self) -> None:
        self.parts = {name: torch.stack([weight.detach()] * 2) for name, weight in self._weights.items()}

    @torch.no_grad()
    def update(self, earlier_steps: int) -> None:
        for name, weight in self._weights.items():
            self.parts[name][1].lerp_(weight, 1 / (earlier_steps + 1))

    def blended(self) -> dict[str, Tensor]:
        return {name: start.lerp(mean, self._share) for name, (start, mean) in self.parts.items()}

    def undo(self) -> None:
        """Go back to the weights that the phase began with."""
        self._load({name: start for name, (start, _) in self.parts.items()})
        self.parts = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the module has the blended weights."""
        own = {name: self._weights[name].detach().clone() for name in self.parts}
        self._load(self.blended())
        try:
            yield
        finally:
            self._load(own)

    @torch.no_grad()
    def _load(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self._weights[name].copy_(value)
