"""Penn Treebank tokens, lower-cased and without punctuation, as the COCO caption tools make them."""

import re
import unicodedata
from collections.abc import Sequence

_SPACELESS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_TOKEN = re.compile(
    rf"[{_SPACELESS}]|[a-z]+(?=n't)|n't|'(?:s|m|d|re|ve|ll)\b|\d+(?:[.,:]\d+)+"
    rf"|[^\W{_SPACELESS}]+(?:[-/][^\W{_SPACELESS}]+)*|[()\[\]{{}}&$%#]"
)


def tokenize(text: str) -> list[str]:
    """The caption's words."""
    return [_BRACKETS.get(t, t) for t in _TOKEN.findall(unicodedata.normalize("NFC", text).lower())]


def detokenize(tokens: Sequence[str]) -> str:
    """Readable lower-case text."""
    text = " ".join(tokens)
    for bracket, name in _BRACKETS.items():
        text = text.replace(name, bracket)
    return re.sub(rf" (?=n't|'[a-z]|[)\]}}])|(?<=[(\[{{]) |(?<=[{_SPACELESS}]) (?=[{_SPACELESS}])", "", text)
