"""The formats that `caption` writes, one writer each. Every writer streams."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from showtell.cli.console import printable


class Format(str, Enum):
    text = "text"
    jsonl = "jsonl"
    csv = "csv"
    coco = "coco"


@dataclass(frozen=True)
class Captioned:
    path: Path
    name: str  # the path below the folder that was given
    caption: str
    log_prob: float


def _text(rows: Iterable[Captioned]) -> Iterator[str]:
    return (f"{printable(row.path)}\t{printable(row.caption)}\n" for row in rows)


def _jsonl(rows: Iterable[Captioned]) -> Iterator[str]:
    for row in rows:
        yield (json.dumps({"image": str(row.path), "caption": row.caption, "log_prob": round(row.log_prob, 4)}) + "\n")


def _csv(rows: Iterable[Captioned]) -> Iterator[str]:
    yield "image,caption,log_prob\n"
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow([_cell(row.path), _cell(row.caption), f"{row.log_prob:.4f}"])
        yield line.getvalue()


def _cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from reading the text as a formula."""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _coco(rows: Iterable[Captioned]) -> Iterator[str]:
    yield "["
    for number, row in enumerate(rows):
        yield (",\n" if number else "\n") + json.dumps({"image_id": row.name, "caption": row.caption})
    yield "\n]\n"


WRITERS: dict[Format, Callable[[Iterable[Captioned]], Iterator[str]]] = {
    Format.text: _text,
    Format.jsonl: _jsonl,
    Format.csv: _csv,
    Format.coco: _coco,
}
