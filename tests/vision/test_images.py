import numpy as np
import pytest
from PIL import Image

from showtell.errors import PhotoError
from showtell.vision.folders import find_photos
from showtell.vision.images import load_image


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.new("L", (8, 8), 100), "grey.png", (100, 100, 100)),
        (Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)), "deep.png", (100, 100, 100)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "print.tif", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "clear.png", (255, 255, 255)),
        (Image.new("RGB", (8, 8), (0, 0, 255)).convert("P"), "palette.gif", (0, 0, 255)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_mode_looks_as_it_does_to_a_person(image, name, colour, tmp_path):
    image.save(tmp_path / name)
    assert load_image(tmp_path / name, 8).getpixel((4, 4)) == colour


def test_a_turned_camera_is_undone(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert load_image(tmp_path / "a.jpg", 99).size == (20, 40)


def test_a_large_jpeg_is_decoded_small(tmp_path):
    Image.new("RGB", (2000, 1000)).save(tmp_path / "a.jpg")
    assert load_image(tmp_path / "a.jpg", 224).size == (500, 250)


def test_unreadable_photos_are_named(tmp_path):
    (tmp_path / "text.jpg").write_text("hello")
    for name, message in [("text.jpg", "text.jpg is not a photo"), ("gone.jpg", "no photo at .*gone.jpg")]:
        with pytest.raises(PhotoError, match=message):
            load_image(tmp_path / name, 8)


def test_photos_from_several_folders_get_names_of_their_own(tmp_path):
    for name in ("a/1.JPG", "a/1.txt", "b/1.JPG", "c/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_photos([tmp_path / "a"])[0].values()) == ["1.JPG"]
    photos, failures = find_photos([tmp_path / name for name in ("a", "b", "a/1.JPG", "c", "d")])
    assert list(photos.values()) == ["a/1.JPG", "b/1.JPG"]
    assert len(failures) == 2


def test_the_real_samples_all_load(real_data):
    photos, _ = find_photos([real_data / "images"])
    assert len(photos) > 15
    assert {load_image(path, 224).mode for path in photos} == {"RGB"}
