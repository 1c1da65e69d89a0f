"""CSV and TSV files, as programs, spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from showtell.data.names import PHOTO_ENDING
from showtell.data.readers.annotations import Annotations, NotCaptionsError, Reading
from showtell.data.readers.flickr import unquoted
from showtell.data.readers.records import Columns, choose_columns, is_header, read_rows

SEPARATORS = "\t;|,"
HEAD = 60  # the rows among which the header is looked for
_PHOTO = re.compile(rf"[^\t;|]*{PHOTO_ENDING}")
_STARTS_ROW = re.compile(rf"\n[^\n\t;|,]*{PHOTO_ENDING} *[\t;|,]")
# Kaggle's Flickr30k has a row in which spaces stand for the separator after the caption's number.
_NUMBER_AND_CAPTION = re.compile(r"\d+ {2,}(\S.*)")


class _Line(NamedTuple):
    number: int
    text: str
    cells: list[str]


def read_table(lines: Sequence[str], path: Path, reading: Reading) -> Annotations:
    separator = max(SEPARATORS, key=lambda sign: _fit(list(islice(_lines(lines, sign), HEAD)), reading))
    if not (table := list(_lines(lines, separator))):
        raise NotCaptionsError(f"{path} is empty. Save or export it again.")
    names, body = _header_and_body(table, path, reading)
    columns = choose_columns(names, [("", dict(enumerate(line.cells))) for line in body], reading, path)
    annotations = Annotations(layout="a table")
    read_rows(names, _rows(body, names, columns, separator, path, annotations), columns, annotations)
    return annotations


def _lines(lines: Sequence[str], separator: str) -> Iterator[_Line]:
    """The rows that are not empty. A quoted cell may run over several lines."""
    start = 0
    while start < len(lines):
        cells, count = _quoted_row(lines, start, separator) if '"' in lines[start] else (None, 1)
        if cells is None:
            cells = [unquoted(cell) for cell in lines[start].split(separator)]
        elif cells and separator in cells[0] and not any(cells[1:]):  # Excel took the whole row for one cell
            cells = _quoted_row(cells, 0, separator)[0] or cells
        if any(cells := [cell.strip() for cell in cells]) and not cells[0].startswith("```"):
            yield _Line(start + 1, lines[start], cells)
        start += count


def _quoted_row(lines: Sequence[str], start: int, separator: str) -> tuple[list[str] | None, int]:
    """A row's cells and its number of lines. None where the quotes are the caption's own and not CSV's."""
    rest = (lines[index].rstrip(" ") + "\n" for index in range(start, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None, 1
    swallowed = reader.line_num > 1 and any(map(_STARTS_ROW.search, cells))
    return (None, 1) if swallowed else (cells, reader.line_num)


def _names_photo(line: _Line) -> bool:
    return len(line.cells) > 1 and any(map(_PHOTO.fullmatch, line.cells))


def _fit(head: list[_Line], reading: Reading) -> tuple[int, ...]:
    """How well a separator parts the first rows."""
    header = any(is_header(line.cells, reading) for line in head)
    return sum(map(_names_photo, head)) + header, header, sum(len(line.cells) > 1 for line in head)


def _header_and_body(table: list[_Line], path: Path, reading: Reading) -> tuple[list[str], list[_Line]]:
    """The columns' names, which are empty if the table has none, and the rows below any titles."""
    head = table[:HEAD]
    first = next((index for index, line in enumerate(head) if _names_photo(line)), None)
    above = range(len(head)) if first is None else range(first - 1, -1, -1)
    header = next((index for index in above if is_header(head[index].cells, reading)), None)
    if header is None and (first is not None or reading.file_column):
        header = next((index for index in above if sum(map(bool, head[index].cells)) > 1), None)
    if header is not None:
        names = head[header].cells
        return names, [line for line in table[header + 1 :] if line.cells != names]
    if first is None:
        raise NotCaptionsError(
            f"{path} has no rows with a photo's name and a caption. Give it the columns `file` and `caption`, "
            f"or name yours with prepare --file-column and --caption-column. It begins: {head[0].text[:80]}"
        )
    return [""] * min(len(line.cells) for line in table if _names_photo(line)), table[first:]


def _rows(
    body: list[_Line], names: list[str], columns: Columns, separator: str, path: Path, annotations: Annotations
) -> Iterator[tuple[str, dict[int, str]]]:
    last = len(names) - 1
    unnamed = [column for column, name in enumerate(names) if not name and any(names)]
    unread = set(unnamed) - {columns.file, *columns.captions} - set(range(columns.file))
    for number, text, cells in body:
        place, cells = f"{path}, line {number}", cells + [""] * (len(names) - len(cells))
        if any(cells[last + 1 :]):
            if columns.captions != [last]:
                annotations.skip("the row has more cells than the header; put quotes around its caption", place)
                continue
            cells[last] = _rejoined(text, cells, last, separator)
        elif not cells[columns.captions[0]]:
            cells[columns.captions[0]] = next((run[1] for run in map(_NUMBER_AND_CAPTION.fullmatch, cells) if run), "")
        if any(cells[column] for column in unread):
            annotations.skip("the text is in a column with no name", place)
        yield place, dict(enumerate(cells))


def _rejoined(text: str, cells: list[str], last: int, separator: str) -> str:
    """A caption that was typed with separators in it and no quotes around it."""
    pieces = text.split(separator)
    if len(pieces) == len(cells) and not pieces[last].lstrip().startswith('"'):
        return separator.join(pieces[last:]).rstrip(separator)
    return f"{separator} ".join(filter(None, cells[last:]))
