"""Several decoders with one vocabulary as one: each word has the mean of their probabilities.

Shapes: N photos, B beams, T steps, P real positions, K pooled values, V words.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from showtell.model.decoder import Decoder, State
from showtell.model.features import Features


@dataclass(frozen=True)
class EnsembleState:
    members: tuple[State, ...]

    def select(self, photos: Tensor, beams: Tensor) -> "EnsembleState":
        return EnsembleState(tuple(state.select(photos, beams) for state in self.members))


class EnsembleDecoder(Decoder[EnsembleState]):
    def __init__(self, members: Sequence[Decoder]) -> None:
        super().__init__()
        self._members, self.members, self.projection = members, nn.ModuleList(members), members[0].projection

    def start(self, features: Features) -> EnsembleState:
        return EnsembleState(tuple(member.start(features) for member in self._members))

    def step(self, state: EnsembleState, words: Tensor) -> tuple[Tensor, EnsembleState]:
        steps = [member.step(own, words) for member, own in zip(self._members, state.members, strict=True)]
        return _mean([log_probs for log_probs, _ in steps]), EnsembleState(tuple(own for _, own in steps))

    def forward(self, state: EnsembleState, targets: Tensor) -> Tensor:
        pairs = zip(self._members, state.members, strict=True)
        return _mean([member(own, targets).log_softmax(-1) for member, own in pairs])


def _mean(log_probs: list[Tensor]) -> Tensor:
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))
