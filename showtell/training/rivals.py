"""The ranking loss of a whole caption that the decoder wrote by itself, for the self-critical reward.

Its rivals are the training photos that it fits best, which are far harder than those of a batch.

Shapes: N captions, T steps, M training photos, K pooled values, E embedding size.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from showtell.model.ranking import Ranker

HARDEST = 32
MOST_PHOTOS = 8192  # a larger set gives every nth photo, so that a step's cost does not grow with it


class Rivals:
    @torch.no_grad()
    def __init__(self, ranker: Ranker, pooled: Iterable[Tensor], margin: float) -> None:
        """`pooled` gives all the training photos' standardised features (M, K), in order and in batches."""
        vectors = torch.cat([ranker.photo_vectors(batch) for batch in pooled])
        self._photos = torch.arange(0, len(vectors), math.ceil(len(vectors) / MOST_PHOTOS), device=vectors.device)
        self._ranker, self._vectors, self._rivals, self._margin = ranker, vectors, vectors[self._photos], margin

    @torch.no_grad()
    def hinge(self, captions: Tensor, photos: Tensor) -> Tensor:
        """How far (N,) each caption (N, T) falls short of leading its rivals by the margin. `photos` are their own."""
        written = self._ranker.caption_vectors(captions)
        own = (written * self._vectors[photos]).sum(1, keepdim=True)
        others = (written @ self._rivals.T).masked_fill_(photos[:, None] == self._photos, -math.inf)
        hardest = others.topk(min(HARDEST, max(len(self._photos) - 1, 1))).values
        return (hardest - own + self._margin).relu().mean(1)
