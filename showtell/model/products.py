"""The output layer's product. On AMD's processors, torch's default kernel takes up to twice oneDNN's time for it."""

from typing import Any

import torch
from torch import Tensor, nn

from showtell.model.devices import has_onednn


def linear(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """What `nn.functional.linear` gives."""
    if has_onednn(values.device) and values.dim() == 2 and not torch.is_autocast_enabled("cpu"):
        return _Linear.apply(values, weight, bias)
    return nn.functional.linear(values, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(values, weight)
        return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")  # as torch.compile calls it

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, weight = context.saved_tensors
        return gradient @ weight, gradient.T @ values, gradient.sum(0)
