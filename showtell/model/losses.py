"""Cross-entropy with label smoothing, summed over positions.

Shapes: N captions, P positions, V words.
"""

from typing import Any

import torch
from torch import Tensor, nn


def smoothed_loss(log_probs: Tensor, words: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """From `log_probs` (P, V) and `words` (P,): the loss with smoothing, and without."""
    surprise = nn.functional.nll_loss(log_probs, words, reduction="sum")
    return (1 - smoothing) * surprise - smoothing * log_probs.sum() / log_probs.shape[1], surprise


class SmoothedLossInPlace(torch.autograd.Function):
    """The same from logits, which it overwrites. Autograd would fill four more arrays of that size.

    Given each position's caption (P,), it also gives each caption's expected word counts (N, V), for a ranker.
    """

    @staticmethod
    def forward(
        context: Any, logits: Tensor, words: Tensor, smoothing: float, captions: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        # A word's log-probability differs from the target's as their logits do, so one softmax is enough.
        lead = logits.gather(1, words[:, None]).sum() - logits.sum() / logits.shape[1]
        chances = torch.softmax(logits, 1, out=logits.data)
        surprise = -chances.gather(1, words[:, None]).clamp(min=torch.finfo(chances.dtype).tiny).log().sum()
        counts = chances.new_zeros(0 if captions is None else int(captions[-1]) + 1, chances.shape[1])
        if captions is not None:
            counts.index_add_(0, captions, chances)
        context.saved = chances, words, smoothing, captions
        context.mark_non_differentiable(surprise)
        return surprise + smoothing * lead, surprise, counts

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor, by_count: Tensor) -> tuple[Tensor, None, None, None]:
        chances, words, smoothing, captions = context.saved
        del context.saved
        spread = -scale * smoothing / chances.shape[1]
        if captions is None:
            gradient = torch.add(spread, chances, alpha=scale.item(), out=chances)
        else:
            gradient = by_count.index_select(0, captions).mul_(chances)
            gradient.addcmul_(chances, scale - gradient.sum(1, keepdim=True)).add_(spread)
        gradient.scatter_add_(1, words[:, None], (scale * (smoothing - 1)).expand(len(words), 1))
        return gradient, None, None, None
