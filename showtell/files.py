"""Reading and writing files so that a reader never meets a half-written one."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from showtell.errors import ShowtellError, UsageError

MAX_BYTES = 500_000_000  # the largest file of COCO's captions, Karpathy's, has 144 MB
MAX_NESTING = 100
WESTERN = "cp1252"
# What Windows, Excel and Excel for Mac write when they do not write UTF-8.
ENCODINGS = [*(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 932, 949, 950)), "gbk", "mac_roman"]
# What other code pages look like as Windows-1252, and Western captions hardly ever do.
_DOUBTFUL = re.compile(r"[ðþýÐÞÝšžŠŽŸƒ¹³¾‡†‰ˆ˜]|õ(?!e)|[ìùº][a-z]|[^\0-\x7f]{4}")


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
        # A file name that is not valid text is spelled with escapes, which JSON reads back.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    if not path.is_file():
        raise ShowtellError(f"There is no file at {path}. Check the path.")
    if (size := path.stat().st_size) > most:
        raise ShowtellError(
            f"{path} has {size / 1e6:,.1f} MB, and the limit is {most / 1e6:,.0f} MB. "
            "Check that it is the right file, or make it smaller."
        )
    return path.read_bytes()


def read_text(
    path: Path, encoding: str | None = None, notice: Callable[[str], object] = str, most: int = MAX_BYTES
) -> str:
    """A user's text file, with plain newlines. `encoding` applies if the file is not Unicode."""
    data = read_bytes(path, most)
    encoding = unicode_encoding(data) or encoding or likely_encoding(data, path, notice)
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise ShowtellError(f"{path} is not {encoding} text ({error}). Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").replace("\0", "")


def unicode_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark names, or UTF-8 if the bytes are valid in it."""
    if data.isascii() or len(data.decode("utf-8", "ignore").encode()) == len(data):
        return "utf-8"
    from charset_normalizer.utils import identify_sig_or_bom

    return identify_sig_or_bom(data)[0]


def likely_encoding(data: bytes, source: object, notice: Callable[[str], object]) -> str:
    """charset-normalizer's choice for text that is not UTF-8, unless it has a rival that is as good."""
    import charset_normalizer

    # Lines of ASCII say nothing, and would drown the few that do.
    data = b"\n".join([line for line in data.splitlines() if not line.isascii()][:500])
    matches = charset_normalizer.from_bytes(data, steps=1, chunk_size=1 << 15, threshold=0.6, cp_isolation=ENCODINGS)
    if not (readings := _best_readings(list(matches))):
        raise ShowtellError(f"{source} is not text in a known encoding. Save it as UTF-8, or give prepare --encoding.")
    if len(readings) > 1:
        choices = " or ".join(f"{name} ({_example(text)})" for name, text in readings.items())
        raise ShowtellError(
            f"{source} is not UTF-8, and its encoding could be {choices}. "
            "Save it as UTF-8 (in Excel: CSV UTF-8), or give prepare the right one with --encoding."
        )
    [(name, text)] = readings.items()
    notice(f"{source} is not UTF-8, and was read as {name} ({_example(text)}). If that is wrong, give --encoding.")
    return name


def _best_readings(matches: Sequence[Any]) -> dict[str, str]:
    """Texts by encoding. The Latin code pages tie, so Windows-1252, much the most common, stands unless in doubt."""
    western = next((str(match) for match in matches if WESTERN in match.could_be_from_charset), None)
    if western and not _DOUBTFUL.search(western):
        return {WESTERN: western}
    best = [match for match in matches if match.chaos < min(matches[0].chaos + 0.03, 0.2)]
    return {match.encoding: str(match) for match in best if match.coherence > matches[0].coherence - 0.1}


def _example(text: str) -> str:
    """A few words that are not plain ASCII."""
    words = (word[-20:] for word in text[:5000].replace(",", " ").replace(";", " ").split() if not word.isascii())
    return ", ".join(list(dict.fromkeys(words))[:3])


def parse_json(text: str, source: object) -> Any:
    """A user's JSON. Messages call it `source`."""
    if not text.strip():
        raise ShowtellError(f"{source} is empty. Save or export it again.")
    too_deep = f"{source} is nested more than {MAX_NESTING} levels deep. Check that it is the right file."
    try:
        document = _JSON.decode(text)
    except ValueError as error:
        raise ShowtellError(f"{source} is not valid JSON ({error}). Repair or replace the file.") from error
    except RecursionError as error:
        raise ShowtellError(too_deep) from error
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_NESTING):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, (dict, list))]):
            return document
    raise ShowtellError(too_deep)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last of a repeated key in silence."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]} is given twice")
    return members


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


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
