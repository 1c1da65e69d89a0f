"""Tokenized captions, and their n-gram counts as flat arrays that BLEU, CIDEr and retrieval share.

Captions are numbered candidates first, then the references photo by photo. So a candidate's number is its
photo's, and reference r is caption `photos + r`.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

Tokens = Sequence[str]
ORDERS = 4


@dataclass(frozen=True)
class Counts:
    """One row for each distinct n-gram of each caption, sorted by caption and then by n-gram."""

    caption: np.ndarray
    ngram: np.ndarray
    count: np.ndarray


@dataclass(frozen=True)
class Ngrams:
    """The n-grams of one order, and the rows at which a reference shares one with its photo's candidate."""

    kinds: int
    candidates: Counts
    references: Counts
    candidate_rows: np.ndarray  # [shared]
    reference_rows: np.ndarray  # [shared]


class Corpus:
    """One candidate and one or more references for each photo."""

    def __init__(self, candidates: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> None:
        self.candidates = candidates
        self.references = references
        self.photos = len(candidates)
        self.reference_counts = np.array([len(group) for group in references])  # [photos]
        self.photo_of_reference = np.repeat(np.arange(self.photos), self.reference_counts)  # [references]
        self.first_references = np.cumsum(self.reference_counts) - self.reference_counts  # [photos]

    @cached_property
    def reference_digests(self) -> list[bytes]:
        """For each photo, a hash of its references' tokens, whatever the order of the references."""
        texts = ("\n".join(sorted(map(" ".join, group))) for group in self.references)
        return [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]

    @cached_property
    def _words(self) -> list[list[str]]:
        # A token such as "1 1/2" holds a no-break space, at which the official BLEU and CIDEr split it.
        return [" ".join(tokens).split() for tokens in chain(self.candidates, *self.references)]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(words) for words in self._words])

    @property
    def candidate_lengths(self) -> np.ndarray:
        return self._lengths[: self.photos]

    @property
    def reference_lengths(self) -> np.ndarray:
        return self._lengths[self.photos :]

    @cached_property
    def ngrams(self) -> list[Ngrams]:
        """Orders 1 to 4. N-grams are numbered alphabetically, so no sum depends on the photos' order."""
        flat = list(chain.from_iterable(self._words))
        numbers = {word: number for number, word in enumerate(sorted(set(flat)))}
        words = np.fromiter(map(numbers.__getitem__, flat), np.int64, len(flat))
        caption = np.repeat(np.arange(len(self._lengths)), self._lengths)
        end = np.cumsum(self._lengths)[caption]
        start, ngram = np.arange(len(words)), words
        tables = [self._count(caption, ngram)]
        for last in range(1, ORDERS):
            fits = start + last < end[start]
            start = start[fits]
            _, ngram = np.unique(ngram[fits] * len(numbers) + words[start + last], return_inverse=True)
            tables.append(self._count(caption[start], ngram))
        return tables

    def _count(self, caption: np.ndarray, ngram: np.ndarray) -> Ngrams:
        kinds = int(ngram.max(initial=0)) + 1
        keys, count = np.unique(caption * kinds + ngram, return_counts=True)
        caption, ngram = np.divmod(keys, kinds)
        split = np.searchsorted(caption, self.photos)
        candidates = Counts(caption[:split], ngram[:split], count[:split])
        references = Counts(caption[split:] - self.photos, ngram[split:], count[split:])
        wanted = self.photo_of_reference[references.caption] * kinds + references.ngram
        rows = np.searchsorted(keys[:split], wanted)
        shared = np.flatnonzero(np.append(keys[:split], -1)[rows] == wanted)
        return Ngrams(kinds, candidates, references, rows[shared], shared)
