"""Captions, as word ids, for any number of photos' features."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import torch
from torch import Tensor

from showtell.model.decoder import Decoder
from showtell.model.distinct import ContrastiveDecoder
from showtell.model.features import Features
from showtell.model.search import Hypothesis, SearchOptions, beam_search
from showtell.text import END, START

BEAMS_PER_BATCH = 640
MOST_RIVALS = 4
FEWEST_DISTINCT_BEAMS = 5
DISTINCT_ROUNDS = 3
DUPLICATE_DISTANCE = 0.15


class FeatureTable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, photos: slice | list[int]) -> Features: ...


@torch.no_grad()
def decode(decoder: Decoder, features: Features, options: SearchOptions) -> list[Hypothesis]:
    """The best caption of each photo, taken by itself."""
    size, best = max(1, BEAMS_PER_BATCH // options.beam), []
    for first in range(0, len(features), size):
        batch = features[first : first + size].to(decoder.device)
        found = beam_search(decoder.step, decoder.start(batch), _start(decoder, len(batch)), options)
        best += [captions[0] for captions in found]
    return best


@torch.no_grad()
def make_distinct(
    decoder: Decoder, features: FeatureTable, plain: Sequence[Hypothesis], options: SearchOptions
) -> list[Hypothesis]:
    """`plain`, with new captions for the photos that share one. Copies of one photo still share theirs."""
    sharing = defaultdict(list)
    for photo, caption in enumerate(plain):
        sharing[caption.words].append(photo)
    original: dict[int, int] = {}
    rivals: dict[int, list[int]] = {}
    for group in sharing.values():
        if len(group) > 1:
            copies, neighbours = _compare(group, features[group].pooled.float())
            original |= copies
            rivals |= neighbours
    taken = {caption.words for photo, caption in enumerate(plain) if original.get(photo, photo) not in rivals}
    chosen = _choose(decoder, features, rivals, taken, options)
    return [chosen.get(first := original.get(photo, photo), plain[first]) for photo in range(len(plain))]


def _compare(group: list[int], pooled: Tensor) -> tuple[dict[int, int], dict[int, list[int]]]:
    """Which photos of a group copy an earlier one, and each of the others' nearest rivals."""
    points = torch.nn.functional.normalize(pooled)
    kept: list[int] = []
    copies = {}
    for row, point in enumerate(points):
        close = ((points[kept] - point).norm(dim=1) < DUPLICATE_DISTANCE).nonzero()
        if len(close):
            copies[group[row]] = group[kept[int(close[0])]]
        else:
            kept.append(row)
    if len(kept) == 1:
        return copies, {}
    points, count = points[kept], min(len(kept), MOST_RIVALS + 1)
    nearest = [(points @ point).topk(count).indices[1:].tolist() for point in points]
    return copies, {group[row]: [group[kept[i]] for i in near] for row, near in zip(kept, nearest, strict=True)}


def _choose(
    decoder: Decoder,
    features: FeatureTable,
    rivals: dict[int, list[int]],
    taken: set[tuple[int, ...]],
    options: SearchOptions,
) -> dict[int, Hypothesis]:
    """Each photo's best contrasted caption that no other has. Those left without one try a wider beam."""
    chosen: dict[int, Hypothesis] = {}
    options = replace(options, beam=max(options.beam, FEWEST_DISTINCT_BEAMS))
    for _ in range(DISTINCT_ROUNDS):
        groups = [[photo, *others] for photo, others in rivals.items() if photo not in chosen]
        size = max(1, BEAMS_PER_BATCH // (options.beam * (MOST_RIVALS + 1)))
        found = [
            captions
            for first in range(0, len(groups), size)
            for captions in _contrast(decoder, features, groups[first : first + size], options)
        ]
        # The surest photo chooses first, so that the order of the photos does not matter.
        for (photo, *_), captions in sorted(zip(groups, found, strict=True), key=lambda pair: -pair[1][0].score):
            if free := next((caption for caption in captions if caption.words not in taken), None):
                taken.add(free.words)
                chosen[photo] = _with_own_log_prob(decoder, features[[photo]], free)
        options = replace(options, beam=2 * options.beam)
    return chosen


def _contrast(
    decoder: Decoder, features: FeatureTable, groups: list[list[int]], options: SearchOptions
) -> list[list[Hypothesis]]:
    width = max(map(len, groups))
    rows = [photo for group in groups for photo in group + group[:1] * (width - len(group))]
    present = torch.tensor([[slot < len(group) for slot in range(width)] for group in groups])
    model = ContrastiveDecoder(decoder)
    state = model.start(features[rows].to(decoder.device), present.to(decoder.device))
    return beam_search(model.step, state, _start(decoder, len(groups)), options)


def _with_own_log_prob(decoder: Decoder, features: Features, caption: Hypothesis) -> Hypothesis:
    targets = torch.tensor([[*caption.words, END] if caption.ended else caption.words], device=decoder.device)
    return replace(caption, log_prob=decoder.log_likelihood(features.to(decoder.device), targets).item())


def _start(decoder: Decoder, photos: int) -> Tensor:
    return torch.full((photos,), START, device=decoder.device)
