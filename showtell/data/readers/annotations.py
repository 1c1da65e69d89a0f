"""What every reader gives back: captions by photo, and whatever it had to leave out."""

from dataclasses import dataclass, field

from showtell.data.dataset import ImageId


@dataclass
class Entry:
    """One photo as an annotation file describes it."""

    file: str
    id: ImageId | None = None  # the data set's own id, where it has one
    split: str | None = None
    captions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Skipped:
    reason: str  # the same words for the same fault, so that they can be counted
    item: str  # a photo, or a file and line


@dataclass
class Annotations:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, reason: str, item: object) -> None:
        self.skipped.append(Skipped(reason, str(item)))

    def add_caption(self, entry: Entry, caption: str, place: str) -> None:
        if caption.strip():
            entry.captions.append(caption.strip())
        else:
            self.skip("the caption is empty", place)
