"""Which encoders there are, and what identifies one's features. Needs no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from showtell.errors import ShowtellError, UsageError, suggest
from showtell.files import sha256
from showtell.settings import DEFAULT_GRID


@dataclass(frozen=True)
class Preprocessing:
    """The photo is resized to a square without cropping, then normalised by channel."""

    size: int = 224
    resample: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Architecture:
    pooled_size: int
    grid_channels: int
    megabytes: int  # of the pretrained weights
    fingerprint: str  # the start of their SHA-256
    hub: tuple[str, str] | None = None  # repository and commit; without one, torchvision's IMAGENET1K_V1
    preprocessing: Preprocessing = field(default_factory=Preprocessing)


ARCHITECTURES = {
    "resnet18": Architecture(
        512,
        512,
        47,
        "80c49dee3da4822c",
        ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    ),
    "resnet50": Architecture(
        2048,
        2048,
        102,
        "773525d5821de224",
        ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    ),
    "resnet101": Architecture(2048, 2048, 179, "63fe2227"),
    "vgg16": Architecture(4096, 512, 553, "397923af"),
    "siglip": Architecture(
        768,
        768,
        813,
        "2c63cb7d1f2e95ba",
        ("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"),
        Preprocessing(224, "bicubic", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    ),
}


@dataclass(frozen=True)
class EncoderSpec:
    """Everything that decides a photo's features."""

    name: str
    fingerprint: str
    preprocessing: Preprocessing
    grid: int  # cells a side; 0 keeps the pooled vector only
    weights: Path | None = field(default=None, compare=False)  # None for the pretrained weights
    tuning: str = ""  # the fingerprint of fine-tuned weights, which replace some of those
    tuned_weights: Path | None = field(default=None, compare=False)

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.name]

    @property
    def key(self) -> str:
        identity = json.dumps(self.record() | ({"tuning": self.tuning} if self.tuning else {}), sort_keys=True)
        return f"{self.name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"

    def record(self) -> dict[str, Any]:
        return {key: asdict(self)[key] for key in ("name", "fingerprint", "preprocessing", "grid")}

    @classmethod
    def from_record(cls, record: dict[str, Any], weights: Path | None) -> "EncoderSpec":
        _architecture(record["name"])
        steps: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in record["preprocessing"].items()
        }
        return cls(record["name"], record["fingerprint"], Preprocessing(**steps), record["grid"], weights)


def encoder_spec(name: str, weights: str | Path | None = None, grid: int = DEFAULT_GRID) -> EncoderSpec:
    architecture = _architecture(name)
    if not weights:
        return EncoderSpec(name, architecture.fingerprint, architecture.preprocessing, grid)
    path = Path(weights).expanduser().resolve()
    if not path.is_file():
        raise ShowtellError(f"There is no weights file at {path}. Check the path given to --weights.")
    return EncoderSpec(name, sha256(path)[:16], architecture.preprocessing, grid, path)


def _architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UsageError(f"There is no encoder called '{name}'. {suggest(name, ARCHITECTURES)}")
    return ARCHITECTURES[name]
