"""CIDEr-D (Vedantam et al., 2015): clipped tf-idf cosines with a Gaussian length penalty."""

from collections.abc import Sequence

import numpy as np

from showtell.scoring.corpus import ORDERS, Corpus, Counts, Ngrams

SIGMA = 6.0


def statistics(corpus: Corpus) -> np.ndarray:
    """[photos, 1]: each photo's score, with document frequencies from the scored references."""
    return cider_d(corpus, inverse_document_frequencies(corpus))[:, None]


def cider_d(corpus: Corpus, idfs: Sequence[np.ndarray]) -> np.ndarray:
    """[photos]. `idfs` weighs each n-gram of each order, and need not come from these references."""
    photo = corpus.photo_of_reference
    cosines = sum(_clipped_cosines(corpus, *order) for order in zip(corpus.ngrams, idfs, strict=True))
    # The official scorer measures length in bigrams, which matters only when a caption is empty.
    gap = np.maximum(corpus.candidate_lengths[photo], 1) - np.maximum(corpus.reference_lengths, 1)
    similarity = cosines / ORDERS * np.exp(-(gap**2) / (2 * SIGMA**2))
    return 10 * np.bincount(photo, similarity) / corpus.reference_counts


def inverse_document_frequencies(corpus: Corpus) -> list[np.ndarray]:
    """A document is all the references of one photo. An n-gram in none of them counts as being in one."""
    idfs = []
    for ngrams in corpus.ngrams:
        photo = corpus.photo_of_reference[ngrams.references.caption]
        pairs = np.sort(photo * ngrams.kinds + ngrams.references.ngram)
        distinct = pairs[np.diff(pairs, prepend=-1) > 0]
        frequency = np.bincount(distinct % ngrams.kinds, minlength=ngrams.kinds)
        idfs.append(np.log(corpus.photos / np.maximum(frequency, 1)))
    return idfs


def unit_weights(counts: Counts, idf: np.ndarray) -> np.ndarray:
    """Each row's tf-idf weight, scaled so that a caption's vector has length one (or stays zero)."""
    weights = counts.count * idf[counts.ngram]
    norms = np.sqrt(np.bincount(counts.caption, weights**2))
    return weights / np.where(norms > 0, norms, 1)[counts.caption]


def _clipped_cosines(corpus: Corpus, ngrams: Ngrams, idf: np.ndarray) -> np.ndarray:
    """[references]: the cosine with the candidate, whose counts are first cut down to the reference's."""
    ours, theirs = ngrams.candidate_rows, ngrams.reference_rows
    kept = np.minimum(ngrams.references.count[theirs] / ngrams.candidates.count[ours], 1)
    products = unit_weights(ngrams.candidates, idf)[ours] * unit_weights(ngrams.references, idf)[theirs]
    return np.bincount(ngrams.references.caption[theirs], kept * products, len(corpus.photo_of_reference))
