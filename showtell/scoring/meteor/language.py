"""Whether captions are in English, the only language whose METEOR tables are installed."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from showtell.scoring.corpus import Tokens
from showtell.scoring.meteor.lexicon import look_up

KNOWN_SHARE = 0.75
TELLING_SHARE = 0.1
_TELLING_WORDS = ("the", "and", "with", "this", "that", "from", "his", "their")


def is_english(captions: Iterable[Tokens]) -> bool:
    """True if most words are in METEOR's lists, or, for text full of names, if many can only be English."""
    counts = Counter(chain.from_iterable(captions))
    words = [word for word in counts if _is_evidence(word)]
    total = sum(counts[word] for word in words)
    known = sum(counts[word] for word in words if _is_known(word))
    telling = sum(counts[word] for word in _TELLING_WORDS)
    return known >= KNOWN_SHARE * total or telling >= TELLING_SHARE * total


def _is_known(word: str) -> bool:
    """The lists write loan words without their accents, such as "cafe"."""
    entry = look_up("".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)))
    return bool(entry.synsets) or entry.is_function_word


def _is_evidence(word: str) -> bool:
    """WordNet knows nearly every word of one or two letters, as a symbol or an abbreviation."""
    return word.isalpha() and len(word) > 2 if word.isascii() else word[0].isalpha()
