"""What can judge a finished caption against its photo: a run's ranker, or else its word match.

Shapes: N photos or captions, T steps, K pooled values, V words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from showtell.model.ranking import Ranker
from showtell.model.word_match import HINGE, WordMatch

# These bring a match to the size of a ranker's cosine, so that the same weights suit both.
FAVOUR_SCALE, AGREEMENT_SCALE = 1 / 3, 1 / 20
MOST_DISFAVOUR, SHORTFALL_WEIGHT = 0.5, 2.0  # against nouns that match poorly, which are the invented ones


class Reranker(Protocol):
    def favours(self, pooled: Tensor) -> Tensor:
        """How well each word suits each photo (N, V), at most about 1."""

    def agreement(self, captions: Tensor, pooled: Tensor) -> Tensor:
        """How well each caption (N, T) suits its own photo (N, K)."""


@dataclass(frozen=True)
class RankerReranker:
    ranker: Ranker
    standardized: Callable[[Tensor], Tensor]

    def favours(self, pooled: Tensor) -> Tensor:
        return self.ranker.favours(self.standardized(pooled))

    def agreement(self, captions: Tensor, pooled: Tensor) -> Tensor:
        return self.ranker.agreement(captions, self.standardized(pooled))


@dataclass(frozen=True)
class MatchReranker:
    """The noun that matches best counts for a caption, and each that matches poorly against it.

    If every good noun counted, a string of synonyms would win.
    """

    match: WordMatch

    def favours(self, pooled: Tensor) -> Tensor:
        return FAVOUR_SCALE * (self.match(pooled) - HINGE).clamp(min=-MOST_DISFAVOUR) * self.match.nouns

    def agreement(self, captions: Tensor, pooled: Tensor) -> Tensor:
        excess = (self.match.of_words(captions, pooled) - HINGE) * self.match.nouns[captions]
        return AGREEMENT_SCALE * (excess.amax(1).relu() + SHORTFALL_WEIGHT * excess.clamp(max=0).sum(1))


@dataclass(frozen=True)
class MeanReranker:
    """An ensemble's."""

    members: Sequence[Reranker]

    def favours(self, pooled: Tensor) -> Tensor:
        return torch.stack([member.favours(pooled) for member in self.members]).mean(0)

    def agreement(self, captions: Tensor, pooled: Tensor) -> Tensor:
        return torch.stack([member.agreement(captions, pooled) for member in self.members]).mean(0)
