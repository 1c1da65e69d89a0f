"""COCO's captions files: `images` with ids and file names, `annotations` with captions."""

import re
from pathlib import Path

from showtell.data.dataset import ImageId
from showtell.data.readers.annotations import Annotations, Entry
from showtell.errors import ShowtellError
from showtell.files import read_json

_NAME = re.compile(r"captions_(train|val|test)\w*\.json", re.IGNORECASE)


def json_id(value: object) -> ImageId:
    """Ids that passed through a data frame come back as 42.0."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return str(value).strip()


def is_coco_file(path: Path) -> bool:
    return _NAME.fullmatch(path.name) is not None and "results" not in path.name.lower()


def read_coco_file(path: Path) -> Annotations:
    document = read_json(path)
    named = _NAME.fullmatch(path.name)
    split = named[1].lower() if named else None
    annotations = Annotations()
    try:
        entries = {
            str(key := json_id(image["id"])): Entry(str(image.get("file_name", key)), key, split)
            for image in document.get("images", ())
        }
        for number, row in enumerate(document["annotations"], 1):
            image_id = json_id(row["image_id"])
            entry = entries.setdefault(str(image_id), Entry(str(image_id), image_id, split))
            annotations.add_caption(entry, row["caption"] or "", f"{path}, annotation {number}")
    except (KeyError, TypeError, AttributeError) as error:
        raise ShowtellError(
            f"{path} is not a COCO captions file. It needs `annotations`, each with an `image_id` and a "
            "`caption` as text, and for photos `images`, each with an `id` and a `file_name`."
        ) from error
    annotations.entries = list(entries.values())
    return annotations
