"""METEOR's `-norm` option: it cuts PTB tokens further, so "t-shirt" is two words and "'s" is "'" and "s"."""

import re

from showtell.scoring.corpus import Tokens

# Latin and Cyrillic. Any other character is a word by itself.
_LETTERS = "a-zß-öø-žЀ-ԧᴀ-ᵿꙀ-ꙮ꙾-ꚗ"
_PLAIN = re.compile("[a-z0-9 ]*")
# In order. A rule uses up the characters on both sides, so "jack-o-lantern" keeps its second hyphen.
_CUTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"\.{{2,}}|[^{_LETTERS}0-9 .,'`‘’-]", r" \g<0> "),
        ("(?<![0-9]),|,(?![0-9])", " , "),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–", "-"),
        ("--", "-"),
        (f"([{_LETTERS}0-9.])-([{_LETTERS}0-9])", r"\1 \2"),
        (f"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (f"([^{_LETTERS}0-9])'([{_LETTERS}])", r"\1 ' \2"),
        (f"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (f"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
        ("(?<=[0-9])'s", " 's"),
    ]
]


def normalize(tokens: Tokens) -> list[str]:
    text = " ".join(tokens)
    if _PLAIN.fullmatch(text):
        return text.split()
    text = f" {text} "
    for pattern, replacement in _CUTS:
        text = pattern.sub(replacement, text)
    words = text.split()
    return " ".join(map(_settle_full_stop, words, [*words[1:], ""])).split()


def _settle_full_stop(word: str, following: str) -> str:
    """Initials lose their full stops. Another word keeps its own only if the sentence seems to go on."""
    base = word[:-1]
    if not word.endswith(".") or not base.strip("."):
        return word
    if "." in base and re.search(f"[{_LETTERS}]", base):
        return word.replace(".", "")
    goes_on = re.match("[a-z0-9]" if base == "pp" else "[a-z]", following)
    return word if goes_on or base in ("v", "vs", "rev") else f"{base} ."
