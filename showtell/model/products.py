"""Linear layers. On AMD's processors, torch's default float32 kernel can take twice oneDNN's time for them."""

from typing import Any

import torch
from torch import Tensor, nn

from showtell.model.devices import prefers_onednn


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """What `nn.functional.linear` gives."""
    suits = values.dtype == weight.dtype == torch.float32 and values.numel() and not torch.is_autocast_enabled("cpu")
    if suits and prefers_onednn(values.device, len(weight)):
        return _Linear.apply(values, weight, bias)
    return nn.functional.linear(values, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(values, weight)
        return _product(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), needs = context.saved_tensors, context.needs_input_grad
        rows, inputs = gradient.flatten(0, -2), values.flatten(0, -2)
        if prefers_onednn(weight.device, weight.shape[1]):
            by_values = _product(gradient, weight.T) if needs[0] else None
            by_weight = _weight_gradient(rows, inputs) if needs[1] else None
        else:
            by_values, by_weight = gradient @ weight if needs[0] else None, rows.T @ inputs if needs[1] else None
        return by_values, by_weight, rows.sum(0) if needs[2] else None


def _weight_gradient(rows: Tensor, inputs: Tensor) -> Tensor:
    """The kernel copies a transposed first factor, so that is the smaller of the two."""
    if rows.shape[1] > inputs.shape[1]:
        return _product(inputs.T, rows.T).T
    return _product(rows.T, inputs.T)


def _product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")  # as torch.compile calls it
