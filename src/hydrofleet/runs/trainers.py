"""Setting up one stage of training from a job's data."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import StageName
from hydrofleet.data.dataset import EVERY_USV, UNLABELLED, Indices
from hydrofleet.data.shards import read_clip
from hydrofleet.features import Extractor, Features
from hydrofleet.inference.embeddings import embed_clips
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.models.weights import load_weights
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.training.broad import BroadTrainer, EmbeddedClips
from hydrofleet.training.examples import Examples, Trainer, subsample, subsample_by_class
from hydrofleet.training.process_group import rank_and_world_size
from hydrofleet.training.waveform_augment import augment_waveforms

_SCALER_CLIPS = 2_000
_VALIDATION_CLIPS = 4_096
_BROAD_CLIPS = {"cpu": 30_000, "cuda": 200_000}
_BATCH = 32


@dataclass(frozen=True)
class StageSpec:
    stage: StageName
    start: str  # the entry of a network or of a backbone, or "" for random weights
    usv: int | None
    share: float = 1  # of the recipe's steps
    finetunes: bool = False  # on the USV's own recordings
    federated: bool = False


def load_network(job: Job, entry: str) -> Network:
    network = Network(job.recipe.front_end, job.recipe.model, len(job.data.classes))
    load_weights(network, job.weights(entry))
    return network


def make_trainer(job: Job, lesson: StageSpec) -> Trainer:
    usv = 0 if lesson.usv is None else lesson.usv + 1
    seed = int(np.random.SeedSequence([job.recipe.seed, usv]).generate_state(1)[0])
    torch.manual_seed(seed)
    examples = _examples(job, lesson)
    network = _starting_network(job, lesson.start, examples)
    if network.broad is not None:
        return BroadTrainer(network, _describe_all(job, network, examples), job.recipe.broad)

    from hydrofleet.training.mean_teacher import MeanTeacher  # Lightning takes a second to import

    settings = job.recipe.train
    steps = max(1, round(lesson.share * settings.steps(len(job.data.training()))))
    if lesson.finetunes:
        rate = settings.learning_rate * lesson.share
        settings = settings.model_copy(update={"learning_rate": rate})
    if (processes := rank_and_world_size()[1]) > 1:
        # Between them they take the recipe's batch.
        batch, unlabelled = (
            -(-own // processes) for own in (settings.batch, settings.unlabelled_batch)
        )
        settings = settings.model_copy(
            update={"batch": max(2, batch), "unlabelled_batch": unlabelled}
        )
    if settings.sea and network.modality is AUDIO:
        examples = replace(examples, changed=_changed_at_sea(job))
    teaching = partial(MeanTeacher, settings=settings, stage=lesson.stage, seed=seed)
    if not lesson.federated:
        return teaching(network, examples, steps=steps)

    from hydrofleet.training.federated import FederatedTrainer

    shares = list(_shared_out(job, examples))
    steps = settings.steps(
        sum(len(own.labelled) + len(own.unlabelled) for own in shares) // len(shares)
    )
    return FederatedTrainer([teaching(deepcopy(network), own, steps=steps) for own in shares])


def _shared_out(job: Job, examples: Examples) -> Iterator[Examples]:
    """Each USV's own recordings. Those that all of them heard are dealt out by group."""
    clips, count = job.data.clips, len(job.data.usvs)
    owner = torch.from_numpy(np.where(clips.usv == EVERY_USV, clips.group % count, clips.usv))
    for usv in owner[examples.labelled].unique():
        labelled, unlabelled = (
            own[owner[own] == usv] for own in (examples.labelled, examples.unlabelled)
        )
        yield replace(examples, labelled=labelled, unlabelled=unlabelled)


def _examples(job: Job, lesson: StageSpec) -> Examples:
    data, features = job.data, features_of(job)
    clips = data.labelled("train") if lesson.stage == "supervised" else data.training()
    if lesson.finetunes and lesson.usv is not None:
        clips = _half_own(clips, data.recorded_by(lesson.usv, clips))
    has_label = data.clips.label[clips] != UNLABELLED
    return Examples(
        features=lambda batch: features[batch.numpy()],
        labels=torch.from_numpy(data.clips.label),
        labelled=torch.from_numpy(clips[has_label]),
        unlabelled=torch.from_numpy(clips[~has_label]),
        validation=subsample(torch.from_numpy(data.labelled("val")), _VALIDATION_CLIPS),
    )


def _changed_at_sea(job: Job) -> Callable[[Tensor, torch.Generator], Features]:
    table, noise, device = job.data.clips, features_of(job).noise, choose_device(job.recipe)
    extractor = Extractor(job.recipe.front_end).to(device)

    def changed(clips: Tensor, generator: torch.Generator) -> Features:
        rows = [
            read_clip(job.store, table.shard[own], int(table.row[own])) for own in clips.tolist()
        ]
        samples = torch.from_numpy(np.stack(rows))
        samples = noise(samples, generator) if noise else samples
        return extractor(augment_waveforms(samples.to(device), generator))

    return changed


def _half_own(clips: Indices, own: np.ndarray) -> Indices:
    """The USV's clips repeated to about half of all, so that it forgets no class that it lacks."""
    repeats = int(np.clip((~own).sum() // max(1, own.sum()), 1, 20))
    return np.concatenate([clips[~own], np.tile(clips[own], repeats)])


def _starting_network(job: Job, start: str, examples: Examples) -> Network:
    if start.startswith("networks/"):
        return load_network(job, start)
    network = Network(job.recipe.front_end, job.recipe.model, len(job.data.classes))
    if start:
        load_weights(network.backbone, job.weights(start))
    clips = subsample(torch.cat([examples.labelled, examples.unlabelled]), _SCALER_CLIPS)
    network.scaler.fit(examples.features(batch).maps for batch in clips.split(_BATCH))
    return network


def _describe_all(job: Job, network: Network, examples: Examples) -> EmbeddedClips:
    """As many clips as the head may have: labelled ones first, then whole stretches of the rest."""
    most = job.recipe.broad.max_clips or _BROAD_CLIPS[choose_device(job.recipe).type]
    room = max(2 * most // 3, most - len(examples.unlabelled))
    labelled = subsample_by_class(examples.labelled, examples.labels, room)
    stretches, unlabelled = torch.from_numpy(job.data.segments()), examples.unlabelled
    distinct = stretches[unlabelled].unique()
    fitting = len(distinct) * (most - len(labelled)) // max(1, len(unlabelled))
    unlabelled = unlabelled[torch.isin(stretches[unlabelled], subsample(distinct, fitting))]

    def described(clips: Tensor) -> Tensor:
        return embed_clips(network, features_of(job), clips.numpy(), choose_device(job.recipe))

    return EmbeddedClips(
        labelled=described(labelled),
        labels=examples.labels[labelled],
        labelled_stretches=stretches[labelled],
        unlabelled=described(unlabelled),
        groups=torch.from_numpy(job.data.clips.group)[unlabelled],
        segments=stretches[unlabelled],
        validation=described(examples.validation),
        validation_labels=examples.labels[examples.validation],
    )
