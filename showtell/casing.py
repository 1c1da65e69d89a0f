"""Names in the case that the training captions gave them. The decoder itself knows only lower case."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

_WORD = re.compile(r"(?<![\w'’])\w+(?:-\w+)*|(?<=\b\w['’])\w{3,}")  # not the "s" of "dog's", but "l'Italie"
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


def find_names(captions: Iterable[str], words: Iterable[str]) -> dict[str, str]:
    """The words, and pairs of words such as "new york", that are mostly written with a capital."""
    known = {part for word in words for part in _WORD.findall(word)}
    sentences = [part for caption in captions for part in _SENTENCE_END.split(unicodedata.normalize("NFC", caption))]
    rows = [_WORD.findall(sentence) for sentence in sentences]
    rows = [row for row in rows if len(row) < 3 or any(word.islower() for word in row)]  # not SHOUTED or Title Case
    capitalised = {phrase.lower() for row in rows for phrase in _phrases(row) if _is_name(phrase)}
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase in (phrase for row in rows for phrase in _phrases(row) if phrase.lower() in capitalised):
        uses[phrase.lower()][phrase] += 1
    usual = {key: max(counts, key=lambda phrase: (counts[phrase], phrase)) for key, counts in sorted(uses.items())}
    return {key: phrase for key, phrase in usual.items() if _is_name(phrase) and known.issuperset(key.split())}


def _phrases(words: list[str]) -> Iterator[str]:
    """A sentence's words and pairs. The first word's capital says nothing, unless it has more ("NASA")."""
    words = words[1:] if words and words[0][1:] == words[0][1:].lower() else words
    yield from words
    yield from map(" ".join, itertools.pairwise(words))


def _is_name(phrase: str) -> bool:
    return all(word != word.lower() for word in phrase.split())


def with_names(text: str, names: Mapping[str, str]) -> str:
    words = _WORD.findall(text)
    spelt = [names.get(word, word) for word in words]
    for place in range(len(words) - 1):
        if pair := names.get(" ".join(words[place : place + 2])):
            spelt[place], _, spelt[place + 1] = pair.partition(" ")
    replacements = iter(spelt)
    return _WORD.sub(lambda _: next(replacements), text)
