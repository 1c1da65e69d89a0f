"""Captions written for these tests, with what pycocoevalcap 1.2 and its Java tools give for them."""

import random

PHOTOS = {
    "exact": (
        "A heron stands in a pond.",
        ["A heron stands in a pond", "A grey bird wading in shallow water."],
    ),
    "stems": ("Two puppies jumping over logs", ["A puppy jumps over a log.", "Two young dogs in a forest."]),
    "synonyms": ("A kid rides a bike by a big automobile.", ["A child rode a bicycle past a large car."]),
    "paraphrases": (
        "A lot of people are in front of a shop.",
        ["Many people stand before a store.", "A crowd waits outside the bakery's door."],
    ),
    "repeats": (
        "a man and a man and a man in a hat in a park",
        [
            "A man in a hat sits in a park.",
            "In a park, a man and a woman share a hat.",
            "Someone on a bench.",
        ],
    ),
    "hyphens": (
        "A girl's jack-o-lantern isn't lit (yet).",
        ["The girl holds an unlit jack-o-lantern.", "A 7-year-old girl isn't lighting her pumpkin."],
    ),
    "fraction": (
        "A 2 1/2 foot U.S. flag",
        ["A 2 1/2 foot flag of the US on Main St.", "A flag, 2 feet wide."],
    ),
    "short": ("Snow", ["Snow covers a red barn.", "Deep snow."]),
    "empty": ("", ["A kettle on a stove.", "Steam rises from a kettle."]),
    "wrong": ("Purple submarines", ["A chef slices an onion.", "A cook at work in the kitchen."]),
}
CANDIDATES = {photo: candidate for photo, (candidate, _) in PHOTOS.items()}
REFERENCES = {photo: references for photo, (_, references) in PHOTOS.items()}

OFFICIAL = {
    "bleu_1": 0.522818854431318,
    "bleu_2": 0.399309495863074,
    "bleu_3": 0.3428350280021527,
    "bleu_4": 0.28931800896563087,
    "meteor": 0.32651722660559535,
    "rouge_l": 0.40835475086473777,
    "cider": 1.1612914544306445,
}
OFFICIAL_PER_PHOTO = {
    "bleu_1": [1, 0.327492, 0.333333, 0.2, 0.714286, 0.5, 0.833333, 0.367879, 0, 0],
    "bleu_4": [1, 0, 0, 0, 0.494800, 0, 0.537285, 0.000012, 0, 0],
    "meteor": [1, 0.201218, 0.829021, 0.247186, 0.422936, 0.269415, 0.365614, 0.216216, 0, 0],
    "rouge_l": [1, 0.178886, 0.333333, 0.261803, 0.724036, 0.453532, 0.503093, 0.628866, 0, 0],
    "cider": [5.048365, 0.546007, 0, 0.147913, 1.648063, 0.905445, 1.944968, 1.372153, 0, 0],
}

# Rich in shared stems, synonyms and paraphrases, so that alignments have many rivals.
_PHRASES = (
    "a|a|a|the|the|in|on|of|and|is|with|man|men|guy|child|kid|children|dog|dogs|dog's|runs|running|ran|big|"
    "large|small|little|next to|near|in front of|before|a lot of|many|t-shirt|shirt|isn't|is not|2|two|U.S."
)


def random_photos(count: int, seed: int = 0, shortest: int = 0) -> tuple[list[str], list[list[str]]]:
    """Candidates and references of random words."""
    generator = random.Random(seed)

    def caption() -> str:
        return " ".join(generator.choices(_PHRASES.split("|"), k=generator.randint(shortest, 14)))

    references = [[caption() for _ in range(generator.randint(1, 5))] for _ in range(count)]
    return [caption() for _ in range(count)], references
