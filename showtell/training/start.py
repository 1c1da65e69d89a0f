"""`train`: start a run or resume one."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from showtell import runs, team
from showtell.captioner import Captioner, base_encoder, run_encoder
from showtell.config import asked_settings, to_yaml
from showtell.data.dataset import Dataset, open_dataset
from showtell.errors import ShowtellError, UsageError
from showtell.files import exclusive, find_folder, locate, write_json, write_text
from showtell.model.decoder import Decoder
from showtell.model.devices import pick_device
from showtell.progress import SILENT, Progress
from showtell.runs import Run, open_run
from showtell.settings import Settings
from showtell.training.batches import cut
from showtell.training.corpus import Corpus
from showtell.training.inputs import CachedInputs, TunedInputs
from showtell.training.loop import Trainer
from showtell.training.recipe import Recipe, make_recipe
from showtell.vision.weights import copy_weights, read_part


def train(
    data: str | Path | Dataset | None = None,
    name: str | Path | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    init: str | Path | Run | None = None,
    resume: bool = False,
    device: str = "auto",
    progress: Progress = SILENT,
    **settings: Any,
) -> Run:
    """Train a captioner on a prepared data set into `runs/NAME`. Further keywords are settings."""
    asked, target = asked_settings(preset, config, settings), pick_device(device)
    if name == runs.BUILTIN:
        raise UsageError(
            "`builtin` is the built-in model's name. Choose another, and start from it with --init builtin."
        )
    progress = progress if team.leads() else SILENT
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
        if resume:
            return _resume(_unfinished(name, progress), data, asked, target, progress)
        if name is not None:
            team.led(lambda: require_unused(locate(name, runs.HOME)))
        corpus = Corpus.of(open_dataset(data, progress), progress)
        parent = None if init is None else open_run(init)
        recipe = make_recipe(asked, corpus, parent, progress)
        _check_team(recipe.settings, corpus)
        folder = team.led(lambda: runs.claim_folder(corpus.dataset.name) if name is None else locate(name, runs.HOME))
        with team.holding(exclusive(folder)):
            run = team.led(lambda: _create(folder, corpus, recipe, parent))
            inputs = _inputs(corpus, recipe, target, progress)  # may take an hour, so the run is resumable by now
            return _trainer(run, corpus, recipe, inputs, parent, target, progress).train()


def require_unused(folder: Path) -> None:
    if (folder / runs.RECORD).exists():
        raise ShowtellError(f"The run {folder} exists already. Continue it with --resume, or choose another --name.")
    # What a start that died before its record leaves behind may be written again.
    leftovers = {runs.VOCABULARY, runs.NAMES, runs.TRAINED_ON, runs.SETTINGS, runs.ENCODER_WEIGHTS}
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or names - (leftovers if runs.TRAINED_ON in names else set()):
        raise ShowtellError(f"{folder} holds other files. Choose another --name.")


def _check_team(settings: Settings, corpus: Corpus) -> None:
    for name in ("ranking_weight", "keep_ranker", "critical_epochs", "finetune_stages"):
        if getattr(settings, name):
            team.require_alone(f"Training with {name}")
    smallest = min(map(len, cut(np.arange(len(corpus.training_captions)), settings.batch_size or 1)))
    if smallest < team.size():
        raise UsageError(
            f"{team.size()} processes cannot divide a batch of {smallest}. Raise batch_size, or use fewer."
        )


def _create(folder: Path, corpus: Corpus, recipe: Recipe, parent: Run | None) -> Run:
    require_unused(folder)
    seen = parent.file(runs.TRAINED_ON).read_text("utf-8").splitlines() if parent else []
    seen += [f"{photo.digest}\t{photo.file}" for photo in corpus.training]
    write_text(folder / runs.TRAINED_ON, "".join(f"{line}\n" for line in dict.fromkeys(seen)))
    write_text(folder / runs.SETTINGS, to_yaml(recipe.settings))
    write_json(folder / runs.VOCABULARY, recipe.vocabulary.words)
    write_json(folder / runs.NAMES, recipe.vocabulary.names)
    if recipe.spec.weights:
        copy_weights(recipe.spec, folder / runs.ENCODER_WEIGHTS)
    run = Run(folder, corpus.dataset.folder.as_posix(), corpus.hash, corpus.dataset.drawn, recipe.spec.record())
    if parent:
        run = replace(run, init=parent.address, earlier_epochs=parent.earlier_epochs + parent.settings.all_epochs)
        run = replace(run, earlier_words=len(parent.vocabulary))
    return run.saved()


def _unfinished(name: str | Path | None, progress: Progress) -> Run:
    if name is not None and not find_folder(name, runs.HOME, runs.RECORD):
        raise ShowtellError(
            f"There is no run '{name}' to resume. If it was stopped in its first seconds, before it had written "
            "anything, run the first command again."
        )
    if name is not None:
        return open_run(name)
    run = next((run for run in runs.readable_runs(progress) if not run.finished), None)
    if run is None:
        raise ShowtellError("There is no unfinished run to resume. Name one with --name, or leave out --resume.")
    return run


def _resume(
    run: Run, data: str | Path | Dataset | None, asked: Mapping[str, Any], device: torch.device, progress: Progress
) -> Run:
    with team.holding(exclusive(run.folder)):
        for leftover in run.folder.glob(".*.tmp") if team.leads() else ():  # of a killed writer
            leftover.unlink()
        settings = _resumed_settings(run, asked)
        if run.finished and settings == run.settings:
            further = "critical_epochs" if settings.critical_epochs else "--epochs"
            progress.notice(f"{run.name} has finished all {settings.all_epochs} epochs. Raise {further} to go on.")
            return run
        corpus = Corpus.of(open_dataset(data or Path(run.data)), progress)
        if corpus.hash != run.data_hash:
            raise ShowtellError(
                f"{corpus.dataset.name} is not the data that {run.name} started on. Prepare it as it was, "
                f"or start a new run from this one with --init {run.name}."
            )
        has_state = bool(run.best_epoch) or (run.folder / runs.RESUME_STATE).exists()
        parent = open_run(run.init) if run.init and not has_state else None
        recipe = _stored_recipe(run, corpus, parent, has_state, progress)
        _check_team(settings, corpus)
        inputs = _inputs(corpus, recipe, device, progress)
        if settings != run.settings:
            run = team.led(partial(_lengthened, run, settings))
        trainer = _trainer(run, corpus, recipe, inputs, parent, device, progress)
        if has_state:
            trainer.restore()
        progress.notice(f"Resuming after epoch {len(trainer.history)}.")
        return trainer.train()


def _lengthened(run: Run, settings: Settings) -> Run:
    run.file(runs.RESUME_STATE)
    run = run.saved(finished="")
    write_text(run.folder / runs.SETTINGS, to_yaml(settings))
    return run


def _resumed_settings(run: Run, asked: Mapping[str, Any]) -> Settings:
    """The run's own settings, but for the length of a phase that is not over."""
    done = len(run.history)
    lengths = ("critical_epochs", *(["epochs"] if done <= (run.settings.epochs or 0) else []))
    for name, value in asked.items():
        if name not in lengths and value is not None and value != getattr(run.settings, name):
            raise UsageError(
                f"{run.name} was started with {name} '{getattr(run.settings, name)}', and --resume cannot "
                f"change that. Leave it out, or start a new run with --init {run.name}."
            )
    settings = replace(run.settings, **{name: asked[name] for name in lengths if asked.get(name) is not None})
    if settings.all_epochs < done or (settings.epochs or 0) < min(done or 1, run.settings.epochs or 0):
        raise UsageError(f"{run.name} has trained for {done} epochs already. Give --epochs above that.")
    return settings


