"""The recipes, which are the YAML files beside this one, and the one function that picks among them.

A setting's value is the last of: its default, the recipe's, what the parent run fixes, and what the user gave. What is
then still `auto` is worked out from the size of the data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from showtell.settings.config import read_settings
from showtell.settings.schema import RANKER_FORM, RULES, Settings
from showtell.settings.search import SEARCH_RULES

FEW_CAPTIONS = 10_000
FEW_VALIDATION_PHOTOS = 20
MANY_CORRECTIONS = 250


@dataclass(frozen=True)
class DataSize:
    captions: int
    photos: int
    validation_photos: int
    sentences: bool = False  # some captions have no photo
    held_out: bool = False  # there is no validation split, so the validation photos were meant for training
    english: bool = True  # not tags or another language, which are meant to replace a parent's prose
    unasked_splits: bool = False  # `prepare` set the validation photos aside by itself

    @property
    def small(self) -> bool:
        return self.captions < FEW_CAPTIONS

    @property
    def one_caption_each(self) -> bool:
        """As in a person's library, and unlike in a data set that was made for scoring."""
        return self.captions < 2 * self.photos

    @property
    def judged(self) -> bool:
        return self.validation_photos >= FEW_VALIDATION_PHOTOS


@dataclass(frozen=True)
class Recipe:
    name: str  # a file's, and then those of its additions: "ranked+transformer"
    reason: str  # with a place for the number of `captions`, since a recipe may learn the held-out ones too


def read_recipe(name: str) -> dict[str, Any]:
    first, *additions = name.split("+")
    files = [Path(__file__).with_name(f"{stem}.yaml") for stem in (first, *(f"+{one}" for one in additions))]
    return {key: value for file in files for key, value in read_settings(file).items()}


def pick_recipe(given: Mapping[str, Any], data: DataSize, parent: Settings | None) -> Recipe:
    """`given` are the settings that no recipe may change, and `parent` is the run to start from."""
    own, count = Settings(**given), "{captions:,} captions"
    if not parent:
        ranked = own.ranking_weight and own.fits_ranker and own.suits_least_squares
        if ranked and not (data.small or data.sentences):
            name, reason = "ranked", f"it starts from scratch with a ranking weight, on {count}"
        else:
            name, reason = "standard", f"it starts from scratch, on {count}"
    elif own.finetune_stages:
        name, reason = "tune-encoder", "the encoder is trained too"
    elif data.small and parent.word_match and not data.sentences and given.get("rehearsal", data.english):
        name, reason = "rehearse", f"{count} are few, and the run that it starts from can make up photos to practise on"
    elif data.small and parent.self_critical_epochs and _can_win_back(data) and "epochs" not in given:
        name, reason = "win-back", "it starts from a self-critical run, and the photos have several captions each"
    else:
        name, reason = "fine-tune", f"it starts from another run, on {count}"
    # A photo that was given to be learnt is kept back only if the user wants the epoch chosen by a score.
    all_given = data.held_out or (data.unasked_splits and data.one_caption_each)
    chooses_epoch = data.judged and not (all_given and own.select_by in (None, "last"))
    additions = {
        "transformer": own.decoder == "transformer" and not parent,
        "sentences": data.sentences,
        "light": parent and parent.word_match,
        "many": name == "rehearse" and data.one_caption_each and data.captions >= MANY_CORRECTIONS,
        "learn-all": name == "rehearse" and not chooses_epoch,
    }
    return Recipe("+".join([name, *(one for one, applies in additions.items() if applies)]), reason)


def _can_win_back(data: DataSize) -> bool:
    """CIDEr needs several captions a photo to be a reward, and validation photos to show whether it was won."""
    return data.judged and data.captions >= 3 * data.photos


def settings_for(given: Mapping[str, Any], data: DataSize, parent: Settings | None) -> tuple[Settings, Recipe]:
    """A new run's settings, with nothing left at `auto`."""
    given = inherited(parent, data.english) | dict(given)
    recipe = pick_recipe(given, data, parent)
    settings = Settings(**read_recipe(recipe.name) | given)
    sized = _by_size(settings, data)
    settings = replace(settings, **{name: value for name, value in sized.items() if getattr(settings, name) is None})
    # Fitting starts afresh, which would throw away what a parent's ranker knows.
    keeps_ranker = parent and inherits_ranker(settings, parent) and (data.small or not parent.fits_ranker)
    # The recipe gives way where the user's settings leave no use for its values.
    unusable: dict[str, Any] = {}
    if not settings.grid:
        unusable["attention"] = False
    if "output" not in settings.image_input:
        unusable["bag_of_words_weight"] = 0.0
    if keeps_ranker or not settings.suits_least_squares:
        unusable["ranker_optimizer"] = "adam"
    if recipe.name.startswith("ranked") and not settings.self_critical_epochs:
        unusable["select_by"] = sized["select_by"]
    return replace(settings, **{name: value for name, value in unusable.items() if name not in given}), recipe


def _by_size(settings: Settings, data: DataSize) -> dict[str, Any]:
    """What `auto` comes to."""
    epochs = min(30, max(8, round(24_000 / data.captions)))  # a small set needs more passes to get enough steps
    # The second phase keeps the run to about twice a plain one's time. An epoch of it costs by its samples.
    cheapness = min(1, data.captions / (data.photos * settings.self_critical_samples))
    return {
        "min_count": usual_min_count(data.captions),
        "epochs": epochs,
        "batch_size": 32 if data.small else 80,
        # Decay adds up over an epoch's steps, so a larger set needs less of it.
        "weight_decay": 0.05 if data.small else min(0.3, round(9_000 / data.captions, 3)),
        "select_by": "cider" if data.judged else "loss",
        "self_critical_epochs": round(3 / 8 * (epochs if settings.epochs is None else settings.epochs) * cheapness),
        "self_critical_photos": 5 if data.small else 32,
        "self_critical_share": 0.8 if data.small else 0.5,
    }


def usual_min_count(captions: int) -> int:
    return 1 if captions < 2_000 else 2 if captions < FEW_CAPTIONS else 5


def inherited(parent: Settings | None, english: bool = True) -> dict[str, Any]:
    """What a run takes over from the one that it starts from: the model's shape, its ranker and its search."""
    if parent is None:
        return {}
    carried = [name for name, rule in RULES.items() if rule.shapes_model or name in SEARCH_RULES]
    carried += RANKER_FORM if parent.has_human_ranker else ()
    values = {name: getattr(parent, name) for name in carried}
    return values | {"keep_ranker": parent.has_human_ranker and parent.reranks, "fluent": parent.fluent and english}


def inherits_ranker(settings: Settings, parent: Settings) -> bool:
    return parent.has_ranker and parent.ranker_form == settings.ranker_form
