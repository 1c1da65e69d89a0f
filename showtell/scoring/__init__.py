"""Caption metrics that agree with the official COCO tools and need no Java. See docs/scores.md."""

from showtell.scoring.metrics import METRICS
from showtell.scoring.scores import Scores, describe, human_scores, score

__all__ = ["METRICS", "Scores", "describe", "human_scores", "score"]
