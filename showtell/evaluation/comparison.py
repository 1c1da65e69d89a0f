"""`compare`: two or more systems on the same references, with paired significance tests."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from showtell.base.media import absolute, name_below, shared_folder
from showtell.captioner import open_source
from showtell.captions import CaptionSource, is_hub_name
from showtell.data.annotations import Reading
from showtell.data.dataset import Dataset, ImageId, public_sets
from showtell.data.references import References
from showtell.errors import UsageError, some, suggest
from showtell.evaluation import tables
from showtell.evaluation.changes import Changes, holds_nothing_out, other_photos
from showtell.evaluation.optional import OptionalScores
from showtell.evaluation.result import Evaluation, differing_photos, mean_over_seeds, save_scores
from showtell.evaluation.scored import captioned, evaluate_model, evaluate_results
from showtell.evaluation.targets import KEYWORDS, ScoringOptions, dataset_for, load_references, shown_photos
from showtell.run_sets import open_seeds, seeds_of
from showtell.runs import Run
from showtell.scoring.labels import PUBLISHED, PUBLISHED_ON_COCO, setting_text
from showtell.scoring.significance import Difference, check_bootstrap, seed_test
from showtell.settings.schema import RESAMPLES
from showtell.settings.search import RANKER_OPTIONS

System = str | Path | Run | Evaluation
Member = Path | CaptionSource | Evaluation


@dataclass(frozen=True)
class Comparison:
    systems: tuple[Evaluation, ...]  # the first is the baseline
    differences: dict[str, dict[str, Difference]]  # by system, then by score: that system minus the baseline
    resamples: int
    seed: int
    changes: Changes | None = None  # in place of scores and differences, where no photo is held out
    metrics: Sequence[str] = ()  # the columns that were chosen
    quoted: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # the rows that were asked for, by paper

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The settings in which the runs differ: by setting, then by run."""
        terms = {key: 0.0 for one in self.systems if one.run for key in one.run.term_weights}
        runs = {
            one.name: asdict(one.run.settings)
            | terms
            | one.run.term_weights
            | _as_searched(one)
            | {"int8": one.run.settings.int8}  # as it was trained. How it captioned is in `searches`
            | ({"seed": one.seed_numbers} if one.seeds else {})
            for one in self.systems
            if one.run
        }
        table = {key: {name: own[key] for name, own in runs.items()} for key in next(iter(runs.values()), {})}
        if not any(table.get("self_critical_epochs", {}).values()):  # then that phase's settings had no effect
            table = {key: values for key, values in table.items() if not key.startswith("self_critical_")}
        return {key: values for key, values in table.items() if len(set(values.values())) > 1}

    @property
    def searches(self) -> dict[str, str]:
        """By system, its side of each difference between the models' searches. Empty if they all searched alike."""
        models = [(one, _as_searched(one)) for one in self.systems if one.search]
        keys = dict.fromkeys(key for _, own in models for key in own)
        differing = [key for key in keys if len({own.get(key) or None for _, own in models}) > 1]
        texts = dict.fromkeys((one.name for one in self.systems), "unknown")
        for one, own in models:
            # A run has no prompt, and a model from the hub no ranker.
            known = {key for other, its in models if bool(other.run) == bool(one.run) for key in its}
            pairs = (f"{key}={setting_text(own.get(key) or 'off')}" for key in differing if key in known)
            texts[one.name] = " ".join(pairs)
        return texts if differing else {}

    @property
    def method(self) -> str:
        """How the intervals and p-values were found, and what they cover."""
        bootstrap = f"Paired bootstrap over photos: {self.resamples:,} resamples, seed {self.seed}."
        if not any(one.deviation for one in self.systems):
            return bootstrap
        alone = [one.name for one in self.systems if not one.deviation]
        unknown = f" The variance over seeds is unknown, and left out, for {some(alone)}." if alone else ""
        return f"Welch's t-test, with the variance over training seeds added to that over photos. {bootstrap}{unknown}"

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys(notice for system in self.systems for notice in system.notices))

    def examples(self, count: int) -> list[ImageId]:
        """A seeded sample of the photos whose captions differ."""
        differing = differing_photos(self.systems)
        return random.Random(self.seed).sample(differing, min(count, len(differing)))

    def to_json(self) -> dict[str, Any]:
        differences = {
            name: {key: asdict(one) | {"significant": one.significant} for key, one in own.items()}
            for name, own in self.differences.items()
        }
        return {
            "baseline": self.systems[0].name,
            "systems": [system.summary() for system in self.systems],
            "differences": differences,
            **{key: getattr(self, key) for key in ("settings", "searches", "quoted", "resamples", "seed")},
            "changes": self.changes and self.changes.to_json(),
        }

    def save_scores(self, path: str | Path, overwrite: bool = False) -> None:
        """Write each system's caption and scores of each photo as CSV."""
        save_scores(self.systems, Path(path), overwrite)

    def _repr_html_(self) -> str:
        return tables.as_html(tables.paper_table(self), self.notices)


