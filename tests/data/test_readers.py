import json
from collections import Counter

import pytest

from showtell.data.readers import read_captions
from showtell.data.source import read_source
from showtell.errors import ShowtellError
from showtell.progress import SILENT

TOKENS = "a.jpg#0\tA café's “open” sign .\na.jpg#1\tCrème brûlée on a table .\nb c.jpg#0\tPhoto #1 of a dog\n"
CAPTIONS = {"a.jpg": ["A café's “open” sign .", "Crème brûlée on a table ."], "b c.jpg": ["Photo #1 of a dog"]}


def captions(path):
    return {entry.file: entry.captions for entry in read_captions(path).entries}


@pytest.mark.parametrize(
    "data",
    [
        TOKENS.encode(),
        TOKENS.encode("utf-8-sig"),
        TOKENS.encode("utf-16"),
        TOKENS.encode("cp1252"),
        TOKENS.replace("\n", "\r\n").encode(),
        TOKENS.replace("\n", "\r").encode(),
        TOKENS.replace("\n", " \n\n").encode(),
        TOKENS.replace("\t", "    ").encode(),
        TOKENS.replace("\t", ";").encode(),
        TOKENS.replace("\n", "\tchecked\n").encode(),
    ],
    ids=["clean", "bom", "utf-16", "windows-1252", "crlf", "cr", "empty lines", "spaces", "semicolons", "remarks"],
)
def test_token_files_as_people_save_them(data, tmp_path):
    (tmp_path / "c.token").write_bytes(data)
    assert captions(tmp_path / "c.token") == CAPTIONS


def test_a_spreadsheets_quotes_are_undone_and_a_captions_own_are_kept(tmp_path):
    (tmp_path / "c.token").write_text('"a.jpg#0"\t"A ""stop"" sign"\na.jpg#1\t" Stop " , it says , " now "\n')
    assert captions(tmp_path / "c.token") == {"a.jpg": ['A "stop" sign', '" Stop " , it says , " now "']}


def test_bad_lines_are_listed_by_number(tmp_path):
    (tmp_path / "c.token").write_text("a.jpg#0\tA dog\nstray words\na.jpg#1\t\n")
    skipped = read_captions(tmp_path / "c.token").skipped
    assert [entry.item.rpartition(", ")[2] for entry in skipped] == ["line 2", "line 3"]


def test_coco_keeps_its_ids_and_gathers_scattered_captions(tmp_path):
    images = [{"id": 7, "file_name": "7.jpg"}, {"id": 9, "file_name": "9.jpg"}]
    rows = [{"image_id": number, "caption": text} for number, text in [(7, " A\n"), ("9", "B"), (7.0, "C")]]
    (tmp_path / "captions_val2017.json").write_text(json.dumps({"images": images, "annotations": rows}))
    entries = read_captions(tmp_path / "captions_val2017.json").entries
    assert [(one.id, one.split, one.captions) for one in entries] == [(7, "val", ["A", "C"]), (9, "val", ["B"])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("c.json", "[]", "not a COCO"), ("c.json", '{"a', "not valid JSON"), ("c.txt", "hello", "has no line")],
)
def test_other_files_are_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(ShowtellError, match=message):
        read_captions(tmp_path / name)


def test_a_photo_in_two_lists_is_refused(flickr):
    (flickr / "Flickr8k_text" / "Flickr_8k.testImages.txt").write_text("0_ab.jpg\n")
    with pytest.raises(ShowtellError, match=r"0_ab\.jpg, which is in the test split too"):
        read_source("flickr8k", str(flickr), None, SILENT)


@pytest.mark.parametrize(
    ("name", "splits"), [("flickr8k", {"train": 6000, "val": 1000, "test": 1000}), ("coco", {"train": 50, "val": 50})]
)
def test_the_real_data_sets(name, splits, real_data):
    photos = read_source(name, str(real_data / name), None, SILENT).photos
    assert Counter(photo.split for photo in photos) == splits
    assert min(len(photo.captions) for photo in photos) == 5