def _stored_recipe(run: Run, corpus: Corpus, parent: Run | None, has_state: bool, progress: Progress) -> Recipe:
    """The run's own recipe. Only a run without a checkpoint needs its parent and its word vectors again."""
    if has_state:
        return Recipe(run.settings, run.vocabulary, run_encoder(run), {})
    vectors = make_recipe(asdict(run.settings), corpus, parent, progress).vectors if run.settings.word_vectors else {}
    return Recipe(run.settings, run.vocabulary, run_encoder(parent) if parent else base_encoder(run), vectors)


def _inputs(corpus: Corpus, recipe: Recipe, device: torch.device, progress: Progress) -> CachedInputs | TunedInputs:
    kind = TunedInputs if recipe.settings.finetune_stages else CachedInputs
    return kind(corpus, recipe.spec, recipe.settings, device, progress)


def _trainer(
    run: Run,
    corpus: Corpus,
    recipe: Recipe,
    inputs: CachedInputs | TunedInputs,
    parent: Run | None,
    device: torch.device,
    progress: Progress,
) -> Trainer:
    settings = run.settings
    torch.manual_seed(settings.seed)
    captioner = Captioner(settings, recipe.vocabulary, recipe.spec)
    if parent:
        _inherit(captioner, parent)
    elif isinstance(inputs, CachedInputs):
        captioner.decoder.projection.fit(inputs.stored)
    if recipe.vectors:
        _embed(captioner.decoder, recipe)
    progress.notice(
        f"Training {run.folder} on {len(corpus.training):,} photos of {corpus.dataset.name}: {settings.encoder}, "
        f"{len(recipe.vocabulary.words):,} words, to epoch {settings.all_epochs}, on {device}."
    )
    captioner.model.to(device)
    return Trainer(run, corpus, captioner, inputs, progress)


def _inherit(captioner: Captioner, parent: Run) -> None:
    """Start from the parent's weights. Its words keep their rows, and new words come after them."""
    for part, module in captioner.model.items():
        state, earlier = module.state_dict(), read_part(parent.best_weights, part)
        if state.keys() == earlier.keys():  # a ranker of another kind starts afresh
            for name, value in earlier.items():
                state[name][: len(value)] = value
    decoder, known = captioner.decoder, len(parent.vocabulary)
    for table in (decoder.embedding.weight.data, decoder.bias.data):  # a new word starts as a typical rare one
        table[known:] = table[known * 4 // 5 : known].mean(0)
    decoder.frozen_words.fill_(False)


def _embed(decoder: Decoder, recipe: Recipe) -> None:
    """Put the word vectors in the embedding, scaled by one factor to the size of its other rows."""
    rows, table = recipe.vocabulary.encode(recipe.vectors), decoder.embedding.weight.data
    vectors = torch.from_numpy(np.stack(list(recipe.vectors.values())))
    table[rows] = vectors * (table[rows].norm() / vectors.norm().clamp(min=1e-12))
    decoder.frozen_words[rows] = recipe.settings.freeze_vectors
