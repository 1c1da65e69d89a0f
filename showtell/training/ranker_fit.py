"""The default ranker, fitted to the human captions in closed form.

It is a ridge regression from a photo's features to the tf-idf of its captions' words, cut down to its strongest
directions. On a few thousand photos, that judges new ones better than a ranker trained by gradient descent.

Shapes: N photos, K pooled values, V words, E embedding size.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from showtell.model.ranking import Ranker
from showtell.training.bag_of_words import word_counts, word_rarity
from showtell.training.batches import Examples

RIDGE = 2.0  # for features of unit length
# A cosine ignores the size of the weights. This one lets a later run go on training them with Adam.
WEIGHT_SIZE = 0.03


@torch.no_grad()
def fit_ranker(ranker: Ranker, pooled: Iterable[Tensor], examples: Examples) -> None:
    """`pooled` gives the standardised features (N, K) of the examples' photos, in order and in batches."""
    words, size = ranker.embedding.weight.shape
    profiles, rarity = word_profiles(examples, words)
    products, links = _sums(pooled, profiles, ranker.image.in_features)
    root = torch.linalg.cholesky(products + RIDGE * torch.eye(len(products)))
    left, strengths, right = torch.linalg.svd(torch.linalg.solve_triangular(root, links, upper=False), False)
    shares = strengths[:size].sqrt()  # words and photos each take half of a direction's strength
    image = torch.linalg.solve_triangular(root.T, left[:, :size] * shares, upper=True)
    ranker.embedding.weight.copy_(_sized(right[:size].T * shares * rarity[:, None], size))
    ranker.image.weight.copy_(_sized(image, size).T)
    ranker.image.bias.zero_()
    ranker.reader.load_state_dict({"weight": torch.eye(size), "bias": torch.zeros(size)})


def word_profiles(examples: Examples, words: int) -> tuple[scipy.sparse.csr_array, Tensor]:
    """Each photo's mean (N, V) of its captions' unit tf-idf vectors, and each word's idf (V,)."""
    counts = word_counts(examples, np.arange(len(examples)), words)
    share = 1 / np.bincount(examples.photos)[examples.photos]
    by_photo = scipy.sparse.csr_array((share, (examples.photos, np.arange(len(examples)))))
    rarity = word_rarity(by_photo @ counts)
    weights = counts * rarity
    unit = weights * (1 / np.maximum(np.sqrt((weights * weights).sum(1)), 1e-9))[:, None]
    return (by_photo @ unit).astype(np.float32).tocsr(), torch.from_numpy(rarity).float()


def _sums(pooled: Iterable[Tensor], profiles: scipy.sparse.csr_array, size: int) -> tuple[Tensor, Tensor]:
    """The features' products with themselves (K, K), and with the centred profiles (K, V)."""
    products, links, done = torch.zeros(size, size), torch.zeros(size, profiles.shape[1]), 0
    usual = torch.from_numpy(profiles.mean(0)).float()
    for batch in pooled:
        rows = nn.functional.normalize(batch)
        products.addmm_(rows.T, rows)
        links.addmm_(rows.T, torch.from_numpy(profiles[done : done + len(rows)].toarray()) - usual)
        done += len(rows)
    return products, links


def _sized(vectors: Tensor, size: int) -> Tensor:
    """At the usual size of weights, with zeros for the directions that the data does not span."""
    scale = WEIGHT_SIZE / vectors.square().mean().sqrt().clamp(min=1e-12)
    return nn.functional.pad(scale * vectors, (0, size - vectors.shape[1]))
