"""Scoring systems against human captions, and comparing them."""

from showtell.evaluation.result import Evaluation as Evaluation
from showtell.evaluation.scored import evaluate as evaluate
