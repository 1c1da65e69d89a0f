"""Checked downloads and unpacked archives, both kept in the user's cache folder."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlparse

from showtell.errors import ShowtellError
from showtell.files import cache_folder, exclusive
from showtell.progress import Advance, Progress

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
TIMEOUT = (5, 60)  # seconds to connect, and to wait for more data


@dataclass(frozen=True)
class Download:
    url: str
    md5: str | None = None


_FLICKR8K = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
# The small archive comes first, so that a missing network shows before the long download.
OFFICIAL = {
    "flickr8k": (
        Download(f"{_FLICKR8K}/Flickr8k_text.zip", "bf6c1abcb8e4a833b7f922104de18627"),
        Download(f"{_FLICKR8K}/Flickr8k_Dataset.zip", "f18a1e2920de5bd84dae7cf08ec78978"),
    )
}


class _Bar:
    """Passes the calls that pooch makes on a progress bar to a task, once the size is known."""

    def __init__(self, progress: Progress, description: str, stack: ExitStack) -> None:
        self.total = 0
        self._start = lambda: stack.enter_context(progress.task(description, self.total or None, "bytes"))
        self._advance: Advance | None = None

    def update(self, amount: int) -> None:
        self._advance = self._advance or self._start()
        self._advance(amount)

    def reset(self) -> None:
        # pooch resets a finished bar and then reports the whole size again.
        self._advance = lambda amount: None

    def close(self) -> None:
        pass


def fetch(download: Download, progress: Progress) -> Path:
    """The downloaded file. A copy with the right checksum is not downloaded again."""
    import pooch

    pooch.get_logger().setLevel("ERROR")
    name = Path(urlparse(download.url).path).name or "download"
    folder = cache_folder() / "downloads" / _short_hash(download.url)
    fix = "or get the files another way and pass their folder with --from."
    with ExitStack() as stack:
        bar = _Bar(progress, f"Downloading {name}", stack)
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT)
        known_hash = download.md5 and f"md5:{download.md5}"
        try:
            return Path(pooch.retrieve(download.url, known_hash, name, folder, downloader=downloader))
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"the server answered {status}" if status else "the connection failed or was cut off"
            raise ShowtellError(
                f"Could not download {download.url}: {error.strerror or cause}. Try again later, {fix}"
            ) from error
        except ValueError as error:
            raise ShowtellError(
                f"{name} from {download.url} has the wrong checksum and was discarded. Try again, {fix}"
            ) from error


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(ARCHIVE_ENDINGS)


def unpack(archive: Path, progress: Progress) -> Path:
    """The folder with the archive's files. It appears only once all of them are there."""
    status = archive.stat()
    home = cache_folder() / "unpacked" / _short_hash(f"{archive.name} {status.st_size} {status.st_mtime_ns}")
    folder, partial = home / "files", home / "partial"
    with exclusive(home):
        if not folder.is_dir():
            progress.notice(f"Unpacking {archive.name} into {folder}.")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            _extract(archive, partial)
            partial.rename(folder)
    return folder


def _extract(archive: Path, folder: Path) -> None:
    # Neither call writes outside `folder`: zipfile strips ".." and roots, and the filter refuses them.
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise ShowtellError(
            f"Could not unpack {archive} ({cause}). Download it again, or unpack it and pass the folder."
        ) from error


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
