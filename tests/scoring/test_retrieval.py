import math
from collections import Counter

import pytest

from showtell.scoring import retrieval, score
from showtell.scoring.corpus import Corpus
from tests.scoring.samples import random_photos

RECALLS = ["recall_at_1", "recall_at_5", "recall_at_10"]


def corpus_of(candidates, references):
    return Corpus([c.split() for c in candidates], [[r.split() for r in group] for group in references])


def ranks_by_definition(corpus):
    def ngrams(words, order):
        return Counter(tuple(words[i : i + order]) for i in range(len(words) - order + 1))

    frequency = Counter()
    for group in corpus.references:
        frequency.update({ngram for words in group for order in range(1, 5) for ngram in ngrams(words, order)})

    def vector(words):
        joined = {}
        for order in range(1, 5):
            counts = ngrams(words, order).items()
            weights = {g: count * math.log(corpus.photos / max(frequency[g], 1)) for g, count in counts}
            joined |= {g: weight / (math.hypot(*weights.values()) or 1) for g, weight in weights.items()}
        return joined

    photos = [[vector(words) for words in group] for group in corpus.references]
    for own, caption in enumerate(map(vector, corpus.candidates)):
        row = [sum(w * r.get(g, 0) for r in group for g, w in caption.items()) / len(group) for group in photos]
        yield sum(similarity >= row[own] - 1e-9 for similarity in row)


def test_ranks_follow_the_definition():
    corpus = corpus_of(*random_photos(60))
    assert retrieval.ranks(corpus).tolist() == list(ranks_by_definition(corpus))


def test_ties_count_against_the_caption():
    references = [["red bus", "a coach"], ["a coach", "red bus"], ["green tram"], ["old ship"]]
    corpus = corpus_of(["red bus", "red bus", "green tram", "nothing shared"], references)
    assert retrieval.ranks(corpus).tolist() == [2, 2, 1, 4]


def test_one_caption_for_every_photo_does_no_better_than_chance():
    _, references = random_photos(100, shortest=3)
    scores = score(["a man in a shirt"] * 100, references, metrics=[*RECALLS, "unique"])
    assert scores["unique"] == 0.01
    assert all(scores[f"recall_at_{k}"] <= k / 100 for k in (1, 5, 10))


def test_unique_compares_tokens():
    scores = score(["A dog.", "a dog", "a dog !", "a cat", "a bird"], [["x"]] * 5, metrics=["unique"])
    assert scores["unique"] == 0.6


@pytest.mark.parametrize(("photos", "count"), [(1, 1), (1000, 1), (1499, 1), (1500, 2), (5000, 5), (40504, 41)])
def test_folds_are_near_a_thousand_photos(photos, count):
    assert retrieval.fold_count(photos) == count


def test_folds_are_stated_and_ignore_the_order(monkeypatch):
    monkeypatch.setattr(retrieval, "FOLD_SIZE", 50)
    candidates, references = random_photos(152, shortest=1)
    scores = score(candidates, references, metrics=RECALLS)
    assert ["3 folds of 50 or 51 photos" in notice for notice in scores.notices] == [True]
    backward = score(candidates[::-1], references[::-1], metrics=RECALLS)
    assert scores.per_image["recall_at_10"].tolist() == backward.per_image["recall_at_10"].tolist()[::-1]


def test_two_systems_get_the_same_folds(monkeypatch):
    monkeypatch.setattr(retrieval, "FOLD_SIZE", 50)
    candidates, references = random_photos(150, shortest=5)
    ours, theirs = (retrieval.folds(corpus_of(c, references)) for c in (candidates, candidates[::-1]))
    assert [fold.tolist() for fold in ours] == [fold.tolist() for fold in theirs]
    assert sorted(photo for fold in ours for photo in fold) == list(range(150))
