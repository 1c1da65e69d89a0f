"""Finding a person's pictures: telling kinds of file by name, and walking folders."""

import glob
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from showtell.base.progress import SILENT, Progress
from showtell.errors import PhotoError

_RAW = r"3fr|arw|cr[23w]|dcr|dng|erf|fff|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw]"
_OTHER_RAW = "ari|gpr|raw|x3f"  # any kind of data may be called `raw`, and LibRaw as it is usually built lacks the rest
_BESIDE_RAW = "jpe?g|hei[cf]|hif"  # what a camera makes of the same shot
PHOTO_ENDING = rf"\.(?i:{_BESIDE_RAW}|jpe|jfif|mpo|jp2|jxl|png|webp|avif|bmp|gif|tiff?|p[pg]m|{_RAW})"
VIDEO_ENDINGS = frozenset(
    [".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv"]
)
_EXTRAS = {"RAW": "rawpy", "JPEG XL": "pylibjxl"}  # the package that reads each
_KINDS = {
    "RAW": _RAW,
    "JPEG XL": "jxl",
    "other RAW": _OTHER_RAW,
    "SVG": "svgz?",
    "Photoshop": "ps[bd]",
    "GIMP": "xcf",
    "OpenEXR": "exr",
    "DICOM": "dcm",
}
_KIND = re.compile(rf"\.(?:({')|('.join(_KINDS.values())}))\Z", re.IGNORECASE)
_PHOTO = re.compile(rf"{PHOTO_ENDING}\Z")
# The thumbnails, bins and snapshots of systems, network drives and photo programs. Most others are hidden.
_OTHER_PROGRAMS = re.compile(
    r"__MACOSX|@eaDir|@__thumb|[#@]recycle|#snapshot|@Recently-Snapshot|\$RECYCLE\.BIN|RECYCLER|lost\+found"
    r"|System Volume Information|Network Trash Folder|.*\.lrdata|.*\.thumbnails",
    re.IGNORECASE,
)


def is_photo_name(name: str) -> bool:
    return _PHOTO.search(name) is not None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_ENDINGS


def _kind_of(name: str) -> str:
    """For a picture that needs an extra, or that showtell does not read. Empty for any other file."""
    match = _KIND.search(name)
    return list(_KINDS)[match.lastindex - 1] if match and match.lastindex else ""


def is_raw(name: str) -> bool:
    return _kind_of(name).endswith("RAW")


def is_media(path: Path) -> bool:
    return is_photo_name(path.name) or is_video(path) or bool(_kind_of(path.name))


def is_twin(raw: str, other: str) -> bool:
    """Whether two files of one folder are a RAW and the JPEG or HEIF of the same shot."""
    return is_raw(raw) and folded(raw).rpartition(".")[0] == _twin_stem(other)


def _twin_stem(name: str) -> str | None:
    """The folded stem that this file's RAW would have. None unless it is a JPEG or HEIF."""
    stem, _, ending = folded(name).rpartition(".")
    return stem if re.fullmatch(_BESIDE_RAW, ending) else None


def _is_unread(kind: str) -> bool:
    return bool(kind) and not (kind in _EXTRAS and find_spec(_EXTRAS[kind]))


def usable(files: Iterable[Path]) -> list[Path]:
    """Without the pictures that cannot be read here, and with one file for each shot."""
    return [file for file in _without_twins(files) if not _is_unread(_kind_of(file.name))]


def passed_over(files: Iterable[Path]) -> str:
    """Sentences that count by kind the pictures that cannot be read here, if there are any."""
    counts = Counter(filter(_is_unread, (_kind_of(file.name) for file in _without_twins(files))))
    kinds = ", ".join(f"{count:,} {kind} file{'s' * (count > 1)}" for kind, count in sorted(counts.items()))
    if not (extras := [kind for kind in _EXTRAS if kind in counts]):
        return kinds and f"Passed over {kinds}, which showtell does not read. Export them as JPEG or PNG."
    packages = " ".join(_EXTRAS[kind] for kind in extras)
    others = " Export the others as JPEG or PNG." * (len(counts) > len(extras))
    return f"Passed over {kinds}. To read {' and '.join(extras)}, run `pip install {packages}`.{others}"


def _without_twins(files: Iterable[Path]) -> list[Path]:
    """A RAW file's JPEG stands for both: it is what the camera showed, and needs no extra."""
    files = list(files)
    if not any(is_raw(file.name) for file in files):
        return files
    shots = {(file.parent, _twin_stem(file.name)) for file in files}
    return [file for file in files if not (is_raw(file.name) and (file.parent, folded(file.stem)) in shots)]


