"""A run's history as TensorBoard's event files, if that package is installed."""

import contextlib
import importlib.util
from collections.abc import Mapping, Sequence

from showtell.base.stored import require_no_links
from showtell.runs import TENSORBOARD, Run


def write_events(run: Run, history: Sequence[Mapping[str, float]]) -> None:
    """Adds the last epoch. It replaces what a stopped run had written of that epoch."""
    if importlib.util.find_spec("tensorboard") is None:
        return
    from torch.utils.tensorboard import SummaryWriter

    require_no_links(run.folder, run.folder / TENSORBOARD)
    with contextlib.closing(SummaryWriter(run.folder / TENSORBOARD, purge_step=len(history))) as writer:
        for name, value in history[-1].items():
            if name != "epoch":
                writer.add_scalar(_tag(name), value, len(history))


def _tag(column: str) -> str:
    return (
        f"val/{column.removeprefix('val_')}" if column.startswith("val_") else f"train/{column.removeprefix('train_')}"
    )
