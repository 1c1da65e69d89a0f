"""Evaluations and comparisons, turned into the plain records that the HTML pages show."""

from pathlib import Path

from showtell.comparison import Comparison
from showtell.evaluation import Evaluation


def write_evaluation(path: Path, evaluation: Evaluation) -> None:
    raise NotImplementedError


def write_comparison(path: Path, comparison: Comparison) -> None:
    raise NotImplementedError
