"""Cross-entropy with label smoothing, summed over positions.

Shapes: P positions, V words.
"""

from typing import Any

import torch
from torch import Tensor, nn


def smoothed_loss(log_probs: Tensor, words: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """From `log_probs` (P, V) and `words` (P,): the loss with smoothing, and without."""
    surprise = nn.functional.nll_loss(log_probs, words, reduction="sum")
    return (1 - smoothing) * surprise - smoothing * log_probs.sum() / log_probs.shape[1], surprise


class SmoothedLossInPlace(torch.autograd.Function):
    """The same from logits, which it overwrites. Autograd would fill four more arrays of that size."""

    @staticmethod
    def forward(context: Any, logits: Tensor, words: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        log_probs = torch.log_softmax(logits, 1, out=logits.data)
        context.saved = log_probs, words, smoothing
        loss, surprise = smoothed_loss(log_probs, words, smoothing)
        context.mark_non_differentiable(surprise)
        return loss, surprise

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        log_probs, words, smoothing = context.saved
        del context.saved
        chances = torch.softmax(log_probs, 1, out=log_probs)  # faster than exp
        gradient = torch.add(-scale * smoothing / chances.shape[1], chances, alpha=scale.item(), out=chances)
        return gradient.scatter_add_(1, words[:, None], (scale * (smoothing - 1)).expand(len(words), 1)), None, None
