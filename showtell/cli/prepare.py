"""`showtell prepare`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import showtell
from showtell.cli.console import TerminalProgress, say, show_table
from showtell.cli.options import Debug, Device, Weights
from showtell.settings import DEFAULT_ENCODER, DEFAULT_GRID


def prepare(
    name: Annotated[str, Argument(metavar="NAME", help="flickr8k, shapes, or a name for your own data.")],
    source: Annotated[
        str | None, Option("--from", metavar="PATH|URL", help="A folder or archive with photos and captions.")
    ] = None,
    captions: Annotated[
        Path | None, Option(metavar="FILE", help="The captions, if they are not found by themselves.")
    ] = None,
    encoder: Annotated[str, Option(metavar="NAME", help="resnet18, resnet50, resnet101 or vgg16.")] = DEFAULT_ENCODER,
    weights: Weights = None,
    grid: Annotated[int, Option(metavar="N", help="Cells a side kept for attention; 0 keeps none.")] = DEFAULT_GRID,
    limit: Annotated[int | None, Option(metavar="N", help="Keep N photos, from every split in proportion.")] = None,
    device: Device = "auto",
    debug: Debug = False,
) -> None:
    """Read or download a data set, and encode its photos once into data/NAME."""
    from showtell.data.dataset import SPLITS
    from showtell.tokenizer import tokenize

    dataset = showtell.prepare(
        name,
        source,
        captions=captions,
        encoder=encoder,
        weights=weights,
        grid=grid,
        limit=limit,
        device=device,
        progress=TerminalProgress(),
    )
    rows = []
    for split in SPLITS:
        photos = dataset.split(split)
        tokens = [tokenize(caption) for photo in photos for caption in photo.captions]
        counts = (
            len(photos),
            len(tokens),
            sum(map(len, tokens)),
            len({word for own in tokens for word in own}),
        )
        rows.append([split, *(f"{count:,}" for count in counts)])
    show_table(str(dataset.folder), ["Split", "Photos", "Captions", "Words", "Different words"], rows)
    say("Next: showtell train")
