"""Annotation files, one module a layout."""

from collections.abc import Sequence
from pathlib import Path

from showtell.data.readers.annotations import Annotations
from showtell.data.readers.coco import is_coco_file, read_coco_file
from showtell.data.readers.flickr import apply_split_lists, is_token_file, read_token_file
from showtell.errors import ShowtellError, some


def read_captions(path: Path) -> Annotations:
    """One annotation file, in the layout that its name suggests."""
    return read_coco_file(path) if path.suffix.lower() == ".json" else read_token_file(path)


def find_annotations(files: Sequence[Path], captions: Path | None = None) -> Annotations | None:
    """The captions and splits that `files` hold, or None if no layout is known."""
    found = [captions] if captions else [path for path in files if is_token_file(path)]
    if len(found) > 1:
        raise ShowtellError(f"There are several captions files: {some(found)}. Choose one with --captions.")
    if found:
        annotations = read_captions(found[0])
        if found[0].suffix.lower() != ".json":
            apply_split_lists(annotations, sorted({*files, *found[0].parent.iterdir()}))
        return annotations
    if parts := [read_coco_file(path) for path in files if is_coco_file(path)]:
        entries = [entry for part in parts for entry in part.entries]
        return Annotations(entries, [skipped for part in parts for skipped in part.skipped])
    return None