def folded(text: str) -> str:
    """The same for names that differ in letter case, or in how their accents are stored."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold()).replace("\xa0", " ")


def walk(
    folder: Path, unreadable: Callable[[OSError], object] | None = None, exclude: Sequence[str] = ()
) -> Iterator[Path]:
    """Every file below `folder` in a stable order, without hidden files and other programs' thumbnails and bins.

    A folder is visited once, however many links lead to it. `exclude` holds globs for `is_excluded`.
    """
    root, seen, waiting = folder.resolve(), set(), [folder]
    while waiting:
        try:
            status = (parent := waiting.pop()).stat()
            if (identity := (status.st_dev, status.st_ino or parent.resolve())) in seen:  # some drives give no numbers
                continue
            seen.add(identity)
            with os.scandir(parent) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if unreadable:
                unreadable(error)
            continue
        folders = []
        for entry in entries:
            if _is_passed_over(entry.name) or is_excluded(path := parent / entry.name, exclude):
                continue
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112 (it never raises)
                yield path
            elif not (entry.is_symlink() and _is_walked_anyway(path.resolve(), root)):
                folders.append(path)
        waiting += reversed(folders)


def is_excluded(path: Path, globs: Sequence[str]) -> bool:
    """Whether a glob fits the path's end in any letter case, as `raw`, `*.png` and `2019/drafts/*` may."""
    if not globs:
        return False
    whole = PurePosixPath(_plain(Path(os.path.normpath(path.absolute())).as_posix()))
    patterns = (pattern for text in map(_plain, globs) for pattern in (text, glob.escape(text)))
    return any(PurePosixPath(pattern).parts and whole.match(pattern) for pattern in patterns)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold()).replace("\\", "/")


def _is_passed_over(name: str) -> bool:
    return name.startswith(".") or _OTHER_PROGRAMS.fullmatch(name) is not None


def _is_walked_anyway(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) and not any(map(_is_passed_over, target.relative_to(root).parts))


def find_media(
    paths: Iterable[Path],
    *,
    photos: bool = True,
    videos: bool = False,
    exclude: Sequence[str] = (),
    progress: Progress = SILENT,
) -> tuple[dict[Path, str], list[PhotoError]]:
    """Each file with a name of its own, in a stable order, and the paths that gave none.

    `photos` and `videos` say what is taken from a folder. One that has no photos gives its videos in any case.
    A name is the file's path below the folder given, or below the folder that several paths share.
    `exclude` holds globs for the files and folders to pass over, be they given or found.
    """
    files: dict[str, Path] = {}
    homes, failures, seen = [], [], set[Path]()

    def unreadable(error: OSError) -> None:
        failures.append(PhotoError(f"{error.filename} cannot be opened: {error.strerror}. Check its permissions."))

    for path in paths:
        if is_excluded(path, exclude):
            continue
        if not path.exists():
            failures.append(PhotoError(f"There is no file or folder at {path}. Check the path."))
            continue
        below = list(walk(path, unreadable, exclude)) if path.is_dir() else []
        if found := (_taken(below, photos, videos) if path.is_dir() else [path]):
            seen.update(below)
            homes.append(absolute(path if path.is_dir() else path.parent))
            files |= {absolute(file): file for file in found}
        else:
            fix = (photos and passed_over(below)) or ("Check the path and --exclude." if exclude else "Check the path.")
            failures.append(PhotoError(f"There are no {'photos' if photos else 'videos'} in {path}. {fix}"))
    if photos and (notice := passed_over(seen)):
        progress.notice(notice)
    home = shared_folder(homes)
    shots = set(_without_twins(map(Path, files)))  # a shell's `*` names both files of a pair
    return {file: name_below(home, place) for place, file in files.items() if Path(place) in shots}, failures


def shared_folder(folders: Sequence[str]) -> str | None:
    """None for folders on several of Windows's drives."""
    try:
        return os.path.commonpath(folders)
    except ValueError:
        return None


def name_below(home: str | None, place: str) -> str:
    """Without a shared folder, the drive is the first folder of the name: `D/photos/a.jpg`."""
    below = place[len(home) :] if home else place.replace(":", "", 1)
    return below.replace(os.path.sep, "/").lstrip("/")


def absolute(path: Path) -> str:
    return os.path.normpath(path.absolute())  # not resolve(): a link keeps the name that the user sees


def _taken(found: Iterable[Path], photos: bool, videos: bool) -> list[Path]:
    named = (file for file in usable(found) if is_video(file) or (photos and is_photo_name(file.name)))
    # Reading a pipe would wait for ever. A broken link stays, to be reported.
    files = [file for file in named if file.is_file() or not file.exists()]
    return files if videos else [file for file in files if not is_video(file)] or files
