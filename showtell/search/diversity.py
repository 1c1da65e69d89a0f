"""Diverse beam search (Vijayakumar et al. 2018): groups of beams avoid the words that earlier groups chose.

A group depends only on those before it, so each is a whole beam search of its own.

Shapes: N photos, B beams, T steps, V words.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from showtell.model.decoder import S, Stepping
from showtell.search.beam import Hypothesis, beam_search
from showtell.search.filters import Filter
from showtell.settings.search import SearchOptions
from showtell.text.vocabulary import PAD


class HammingPenalty:
    def __init__(self, start: Tensor, options: SearchOptions) -> None:
        self._chosen = start.new_full((len(start), options.max_length, options.beam), PAD)
        self._diversity, self.earlier_beams = options.diversity, 0

    def costs(self, photos: list[int], position: int, like: Tensor) -> Tensor:
        words = self._chosen[photos, position, : self.earlier_beams]
        return torch.zeros_like(like).scatter_add_(1, words, like.new_full(words.shape, self._diversity))

    def note(self, photos: list[int], position: int, words: Tensor) -> None:
        self._chosen[photos, position, self.earlier_beams : self.earlier_beams + words.shape[1]] = words


def diverse_beam_search(
    model: Stepping[S],
    state: S,
    start: Tensor,
    options: SearchOptions,
    filters: Sequence[Filter],
    favours: Tensor | None = None,
) -> list[list[Hypothesis]]:
    """As `beam_search`. Each group gives as many captions as it has beams."""
    found: list[dict[tuple[int, ...], Hypothesis]] = [{} for _ in start]
    penalty = HammingPenalty(start, options)
    for group in range(options.beam_groups):
        width = len(range(group, options.beam, options.beam_groups))
        results = beam_search(model, state, start, replace(options, beam=width), filters, favours, penalty)
        for own, captions in zip(found, results, strict=True):
            own |= {one.words: one for one in [one for one in captions if one.words not in own][:width]}
        penalty.earlier_beams += width
    return [sorted(own.values(), key=lambda caption: -caption.score) for own in found]