@dataclass(frozen=True)
class _Row:
    """A system, opened."""

    name: str
    members: Sequence[Member]
    options: ScoringOptions
    has_seeds: bool = False

    @property
    def sources(self) -> list[CaptionSource]:
        """Empty where the captions are written already."""
        return [member for member in self.members if isinstance(member, CaptionSource)]


def compare(
    *systems: System | Sequence[System],
    names: Sequence[str] | None = None,
    searches: Mapping[Any, Mapping[str, Any]] | None = None,
    metrics: str | Sequence[str] | None = None,
    quoted: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **keywords: Any,
) -> Comparison:
    """Compare runs, `hf:` models, results files or finished evaluations with the first of them.

    A name that `train` was given with `seeds` stands for all its runs, and may be the only one.
    `names` has one name a system. `searches` gives systems, by name or by number from 1, search options of their own.
    `metrics` chooses the tables' columns, and `quoted` adds published figures as rows.
    Further keywords are as in `evaluate`. Runs on a data set with no held-out photo get `changes` in place of scores.
    """
    options, keys = ScoringOptions().updated(keywords), tables.metric_keys(metrics, "--metrics")
    check_bootstrap(resamples, seed)
    given = [one for entry in systems for one in ([entry] if isinstance(entry, System) else entry)]
    if not given or (len(given) == 1 and not quoted and not _has_seeds(given[0])):
        raise UsageError("compare needs two or more runs or results files: showtell compare FIRST SECOND")
    if options.prompt is not None and not any(map(is_hub_name, given)):
        raise UsageError("--prompt is for a model from the hub, and none is compared. Name one as hf:ORG/NAME.")
    rows = _with_searches(_named([_opened(one, options) for one in given], names), searches or {})
    members = [member for row in rows for member in row.members]
    runs = [source.run for row in rows for source in row.sources if source.run]
    asks_scores = options.split or options.references or options.judge or options.objects or options.synonyms
    may_change = not (asks_scores or keys or quoted) and (options.data is not None or options.photos is None)
    if may_change and all(row.sources for row in rows) and options.reading == Reading():
        options = replace(options, data=(data := dataset_for(options, runs)))
        if holds_nothing_out(data, runs):
            return _by_changes(rows, data, options, resamples, seed)
    done = [one for one in members if isinstance(one, Evaluation)]
    if done and all(place is None for place in (options.data, options.split, options.references, options.photos)):
        against = done[0].references
    else:
        against = load_references(options, runs, [one for one in members if isinstance(one, Path)])
    optional, papers = OptionalScores(against, options), _quoted(against) if quoted else {}
    optional.require(keys, [key for one in done for key in one.scores])
    evaluations = tuple(_evaluated(row, against, optional) for row in rows)
    baseline, differences = [one.scores for one in evaluations[0].members], {}
    for other in evaluations[1:]:
        tested = seed_test(baseline, [one.scores for one in other.members], resamples=resamples, seed=seed)
        differences[other.name] = {key: tested[key] for key in keys or tested if key in tested}
    return Comparison(evaluations, differences, resamples, seed, metrics=keys, quoted=papers)


def _has_seeds(system: System) -> bool:
    return bool(system.seeds if isinstance(system, Evaluation) else not isinstance(system, Run) and seeds_of(system))


def _opened(system: System, options: ScoringOptions) -> _Row:
    def opened(model: str | Path | Run) -> CaptionSource:
        return open_source(model, options.device, options.progress, int8=options.int8)

    options = options if is_hub_name(system) else replace(options, prompt=None)
    if isinstance(system, Evaluation):
        return _Row(system.name, system.members, options, bool(system.seeds))
    if not isinstance(system, Run) and not is_hub_name(system):
        if (path := Path(system)).is_file() or (path.suffix.lower() == ".json" and not path.is_dir()):
            return _Row(path.name, [path], options)
        if runs := open_seeds(system):
            return _Row(path.name, list(map(opened, runs)), options, has_seeds=True)
    return _Row((source := opened(system)).name, [source], options)


