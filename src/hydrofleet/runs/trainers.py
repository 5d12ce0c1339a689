"""Setting up one stage of training from a job's data."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np
import torch
from torch import Tensor

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import StageName
from hydrofleet.data.dataset import EVERY_USV, UNLABELLED, Indices
from hydrofleet.features import Extractor, Features
from hydrofleet.inference.embeddings import embed_clips
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.models.weights import load_weights
from hydrofleet.runs.features import features_of, read_waveforms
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
    share: float = 1  # of the recipe's optimiser steps
    finetunes: bool = False  # on the USV's recordings
    federated: bool = False


def load_network(job: Job, entry: str) -> Network:
    network = Network(job.recipe.front_end, job.recipe.model, len(job.data.classes))
    load_weights(network, job.weights(entry))
    return network


def make_trainer(job: Job, spec: StageSpec) -> Trainer:
    usv = 0 if spec.usv is None else spec.usv + 1
    seed = int(np.random.SeedSequence([job.recipe.seed, usv]).generate_state(1)[0])
    torch.manual_seed(seed)
    examples = _examples(job, spec)
    network = _starting_network(job, spec.start, examples)
    if network.broad is not None:
        return BroadTrainer(network, _embed_examples(job, network, examples), job.recipe.broad)

    from hydrofleet.training.mean_teacher import MeanTeacher  # Lightning takes a second to import

    settings = job.recipe.train
    steps = max(1, round(spec.share * settings.steps(len(job.data.training()))))
    if spec.finetunes:
        rate = settings.learning_rate * spec.share
        settings = settings.model_copy(update={"learning_rate": rate})
    if (processes := rank_and_world_size()[1]) > 1:
        # The processes divide the recipe's batch between them.
        batch = max(2, ceil(settings.batch / processes))
        unlabelled = ceil(settings.unlabelled_batch / processes)
        settings = settings.model_copy(update={"batch": batch, "unlabelled_batch": unlabelled})
    if settings.sea and network.modality is AUDIO:
        examples = replace(examples, changed=_waveform_augmentation(job))
    mean_teacher = partial(MeanTeacher, settings=settings, stage=spec.stage, seed=seed)
    if not spec.federated:
        return mean_teacher(network, examples, steps=steps)

    from hydrofleet.training.federated import FederatedTrainer  # also imports Lightning

    clients = list(_examples_by_usv(job, examples))
    clips = sum(len(client.labelled) + len(client.unlabelled) for client in clients)
    steps = settings.steps(clips // len(clients))
    trainers = [mean_teacher(deepcopy(network), client, steps=steps) for client in clients]
    return FederatedTrainer(trainers)


def _examples_by_usv(job: Job, examples: Examples) -> Iterator[Examples]:
    """Each USV gets its recordings. Recordings that name no USV are divided up by group."""
    clips, count = job.data.clips, len(job.data.usvs)
    owner = torch.from_numpy(np.where(clips.usv == EVERY_USV, clips.group % count, clips.usv))
    for usv in owner[examples.labelled].unique():
        labelled = examples.labelled[owner[examples.labelled] == usv]
        unlabelled = examples.unlabelled[owner[examples.unlabelled] == usv]
        yield replace(examples, labelled=labelled, unlabelled=unlabelled)


def _examples(job: Job, spec: StageSpec) -> Examples:
    data, features = job.data, features_of(job)
    clips = data.labelled("train") if spec.stage == "supervised" else data.training()
    if spec.finetunes and spec.usv is not None:
        clips = _oversample(clips, data.recorded_by(spec.usv, clips))
    has_label = data.clips.label[clips] != UNLABELLED
    return Examples(
        features=lambda batch: features[batch.numpy()],
        labels=torch.from_numpy(data.clips.label),
        labelled=torch.from_numpy(clips[has_label]),
        unlabelled=torch.from_numpy(clips[~has_label]),
        validation=subsample(torch.from_numpy(data.labelled("val")), _VALIDATION_CLIPS),
    )


def _waveform_augmentation(job: Job) -> Callable[[Tensor, torch.Generator], Features]:
    noise, device = features_of(job).noise, choose_device(job.recipe)
    extractor = Extractor(job.recipe.front_end).to(device)

    def augment(clips: Tensor, generator: torch.Generator) -> Features:
        samples = read_waveforms(job, clips.tolist())
        samples = noise(samples, generator) if noise else samples
        return extractor(augment_waveforms(samples.to(device), generator))

    return augment


def _oversample(clips: Indices, from_usv: np.ndarray) -> Indices:
    """Repeat a USV's clips to about half of all. The rest keep it from forgetting any class."""
    repeats = int(np.clip((~from_usv).sum() // max(1, from_usv.sum()), 1, 20))
    return np.concatenate([clips[~from_usv], np.tile(clips[from_usv], repeats)])


def _starting_network(job: Job, start: str, examples: Examples) -> Network:
    if start.startswith("networks/"):
        return load_network(job, start)
    network = Network(job.recipe.front_end, job.recipe.model, len(job.data.classes))
    if start:
        load_weights(network.backbone, job.weights(start))
    clips = subsample(torch.cat([examples.labelled, examples.unlabelled]), _SCALER_CLIPS)
    network.scaler.fit(examples.features(batch).maps for batch in clips.split(_BATCH))
    return network


def _embed_examples(job: Job, network: Network, examples: Examples) -> EmbeddedClips:
    """Embed clips up to the broad head's limit: labelled first, then whole unlabelled segments."""
    max_clips = job.recipe.broad.max_clips or _BROAD_CLIPS[choose_device(job.recipe).type]
    max_labelled = max(2 * max_clips // 3, max_clips - len(examples.unlabelled))
    labelled = subsample_by_class(examples.labelled, examples.labels, max_labelled)
    segments, unlabelled = torch.from_numpy(job.data.segments()), examples.unlabelled
    distinct = segments[unlabelled].unique()
    max_segments = len(distinct) * (max_clips - len(labelled)) // max(1, len(unlabelled))
    unlabelled = unlabelled[torch.isin(segments[unlabelled], subsample(distinct, max_segments))]

    def embed(clips: Tensor) -> Tensor:
        return embed_clips(network, features_of(job), clips.numpy(), choose_device(job.recipe))

    return EmbeddedClips(
        labelled=embed(labelled),
        labels=examples.labels[labelled],
        labelled_stretches=segments[labelled],
        unlabelled=embed(unlabelled),
        groups=torch.from_numpy(job.data.clips.group)[unlabelled],
        segments=segments[unlabelled],
        validation=embed(examples.validation),
        validation_labels=examples.labels[examples.validation],
    )
