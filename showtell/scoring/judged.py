"""Scores from a model that puts captions and photos in one space. They need no references."""

from collections.abc import Sequence

import numpy as np

from showtell.scoring.retrieval import RECALL_AT, fold_count, own_places

MATCH_SCALE = 2.5  # as in CLIPScore (Hessel et al. 2021)
TIE = 1e-9


def statistics(captions: np.ndarray, photos: np.ndarray, digests: Sequence[str]) -> np.ndarray:
    """[photos, 4], from vectors [photos, size]: whether a caption finds its photo at 1, 5 and 10, and their match.

    Photos are dealt into folds by their digests. Ties count against the caption.
    """
    captions, photos = (_unit(vectors.astype(float)) for vectors in (captions, photos))
    places = np.empty(len(photos), int)
    for fold in np.array_split(np.argsort(digests, kind="stable"), fold_count(len(photos))):
        places[fold] = own_places(captions[fold] @ photos[fold].T, TIE)
    match = MATCH_SCALE * (captions * photos).sum(1).clip(min=0)
    return np.column_stack([places[:, None] <= np.array(RECALL_AT), match])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
