"""The families of pretrained networks, each behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class Network:
    module: nn.Module  # its weights have the names that the weights file gives them
    stages: Sequence[nn.Module]  # what fine-tuning counts, first to last
    run: Callable[[Tensor], tuple[Tensor, Tensor]]  # pixels to the pooled vectors (N, K) and the maps (N, C, H, W)
