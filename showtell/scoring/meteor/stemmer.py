"""The Snowball English stemmer (Porter2), in the edition that METEOR 1.5 ships.

nltk has one, but importing nltk takes longer than scoring a test split, and its stems of a few words differ.
"""

import re

_IRREGULAR = {
    **{"skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl"},
    **{"gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl"},
    **{word: word for word in ("sky", "news", "howe", "atlas", "cosmos", "bias", "andes")},
}
_UNINFLECTED = ("inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed")
_DERIVATIONS = {
    **{"tional": "tion", "enci": "ence", "anci": "ance", "abli": "able", "entli": "ent", "izer": "ize"},
    **{"ization": "ize", "ational": "ate", "ation": "ate", "ator": "ate", "alism": "al", "aliti": "al"},
    **{"alli": "al", "fulness": "ful", "ousli": "ous", "ousness": "ous", "iveness": "ive", "iviti": "ive"},
    **{"biliti": "ble", "bli": "ble", "ogi": "og", "fulli": "ful", "lessli": "less", "li": ""},
}
_INNER_DERIVATIONS = {
    **{"tional": "tion", "ational": "ate", "alize": "al", "icate": "ic", "iciti": "ic", "ical": "ic"},
    **{"ful": "", "ness": "", "ative": ""},
}
_RESIDUES = dict.fromkeys(
    "al ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize ion".split(),  # noqa: SIM905
    "",
)
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}

# A "y" that acts as a consonant is written "Y" while a word is stemmed.
_VOWEL = re.compile("[aeiouy]")
_SYLLABLE = re.compile("[aeiouy][^aeiouy]")
_FIRST_SYLLABLE = re.compile("^(?:gener|commun|arsen)|[aeiouy][^aeiouy]")
_SHORT_END = re.compile("(?:[^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")
_VERB_ENDING = re.compile("(?:eed|ed|ing)(?:ly)?$")


def stem(word: str) -> str:
    """The stem of a lower-case word: "running" gives "run", and "ponies" gives "poni"."""
    if len(word) < 3 or word in _IRREGULAR:
        return _IRREGULAR.get(word, word)
    word = re.sub("(^|[aeiouy])y", r"\1Y", word.removeprefix("'"))
    # Endings are removed only within the regions after the first and the second syllable.
    first = match.end() if (match := _FIRST_SYLLABLE.search(word)) else len(word)
    second = match.end() if (match := _SYLLABLE.search(word, first)) else len(word)
    word = _without_plural(re.sub("'(?:s'?)?$", "", word))
    if word not in _UNINFLECTED:
        word = re.sub("(?<=.[^aeiouy])[yY]$", "i", _without_verb_ending(word, first))
        word = _replace_longest(word, _DERIVATIONS, first)
        word = _replace_longest(word, _INNER_DERIVATIONS, second if word.endswith("ative") else first)
        word = _replace_longest(word, _RESIDUES, second)
        word = _without_silent_letter(word, first, second)
    return word.replace("Y", "y")


def _without_plural(word: str) -> str:
    if word.endswith("sses"):
        return word[:-2]
    if word.endswith(("ied", "ies")):
        return word[:-2] if len(word) > 4 else word[:-1]
    if word.endswith("s") and not word.endswith(("us", "ss")) and _VOWEL.search(word[:-2]):
        return word[:-1]
    return word


def _without_verb_ending(word: str, region: int) -> str:
    ending = _VERB_ENDING.search(word)
    if ending is None:
        return word
    base = word[: ending.start()]
    if ending[0].startswith("eed"):
        return base + "ee" if len(base) >= region else word
    if not _VOWEL.search(base):
        return word
    if base.endswith(("bb", "dd", "ff", "gg", "mm", "nn", "pp", "rr", "tt")):
        return base[:-1]
    if base.endswith(("at", "bl", "iz")) or (len(base) == region and _SHORT_END.search(base)):
        return base + "e"
    return base


def _replace_longest(word: str, endings: dict[str, str], region: int) -> str:
    """Only the longest ending is tried, even if it turns out to lie outside the region."""
    for start in range(max(len(word) - 7, 0), len(word)):
        if (ending := word[start:]) in endings:
            allowed = start >= region and (ending not in _ONLY_AFTER or word[start - 1] in _ONLY_AFTER[ending])
            return word[:start] + endings[ending] if allowed else word
    return word


def _without_silent_letter(word: str, first: int, second: int) -> str:
    base = word[:-1]
    if word.endswith(("e", "ll")) and len(base) >= second:
        return base
    if word.endswith("e") and len(base) >= first and not _SHORT_END.search(base):
        return base
    return word
