"""From a folder, archive or download to photos with their captions and splits."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from showtell.data.dataset import Photo
from showtell.data.downloads import OFFICIAL, Download, fetch, is_archive, unpack
from showtell.data.readers import find_annotations
from showtell.data.readers.annotations import Annotations, Entry, Skipped
from showtell.data.splits import draw_splits
from showtell.errors import ShowtellError, UsageError
from showtell.files import walk
from showtell.progress import Progress


@dataclass(frozen=True)
class Source:
    photo_folder: Path
    photos: list[Photo]
    skipped: list[Skipped]


def is_url(source: str | Path) -> bool:
    return str(source).startswith(("http://", "https://"))


def read_source(name: str, source: str | None, captions: Path | None, progress: Progress) -> Source:
    places = _places(name, source, progress)
    if captions and is_archive(captions):
        places, captions = [*places, captions], None
    files = [file for place in places for file in walk(_opened(place, progress))]
    annotations = find_annotations(files, captions)
    if annotations is None or not {_name(entry.file) for entry in annotations.entries} & _names(files):
        # The captions, the photos or both may still be zipped, as they were downloaded.
        nearby = [path for place in places if place.is_file() for path in place.parent.glob("*_text.zip")]
        archives = [path for path in [*files, *nearby] if is_archive(path) and path not in places]
        files += [file for archive in archives for file in walk(unpack(archive, progress))]
        annotations = annotations or find_annotations(files)
    if annotations is None:
        raise ShowtellError(
            f"Found no captions in {source}. Pass the folder that holds Flickr8k.token.txt or COCO's "
            "annotations/captions_*.json with the photos, or name the captions file with --captions."
        )
    return _match_photos(annotations, files, source or name, progress)


def _places(name: str, source: str | None, progress: Progress) -> list[Path]:
    if source is None:
        if name not in OFFICIAL:
            raise UsageError(
                f"showtell cannot download '{name}'. Say where it is: showtell prepare {name} --from PATH. "
                f"Only {' and '.join([*OFFICIAL, 'shapes'])} need no --from."
            )
        return [fetch(download, progress) for download in OFFICIAL[name]]
    if is_url(source):
        return [fetch(Download(source), progress)]
    if not Path(source).exists():
        raise ShowtellError(f"There is no folder or archive at {source}. Check the path given to --from.")
    return [Path(source)]


def _opened(place: Path, progress: Progress) -> Path:
    if place.is_dir():
        return place
    if not is_archive(place):
        raise ShowtellError(
            f"{place} is not a folder or a zip or tar archive. "
            "Pass the photos' folder with --from, and a captions file with --captions."
        )
    return unpack(place, progress)


def _match_photos(annotations: Annotations, files: Sequence[Path], source: str, progress: Progress) -> Source:
    by_name = defaultdict(list)
    for path in files:
        by_name[path.name.casefold()].append(path)
    has_splits = any(entry.split for entry in annotations.entries)
    found: dict[Path, Entry] = {}
    for entry in annotations.entries:
        paths = _best_matches(entry.file, by_name[_name(entry.file)])
        if has_splits and not entry.split:
            annotations.skip("the photo is in no split list", entry.file)
        elif not entry.captions:
            annotations.skip("the photo has no caption", entry.file)
        elif not paths:
            annotations.skip("the photo is missing", entry.file)
        elif found.setdefault(paths[0], entry) is not entry:
            annotations.skip("the photo is listed twice", entry.file)
        elif any(path.stat().st_size != paths[0].stat().st_size for path in paths[1:]):
            annotations.skip("different photos have this name", found.pop(paths[0]).file)
    if not found:
        example = f", such as {annotations.entries[0].file}," if annotations.entries else ""
        raise ShowtellError(
            f"None of the captioned photos{example} is in {source}. Pass a folder that holds them with --from."
        )
    folder = Path(os.path.commonpath([path.parent for path in found]))
    photos = [_photo(entry, path.relative_to(folder).as_posix()) for path, entry in found.items()]
    if not has_splits:
        progress.notice("No splits were given, so they are made by photo. Scores will not compare with papers.")
        photos = draw_splits(photos)
    return Source(folder, sorted(photos, key=lambda photo: photo.file), annotations.skipped)


def _photo(entry: Entry, file: str) -> Photo:
    return Photo(file if entry.id is None else entry.id, file, entry.split or "", tuple(entry.captions))


def _best_matches(file: str, paths: list[Path]) -> list[Path]:
    """Of the files with the right name, those that also lie in the folders that the entry names."""
    ending = "/" + PurePosixPath(file.replace("\\", "/")).as_posix()
    return [path for path in paths if path.as_posix().endswith(ending)] or paths


def _name(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2].casefold()


def _names(files: Sequence[Path]) -> set[str]:
    return {path.name.casefold() for path in files}
