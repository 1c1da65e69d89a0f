"""Choosing matches that do not overlap, by a beam search along the reference.

The official search is not exact, and its scores depend on how it errs. So paths are ranked as it ranks them:
by words covered, then by fewer chunks, then by a distance, and then by the order in which they arose.
"""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from showtell.scoring.meteor.matching import EXACT, Match

BEAM = 40
# A path's cost is one integer with the three criteria in separate bits. A unit of distance is 1.
_CHUNK = 1 << 32
_WORD = 1 << 52
_NO_CHUNK = -1

# The cost, the candidate's used words as bits, the first free word of the reference, the place in the
# candidate at which the open chunk would go on, and the matches. Plain tuples are several times faster here.
_Path = tuple[int, int, int, int, tuple[Match, ...]]
_cost = itemgetter(0)


def align(options: Sequence[Sequence[Match]]) -> tuple[Match, ...]:
    """The chosen matches in the reference's order. `options` has those that start at each of its words."""
    contested_ours, contested_theirs = _contested(options)
    paths: list[_Path] = [(0, 0, 0, _NO_CHUNK, ())]
    for position, matches in enumerate(options):
        if (
            len(matches) == 1
            and not _candidate_bits(matches[0]) & contested_ours
            and not _reference_bits(matches[0]) & contested_theirs
        ):
            paths = _take(paths, matches[0])
        else:
            paths = _branch(paths, position, matches)
        paths.sort(key=_cost)
        del paths[BEAM:]
    return min(paths, key=lambda path: path[0] + _CHUNK * (path[3] != _NO_CHUNK))[4]


def count_chunks(matches: Sequence[Match]) -> int:
    """A chunk is a run of matches that follow one another in both captions."""
    joints = sum(
        left.candidate_start + left.candidate_length == right.candidate_start
        and left.reference_start + left.reference_length == right.reference_start
        for left, right in pairwise(matches)
    )
    return len(matches) - joints


def _take(paths: list[_Path], match: Match) -> list[_Path]:
    """A match without rivals joins every path. Only its effect on the chunks can change their ranking."""
    start, end = match.candidate_start, match.candidate_start + match.candidate_length
    free = match.reference_start + match.reference_length
    return [
        (cost if chunk in (start, _NO_CHUNK) else cost + _CHUNK, used, free, end, (*chosen, match))
        for cost, used, _, chunk, chosen in paths
    ]


def _branch(paths: list[_Path], position: int, matches: Sequence[Match]) -> list[_Path]:
    """Each path with each match that still fits, and then with this word unmatched."""
    steps = [
        (
            _candidate_bits(match),
            _coverage(match) * _WORD,
            match.candidate_start,
            match.candidate_start + match.candidate_length,
            position + match.reference_length,
            abs(position - match.candidate_start),
            (match,),
        )
        for match in matches
    ]
    grown: list[_Path] = []
    for path in paths:
        cost, used, free, chunk, chosen = path
        if free > position:
            grown.append(path)
            continue
        for bits, gain, start, end, after, distance, addition in steps:
            if not used & bits:
                broken = 0 if chunk in (start, _NO_CHUNK) else _CHUNK
                grown.append((cost - gain + broken, used | bits, after, end, chosen + addition))
                # Officially, a match's distance is charged to the options after it, and not to itself.
                cost += distance
        grown.append((cost if chunk == _NO_CHUNK else cost + _CHUNK, used, free, _NO_CHUNK, chosen))
    return grown


def _coverage(match: Match) -> int:
    """An inexact match counts half, rounded down on each side: for single words, nothing."""
    return 2 if match.kind == EXACT else match.candidate_length // 2 + match.reference_length // 2


def _contested(options: Sequence[Sequence[Match]]) -> tuple[int, int]:
    """The words of the candidate, and of the reference, that more than one match covers."""
    seen_ours = seen_theirs = contested_ours = contested_theirs = 0
    for matches in options:
        for match in matches:
            ours, theirs = _candidate_bits(match), _reference_bits(match)
            contested_ours |= seen_ours & ours
            contested_theirs |= seen_theirs & theirs
            seen_ours |= ours
            seen_theirs |= theirs
    return contested_ours, contested_theirs


def _candidate_bits(match: Match) -> int:
    return ((1 << match.candidate_length) - 1) << match.candidate_start


def _reference_bits(match: Match) -> int:
    return ((1 << match.reference_length) - 1) << match.reference_start
