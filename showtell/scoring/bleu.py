"""BLEU-1 to 4 (Papineni et al., 2002): over the corpus, and as the mean of each photo's own."""

import sys

import numpy as np

from showtell.scoring.corpus import ORDERS, Corpus, Ngrams


def statistics(corpus: Corpus) -> np.ndarray:
    """[photos, 10]: clipped matches by order, n-grams by order, the length, the closest reference length."""
    lengths = corpus.candidate_lengths
    matches = [_clipped_matches(ngrams, corpus.photos) for ngrams in corpus.ngrams]
    totals = [np.maximum(lengths - order, 0) for order in range(ORDERS)]
    return np.column_stack([*matches, *totals, lengths, _closest_lengths(corpus)]).astype(float)


def from_totals(totals: np.ndarray, photos: int) -> np.ndarray:
    """[..., 10] -> [..., 4]. The two small constants are the official ones."""
    matches, ngrams, length, reference_length = _columns(totals)
    precisions = (matches + 1e-15) / (ngrams + 1e-9)
    means = np.cumprod(precisions, axis=-1) ** (1 / np.arange(1, ORDERS + 1))
    return means * brevity_penalty(length + 1e-15, reference_length + 1e-9)


def sentence_scores(corpus: Corpus) -> np.ndarray:
    """[photos, 4]: what nltk's unsmoothed `sentence_bleu` gives, with equal weights up to each order."""
    matches, ngrams, length, reference_length = _columns(statistics(corpus))
    # nltk puts the smallest float in place of a precision of zero.
    precisions = np.maximum(matches / np.maximum(ngrams, 1), sys.float_info.min)
    means = np.exp(np.cumsum(np.log(precisions), axis=-1) / np.arange(1, ORDERS + 1))
    return means * brevity_penalty(np.maximum(length, 1), reference_length) * (matches[:, :1] > 0)


def brevity_penalty(length: np.ndarray, reference_length: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(1 - reference_length / length, 0))


def _columns(totals: np.ndarray) -> list[np.ndarray]:
    return np.split(totals, [ORDERS, 2 * ORDERS, 2 * ORDERS + 1], axis=-1)


def _clipped_matches(ngrams: Ngrams, photos: int) -> np.ndarray:
    candidates = ngrams.candidates
    allowed = np.zeros_like(candidates.count)
    np.maximum.at(allowed, ngrams.candidate_rows, ngrams.references.count[ngrams.reference_rows])
    return np.bincount(candidates.caption, np.minimum(candidates.count, allowed), photos)


def _closest_lengths(corpus: Corpus) -> np.ndarray:
    """For each photo, the reference length nearest to the candidate's. Ties go to the shorter."""
    photo, lengths = corpus.photo_of_reference, corpus.reference_lengths
    order = np.lexsort((lengths, np.abs(lengths - corpus.candidate_lengths[photo]), photo))
    return lengths[order[corpus.first_references]]