def _named(rows: Sequence[_Row], names: Sequence[str] | None) -> list[_Row]:
    """As the user named them. Otherwise, those of one name are told apart by their folders, or else by number."""
    if names:
        if isinstance(names, str) or not len(rows) == len(names) == len(set(filter(str.strip, names))):
            raise UsageError(f"There are {len(rows)} systems. Give --name once for each, with different names.")
    else:
        folders, names = [_folder(row.members[0]) for row in rows], []
        for row, folder in zip(rows, folders, strict=True):
            alike = [own for other, own in zip(rows, folders, strict=True) if own and other.name == row.name]
            names.append(f"{name_below(shared_folder(alike), folder)}/{row.name}".removeprefix("/"))
        names = [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]
    return [replace(row, name=name) for row, name in zip(rows, names, strict=True)]


def _folder(member: Member) -> str:
    path = member if isinstance(member, Path) else member.run.folder if member.run else getattr(member, "file", None)
    return str(Path(absolute(path)).parent) if path else ""


def _with_searches(rows: Sequence[_Row], searches: Mapping[Any, Mapping[str, Any]]) -> list[_Row]:
    """Each row with the options of its own, checked before anything is captioned."""
    rows = list(rows)
    places = {str(place + 1): place for place in range(len(rows))} | {row.name: at for at, row in enumerate(rows)}
    for name, own in searches.items():
        if str(name) not in places:
            raise UsageError(f"--set: there is no row called '{name}'. {suggest(str(name), places)}")
        if not (row := rows[places[str(name)]]).sources:
            raise UsageError(f"--set: the captions of {row.name} are written already, so it has no search to change.")
        if shared := sorted(own.keys() & KEYWORDS - {"distinct", "prompt"}):
            raise UsageError(f"--set: a row has only its search to itself, and not {some(shared)}. Leave that out.")
        rows[places[str(name)]] = replace(row, options=row.options.updated(own))
    for row in rows:
        for source in row.sources:
            source.check(row.options.captioning)
    return rows


def _quoted(references: References) -> Mapping[str, Mapping[str, float]]:
    is_coco = references.dataset and "COCO" in public_sets(references.dataset)
    if papers := PUBLISHED.get(references.hash) or (is_coco and PUBLISHED_ON_COCO):
        return papers
    raise UsageError(
        f"There are published figures for Flickr8k's whole test split and for COCO, and none for {references.label}. "
        "Leave out --quoted."
    )


def _evaluated(row: _Row, against: References, optional: OptionalScores) -> Evaluation:
    def evaluated(member: Member) -> Evaluation:
        if isinstance(member, Path):
            return evaluate_results(member, against, row.options)
        return member if isinstance(member, Evaluation) else evaluate_model(member, against, row.options)

    seeds = [optional.added_to(evaluated(member)) for member in row.members]
    return mean_over_seeds(row.name, seeds) if row.has_seeds else replace(seeds[0], name=row.name)


def _by_changes(rows: Sequence[_Row], data: Dataset, options: ScoringOptions, resamples: int, seed: int) -> Comparison:
    def captions(photos: References) -> list[Evaluation]:
        named = ((row, one, one.name if row.has_seeds else row.name) for row in rows for one in row.sources)
        return [replace(captioned(one, photos, row.options), name=name) for row, one, name in named]

    folder, others = other_photos(data, options, seed)
    corrected = References(data.name, None, data.photos, data)
    shown_photos(options.show, others or corrected)
    systems = captions(corrected)
    changes = Changes.of(systems, folder, captions(others) if others else [])
    return Comparison(tuple(systems), {one.name: {} for one in systems[1:]}, resamples, seed, changes)


def _as_searched(system: Evaluation) -> dict[str, Any]:
    """A run stores the weights of reranking even where it does none."""
    if not system.run:
        return system.search
    search = dict.fromkeys(RANKER_OPTIONS, 0.0) | {"distinct": False, "int8": False} | system.search
    return search if search["rerank_weight"] else search | dict.fromkeys(RANKER_OPTIONS, 0.0)
