"""A run's history as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from showtell.files import replacing

History = Sequence[Mapping[str, float]]

PANELS = {
    "Cross-entropy a word": {"train_loss": "training", "val_loss": "validation"},
    "Validation scores × 100": {
        "val_cider": "CIDEr",
        "val_bleu_4": "BLEU-4",
        "val_recall_at_5": "Recall at 5",
    },
}


def save_curves(path: Path, history: History, best_epoch: int) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    epochs = [row["epoch"] for row in history]
    for axes, (title, series) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for key, label in series.items():
            axes.plot(
                epochs, [row[key] * (1 if "loss" in key else 100) for row in history], "o-", label=label
            )
        axes.axvline(best_epoch, color="grey", linestyle=":", label="best epoch")
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=120)
