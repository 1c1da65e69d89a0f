"""Finding the photos among files and folders."""

import os
from collections.abc import Iterable
from pathlib import Path

from showtell.errors import PhotoError
from showtell.files import walk
from showtell.vision.images import PHOTO_ENDINGS


def find_photos(paths: Iterable[Path]) -> tuple[dict[Path, str], list[PhotoError]]:
    """Each photo with a name of its own, in a stable order, and the paths that gave none.

    A name is the photo's path below the folder given, or below the folder that several paths share.
    """
    photos: dict[str, Path] = {}
    homes, failures = [], []
    for path in paths:
        found = [file for file in walk(path) if file.suffix.lower() in PHOTO_ENDINGS] if path.is_dir() else [path]
        if not path.exists():
            failures.append(PhotoError(f"There is no photo or folder at {path}. Check the path."))
        elif not found:
            failures.append(PhotoError(f"There are no photos in {path}. Check the path."))
        else:
            homes.append(_absolute(path if path.is_dir() else path.parent))
            photos |= {_absolute(file): file for file in found}
    home = os.path.commonpath(homes) if homes else ""
    return {file: Path(place).relative_to(home).as_posix() for place, file in photos.items()}, failures


def _absolute(path: Path) -> str:
    return os.path.normpath(path.absolute())  # not resolve(): a link keeps the name that the user sees
