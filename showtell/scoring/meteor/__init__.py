"""METEOR 1.5 for English (Denkowski and Lavie, 2014), with the official word lists and no Java."""

from showtell.scoring.meteor.language import is_english
from showtell.scoring.meteor.scorer import from_totals, statistics

__all__ = ["from_totals", "is_english", "statistics"]
