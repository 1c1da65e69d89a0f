"""`prepare`: read a data set, encode its photos and write its manifest."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from showtell.data.dataset import HOME, MANIFEST, Dataset, Photo
from showtell.data.readers.annotations import Skipped
from showtell.data.shapes import draw_shapes
from showtell.data.source import Source, is_url, read_source
from showtell.data.splits import limit_photos
from showtell.errors import ShowtellError, UsageError
from showtell.files import locate, write_text
from showtell.progress import SILENT, Progress
from showtell.settings import DEFAULT_ENCODER, DEFAULT_GRID, checked
from showtell.vision.catalogue import EncoderSpec, encoder_spec

SKIPPED_LIST = "skipped.txt"


def prepare(
    name: str | Path,
    source: str | Path | None = None,
    *,
    captions: str | Path | None = None,
    encoder: str = DEFAULT_ENCODER,
    weights: str | Path | None = None,
    grid: int = DEFAULT_GRID,
    limit: int | None = None,
    device: str = "auto",
    progress: Progress = SILENT,
) -> Dataset:
    """Prepare `data/NAME` from `source`: a folder, an archive or an archive's URL.

    Without a source, a data set prepared before is read from the same place again, `flickr8k` is
    downloaded and `shapes` is drawn. Only photos that are not yet in the feature cache are encoded.
    """
    if limit is not None and limit < 1:
        raise UsageError(f"--limit must be at least 1, not {limit}.")
    checked({"grid": grid}, "--grid")
    folder, spec = locate(name, HOME), encoder_spec(encoder, weights, grid)
    origin = _origin(folder, source, captions)
    drawn = folder.name == "shapes" and not origin
    if drawn:
        found = Source(folder / "photos", draw_shapes(folder / "photos", limit), [])
    else:
        captions_file = Path(origin["captions"]) if "captions" in origin else None
        found = read_source(folder.name, origin.get("source"), captions_file, progress)
    photos = tuple(limit_photos(found.photos, limit or len(found.photos)))
    settings = {"encoder": encoder, "weights": str(spec.weights or ""), "grid": grid}
    dataset = Dataset(folder, found.photo_folder, photos, settings, origin, drawn)
    dataset, unreadable = _encode(dataset, spec, device, progress)
    skipped = (*found.skipped, *unreadable)
    _list_skipped(folder / SKIPPED_LIST, skipped, progress)
    dataset.save()
    return dataset


def _origin(folder: Path, source: str | Path | None, captions: str | Path | None) -> dict[str, str]:
    earlier = Dataset.load(folder).origin if (folder / MANIFEST).exists() else {}
    given = {
        key: str(place if is_url(place) else Path(place).expanduser().resolve())
        for key, place in {"source": source, "captions": captions}.items()
        if place is not None
    }
    return given if source is not None else earlier | given


def _encode(dataset: Dataset, spec: EncoderSpec, device: str, progress: Progress) -> tuple[Dataset, list[Skipped]]:
    """The data set with its features cached and without the photos that cannot be read, and those."""
    from showtell.model.devices import pick_device
    from showtell.vision.cache import FeatureCache, photo_digest

    target, reason = pick_device(device), "the photo cannot be read"
    photos: list[Photo] = []
    skipped = []
    with progress.task("Checking photos", len(dataset.photos), "photos") as advance:
        for photo in dataset.photos:
            try:
                photos.append(replace(photo, digest=photo_digest(dataset.path(photo))))
            except OSError as error:
                skipped.append(Skipped(reason, f"{dataset.path(photo)}: {error.strerror}"))
            advance(1)
    broken = FeatureCache(dataset, spec).extract(photos, target, progress)
    skipped += [Skipped(reason, f"{p.file}: {broken[p.digest]}") for p in photos if p.digest in broken]
    if not (readable := tuple(photo for photo in photos if photo.digest not in broken)):
        raise ShowtellError(f"None of the photos can be read. The first is {skipped[0].item}")
    return replace(dataset, photos=readable), skipped


def _list_skipped(path: Path, skipped: tuple[Skipped, ...], progress: Progress) -> None:
    write_text(path, "".join(f"{entry.reason}: {entry.item}\n" for entry in skipped))
    first = {entry.reason: entry.item for entry in reversed(skipped)}
    for reason, count in Counter(entry.reason for entry in skipped).items():
        progress.notice(f"Skipped {count:,} because {reason} (listed in {path}). The first: {first[reason]}")
