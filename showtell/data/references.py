"""The human captions that a model is scored against, and results files to score."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from showtell.data.dataset import Dataset, ImageId, Photo
from showtell.data.readers import read_captions
from showtell.data.readers.coco import json_id
from showtell.errors import ShowtellError, some
from showtell.files import read_json, write_json
from showtell.progress import Progress


@dataclass(frozen=True)
class References:
    name: str  # of the data set or the file
    split: str | None  # None for a file
    photos: tuple[Photo, ...] = field(repr=False)
    dataset: Dataset | None = field(default=None, repr=False)

    @classmethod
    def of_split(cls, dataset: Dataset, split: str | None, progress: Progress) -> "References":
        """The test split unless another is named, or the validation split where there is no test split."""
        if split is None and not dataset.split("test") and dataset.split("val"):
            progress.notice(f"{dataset.name} has no test split, so the validation split is used.")
            split = "val"
        split = split or "test"
        if not (photos := dataset.split(split)):
            others = sorted({photo.split for photo in dataset.photos})
            raise ShowtellError(f"{dataset.name} has no {split} split. Give --split {' or '.join(others)}.")
        return cls(dataset.name, split, tuple(photos), dataset)

    @classmethod
    def of_file(cls, path: Path, progress: Progress) -> "References":
        annotations = read_captions(path)
        photos = []
        for entry in annotations.entries:
            if entry.captions:
                photos.append(Photo(entry.file if entry.id is None else entry.id, entry.file, "", (*entry.captions,)))
            else:
                annotations.skip("the photo has no caption", entry.file)
        for reason in dict.fromkeys(skipped.reason for skipped in annotations.skipped):
            items = [skipped.item for skipped in annotations.skipped if skipped.reason == reason]
            progress.notice(f"Left {len(items):,} out of the references because {reason}: {some(items)}.")
        if not photos:
            raise ShowtellError(f"{path} has no captions. Give a file of human captions.")
        return cls(path.name, None, tuple(photos))

    @property
    def label(self) -> str:
        return self.name if self.split is None else f"{self.name}/{self.split}"

    @cached_property
    def captions(self) -> dict[ImageId, tuple[str, ...]]:
        return {photo.id: photo.captions for photo in self.photos}

    @cached_property
    def hash(self) -> str:
        """Of the captions as they are grouped by photo, whatever the ids, the order and the spacing."""
        groups = sorted(sorted(" ".join(text.split()) for text in photo.captions) for photo in self.photos)
        return hashlib.sha256(json.dumps(groups).encode()).hexdigest()[:12]

    @property
    def training_captions(self) -> list[str] | None:
        training = self.dataset.split("train") if self.dataset else []
        return [caption for photo in training for caption in photo.captions] or None

    def narrowed_to(self, captions: Mapping[ImageId, str]) -> "References":
        return replace(self, photos=tuple(photo for photo in self.photos if photo.id in captions))


def read_results(path: Path, references: References) -> dict[ImageId, str]:
    """A COCO results file's captions under the references' ids. A photo's file name serves as its id too."""
    names = Counter(photo.file.rpartition("/")[2] for photo in references.photos)
    known = {name: p.id for p in references.photos if names[name := p.file.rpartition("/")[2]] == 1}
    known |= {photo.file: photo.id for photo in references.photos}
    known |= {str(photo.id): photo.id for photo in references.photos}
    rows = _rows(path)
    if unknown := [key for key, _ in rows if key not in known]:
        raise ShowtellError(
            f"{path} has {len(unknown):,} ids that are not in {references.label}: {some(unknown)}. The ids there "
            f"look like {references.photos[0].id}. Check --references, --data and --split, or remove those ids."
        )
    counts = Counter(known[key] for key, _ in rows)
    if repeated := [photo for photo, count in counts.items() if count > 1]:
        raise ShowtellError(f"{path} has more than one caption for: {some(repeated)}. Keep one a photo.")
    return {known[key]: caption for key, caption in rows}


def _rows(path: Path) -> list[tuple[str, str]]:
    document = read_json(path)
    form = 'A results file holds [{"image_id": ..., "caption": "..."}, ...].'
    if not isinstance(document, list) or not document:
        raise ShowtellError(f"{path} is not a list of results. {form}")
    for number, row in enumerate(document, 1):
        if not (isinstance(row, dict) and "image_id" in row and isinstance(row.get("caption"), str)):
            raise ShowtellError(f"{path}, entry {number}, lacks an image_id or a caption as text. {form}")
    return [(str(json_id(row["image_id"])), row["caption"]) for row in document]


def write_results(path: Path, captions: Mapping[ImageId, str]) -> None:
    write_json(path, [{"image_id": photo, "caption": caption} for photo, caption in captions.items()])
