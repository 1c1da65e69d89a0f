"""Flickr token files (`photo.jpg#0<TAB>caption`) and the split lists that come with them."""

import re
from collections.abc import Iterable
from pathlib import Path

from showtell.data.readers.annotations import Annotations, Entry
from showtell.errors import ShowtellError
from showtell.files import read_text

# A spreadsheet may have quoted the cells, and put its own separator in the tab's place.
_LINE = re.compile(r'"?(?P<file>[^\t]+?)(?:#[a-z]+)?#\d+"?(?:[\s,;]\s*(?P<caption>.*))?')
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_LISTS = {"trainimages.txt": "train", "devimages.txt": "val", "testimages.txt": "test"}


def is_token_file(path: Path) -> bool:
    name = path.name.lower()
    return name.endswith((".token", ".token.txt")) and ".lemma." not in name


def read_token_file(path: Path) -> Annotations:
    annotations = Annotations()
    entries: dict[str, Entry] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place = f"{path}, line {number}"
        if match := _LINE.fullmatch(line.strip()):
            entry = entries.setdefault(match["file"], Entry(match["file"]))
            caption, _, rest = (match["caption"] or "").partition("\t")
            quoted = _QUOTED.fullmatch(caption)
            annotations.add_caption(entry, quoted[1].replace('""', '"') if quoted else caption, place)
            if rest:
                annotations.skip("the text after a second tab is not part of the caption", place)
        elif line.strip():
            annotations.skip("the line is not of the form photo.jpg#0<TAB>caption", place)
    if not entries:
        raise ShowtellError(
            f"{path} has no line of the form photo.jpg#0<TAB>caption. Give a Flickr token file or a COCO captions file."
        )
    annotations.entries = list(entries.values())
    return annotations


def apply_split_lists(annotations: Annotations, files: Iterable[Path]) -> None:
    """Give each photo the split whose list names it, if there are lists among `files`."""
    splits: dict[str, str] = {}
    for path in files:
        for ending, split in _LISTS.items():
            if path.name.lower().endswith(ending):
                for name in filter(None, map(str.strip, read_text(path).split("\n"))):
                    if splits.setdefault(name, split) != split:
                        raise ShowtellError(
                            f"{path} lists {name}, which is in the {splits[name]} split too. Keep it in one list."
                        )
    for entry in annotations.entries:
        entry.split = splits.pop(entry.file, None)
    annotations.entries += [Entry(name, split=split) for name, split in splits.items()]
