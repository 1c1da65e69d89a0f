"""Every way in which words of a reference can match words of a candidate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from showtell.scoring.corpus import Tokens
from showtell.scoring.meteor.lexicon import look_up
from showtell.scoring.meteor.paraphrases import Phrase

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)


class Match(NamedTuple):
    kind: int
    candidate_start: int
    candidate_length: int
    reference_start: int
    reference_length: int


class Matcher:
    """One candidate, indexed for matching against each of its references."""

    def __init__(self, words: Tokens, phrases: Sequence[Phrase]) -> None:
        self.words = words
        self.phrases = phrases
        self._entries = [look_up(word) for word in words]
        self._stems = {entry.stem for entry in self._entries}
        self._synsets = frozenset[str]().union(*(entry.synsets for entry in self._entries))
        self._phrases_by_key = _by_key(phrases)
        self._word_matches: dict[str, list[tuple[int, int]]] = {}

    def matches(self, words: Tokens, phrases: Sequence[Phrase]) -> list[list[Match]]:
        """For each word of the reference, the matches that start there.

        They are in the official order, and a pair of words is listed once for each reason that it matches.
        Both decide ties in the alignment.
        """
        found = [
            [Match(kind, place, 1, start, 1) for kind, place in self._places(word)] for start, word in enumerate(words)
        ]
        if words == self.words:
            return [[match for match in matches if match.kind == EXACT] for matches in found]
        for theirs, ours in _paraphrased(phrases, self._phrases_by_key):
            found[theirs.start].append(Match(PARAPHRASE, ours.start, ours.length, theirs.start, theirs.length))
        for ours, theirs in _paraphrased(self.phrases, _by_key(phrases)):
            found[theirs.start].append(Match(PARAPHRASE, ours.start, ours.length, theirs.start, theirs.length))
        return found

    def _places(self, word: str) -> list[tuple[int, int]]:
        """The kind of each match that a single word has in the candidate, and its place."""
        if word not in self._word_matches:
            self._word_matches[word] = sorted(self._compare(word))
        return self._word_matches[word]

    def _compare(self, word: str) -> Iterator[tuple[int, int]]:
        stem, synsets, _ = look_up(word)
        if stem not in self._stems and synsets.isdisjoint(self._synsets):
            return
        for place, (ours, entry) in enumerate(zip(self.words, self._entries, strict=True)):
            if ours == word:
                yield EXACT, place
                continue
            if entry.stem == stem:
                yield STEM, place
            if not entry.synsets.isdisjoint(synsets):
                yield SYNONYM, place


def _by_key(phrases: Sequence[Phrase]) -> dict[int, list[Phrase]]:
    index: dict[int, list[Phrase]] = {}
    for phrase in phrases:
        index.setdefault(phrase.key, []).append(phrase)
    return index


def _paraphrased(phrases: Sequence[Phrase], others: dict[int, list[Phrase]]) -> Iterator[tuple[Phrase, Phrase]]:
    """Each phrase with each of its paraphrases among the others, in the order of the table."""
    for phrase in phrases:
        if shared := phrase.paraphrases.keys() & others.keys():
            for key in sorted(shared, key=phrase.paraphrases.__getitem__):
                for other in others[key]:
                    yield phrase, other
