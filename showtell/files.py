"""Reading and writing files so that a reader never meets a half-written one."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from showtell.errors import ShowtellError, UsageError

# The other one-byte encodings cannot be told from Windows-1252, and a wrong guess would change letters in silence.
ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252")


def cache_folder() -> Path:
    """Where downloads and derived tables are kept. SHOWTELL_CACHE moves it."""
    return Path(os.environ.get("SHOWTELL_CACHE") or platformdirs.user_cache_dir("showtell"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_text(path: Path) -> str:
    """A user's text file, with plain newlines."""
    import charset_normalizer

    if not path.is_file():
        raise ShowtellError(f"There is no file at {path}. Check the path.")
    match = charset_normalizer.from_path(path, cp_isolation=list(ENCODINGS)).best()
    if match is None:
        raise ShowtellError(f"{path} is not text in a known encoding. Save it as UTF-8 text.")
    return io.StringIO(str(match), newline=None).read()


def read_json(path: Path) -> Any:
    """A user's JSON file."""
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ShowtellError(f"{path} is not valid JSON ({error}). Repair or replace the file.") from error


def read_record(path: Path, newest_format: int) -> dict[str, Any]:
    """A JSON object that showtell wrote, in a format that this release knows."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = int(record["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise ShowtellError(
            f"{path} is damaged or was not written by showtell. Restore it from a copy, or move it away."
        ) from error
    if version > newest_format:
        raise ShowtellError(
            f"{path} has format {version}, and this showtell reads up to format {newest_format}. "
            "Upgrade showtell to open it."
        )
    return record


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other processes from writing in `folder`. The lock ends with the process."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ShowtellError(
            f"Another showtell process is writing in {folder}. Wait for it to finish, then try again."
        ) from None
    with lock:
        yield


def locate(name: str | Path, home: str) -> Path:
    """The folder that a data set's or run's name stands for: `home/NAME`, unless it is a path."""
    text = str(name)
    if not text.strip():
        raise UsageError("The name is empty. Give a name or a path.")
    is_name = isinstance(name, str) and Path(text).name == text and text != ".."
    return Path(home) / text if is_name else Path(text).expanduser()


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder` in a stable order, without hidden files and macOS's leftovers."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        visible = (name for name in folders if not name.startswith(".") and name != "__MACOSX")
        folders[:] = sorted(name for name in visible if Path(parent, name).resolve() not in seen)
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
