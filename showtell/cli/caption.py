"""`showtell caption`"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, TextIO

from typer import Argument, Exit, Option

import showtell
from showtell.cli import options
from showtell.cli.console import TerminalProgress, say
from showtell.cli.writers import WRITERS, Captioned, Format
from showtell.errors import PhotoError, ShowtellError
from showtell.progress import SILENT


def caption(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Photos, or folders of them.")],
    model: Annotated[
        str | None, Option(metavar="RUN", help="A run's name or path. Default: the newest trained on photos.")
    ] = None,
    beam: options.Beam = None,
    distinct: options.Distinct = False,
    attention: Annotated[
        Path | None, Option(metavar="DIR", help="Draw where each word looked, one PNG a photo.")
    ] = None,
    form: Annotated[Format, Option("--format", metavar="NAME", help="text, jsonl, csv or coco.")] = Format.text,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write to this file, not the terminal.")] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    debug: options.Debug = False,
) -> None:
    """Caption photos."""
    from showtell.files import replacing
    from showtell.vision.folders import find_photos

    photos, failures = find_photos(paths)
    if not photos:
        raise ShowtellError(" ".join(map(str, failures)))
    unfound = len(failures)
    overlays = [attention / f"{name}.png" if attention else None for name in photos.values()]
    options.require_writable(overwrite, output, *overlays)
    progress = TerminalProgress()
    captioner = showtell.Captioner.load(model, device, progress)
    results = captioner.stream(list(photos), beam, distinct=distinct, attention=attention is not None)
    for failure in failures:
        say(f"Skipped: {failure}", "red")

    def captioned() -> Iterator[Captioned]:
        # Captions that scroll by are their own progress, and --distinct shows a bar of its own.
        counter = SILENT if distinct or (output is None and sys.stdout.isatty()) else progress
        with counter.task("Captioning", len(photos), "photos") as advance:
            for (path, name), overlay, result in zip(photos.items(), overlays, results, strict=True):
                advance(1)
                if isinstance(result, PhotoError):
                    failures.append(result)
                    say(f"Skipped: {result}", "red")
                    continue
                if overlay:
                    result.draw_attention(path, overlay)
                yield Captioned(path, name, result.text, result.log_prob)

    with ExitStack() as stack:
        stream: TextIO = sys.stdout
        if output:
            temporary = stack.enter_context(replacing(output))
            stream = stack.enter_context(temporary.open("w", encoding="utf-8", errors="backslashreplace"))
        for text in WRITERS[form](captioned()):
            print(text, end="", file=stream, flush=True)
        if len(failures) == unfound + len(photos):
            raise Exit(1)  # leaves --output as it was
    if failures:
        raise Exit(1)
