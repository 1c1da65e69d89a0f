"""Settings from presets, YAML files and the size of the data."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from showtell.errors import UsageError, suggest
from showtell.files import read_text
from showtell.settings import Settings, checked

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
FEW_VALIDATION_PHOTOS = 20


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        document = yaml.load(read_text(path).replace("\N{NO-BREAK SPACE}", " "), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: {error.problem}. Repair the YAML there.") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise UsageError(f"{path} is not valid YAML. Write one `setting: value` a line.") from error
    if not isinstance(document, dict | None):
        raise UsageError(f"{path} must hold one `setting: value` a line, with a space after the colon.")
    return document or {}


def read_settings(path: Path) -> dict[str, Any]:
    return checked(read_yaml(path), str(path))


def read_preset(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise UsageError(f"There is no preset called '{name}'. {suggest(name, PRESETS)}")
    return read_settings(PRESETS[name])


def asked_settings(preset: str | None, config: str | Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set: the preset, then the file over it, then the flags over both."""
    layers = [read_preset(preset) if preset else {}, read_settings(Path(config)) if config else {}]
    return layers[0] | layers[1] | checked(flags, "Settings")


def to_yaml(settings: Settings) -> str:
    return yaml.safe_dump(asdict(settings), sort_keys=False, allow_unicode=True)


def fit_to_data(settings: Settings, captions: int, validation_photos: int, continued: bool) -> Settings:
    """Fill in the `auto` settings for this many training captions. `continued` runs start from a trained one."""
    small = captions < 10_000
    automatic: dict[str, Any] = {
        "min_count": 1 if captions < 2_000 else 2 if small else 5,
        "batch_size": 32 if small else 80,
        # A small set needs more passes to get enough steps.
        "epochs": 2 if settings.finetune_stages else min(30, max(6, round(24_000 / captions))),
        "learning_rate": 5e-4 if continued else 3e-3,
        "select_by": "loss" if validation_photos < FEW_VALIDATION_PHOTOS else "cider",
    }
    return replace(settings, **{key: value for key, value in automatic.items() if getattr(settings, key) is None})
