import pytest

from showtell.errors import ShowtellError
from showtell.files import exclusive, replacing, walk


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half of the n")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_second_writer_is_refused(tmp_path):
    with exclusive(tmp_path), pytest.raises(ShowtellError, match="Another showtell process"), exclusive(tmp_path):
        pass


def test_walking_is_ordered_and_survives_a_link_loop(tmp_path):
    for name in ("b/2.jpg", "b/._2.jpg", "a/1.jpg", "__MACOSX/3.jpg", ".git/4.jpg", "z.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in walk(tmp_path)] == ["z.jpg", "a/1.jpg", "b/2.jpg"]
