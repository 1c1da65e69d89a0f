"""The bag-of-words loss: from the photo alone, guess the words of all its captions.

The language model explains much of a caption without looking. This loss can only be lowered by looking.

Shapes: N photos, V words.
"""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from showtell.text import UNKNOWN
from showtell.training.batches import Examples

SHARPNESS = 0.5  # of the photo's logits, which also serve the next word


class WordBags:
    def __init__(self, examples: Examples, words: int) -> None:
        captions, places = np.nonzero(examples.targets > UNKNOWN)
        photos, used = int(examples.photos[-1]) + 1, (examples.photos[captions], examples.targets[captions, places])
        counts = scipy.sparse.csr_array((np.ones(len(captions), np.float32), used), (photos, words))
        rarity = np.log(photos / np.maximum((counts > 0).sum(0), 1))
        weights = counts * rarity
        self._shares = (weights * (1 / np.maximum(weights.sum(1), 1e-9))[:, None]).astype(np.float32).tocsr()
        self._usual = torch.from_numpy(self._shares.mean(0) + 1e-7).float().log()

    def loss(self, logits: Tensor, photos: Tensor) -> Tensor:
        """`logits` (N, V) say how far each photo's words depart from the usual ones."""
        shares = torch.from_numpy(self._shares[photos.cpu().numpy()].toarray()).to(logits.device)
        return nn.functional.cross_entropy(SHARPNESS * logits.float() + self._usual.to(logits.device), shares)
