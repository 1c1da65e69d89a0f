"""ROUGE-L (Lin, 2004): an F-measure of the longest common subsequence."""

from collections.abc import Sequence

import numpy as np

from showtell.scoring.corpus import Corpus, Tokens

BETA = 1.2


def statistics(corpus: Corpus) -> np.ndarray:
    """[photos, 1]: each photo's score."""
    return np.array([[rouge_l(*photo)] for photo in zip(corpus.candidates, corpus.references, strict=True)])


def rouge_l(candidate: Tokens, references: Sequence[Tokens]) -> float:
    """Precision and recall are each the best over the references, so they may come from different ones."""
    # The official scorer reads an empty caption as one empty word.
    candidate = candidate or [""]
    references = [reference or [""] for reference in references]
    common = common_subsequence_lengths(candidate, references)
    if not any(common):
        return 0.0
    precision = max(common) / len(candidate)
    recall = max(length / len(reference) for length, reference in zip(common, references, strict=True))
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def common_subsequence_lengths(candidate: Tokens, references: Sequence[Tokens]) -> list[int]:
    """Bit-parallel: an integer holds a row of the usual table, with a zero bit wherever the row rises."""
    positions: dict[str, int] = {}
    for position, word in enumerate(candidate):
        positions[word] = positions.get(word, 0) | 1 << position
    ones = (1 << len(candidate)) - 1
    lengths = []
    for reference in references:
        row = ones
        for word in reference:
            if word in positions:
                matched = row & positions[word]
                row = (row + matched) | (row - matched)
        lengths.append(len(candidate) - (row & ones).bit_count())
    return lengths
