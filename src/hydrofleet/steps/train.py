"""Step 4: the mean teacher, first for the whole fleet and then for each USV.

`train.sharing` says which of the two stages do any work. A stage that does none hands on the
entry that it was given: a backbone, a network, or "" for random weights.
"""

import numpy as np
import torch

from hydrofleet.data.dataset import UNLABELLED, Indices
from hydrofleet.models.network import Network
from hydrofleet.models.weights import load_weights
from hydrofleet.progress import log
from hydrofleet.steps.featurise import features_of
from hydrofleet.steps.job import Job
from hydrofleet.steps.learning import learn
from hydrofleet.tracking import Run
from hydrofleet.training.mean_teacher import Examples, MeanTeacher

_MAX_SCALER_CLIPS = 2_000


def train_shared(job: Job, backbone: str) -> str:
    if job.recipe.train.sharing == "own":
        log.info("nothing to do: each USV trains its own network")
        return backbone
    with job.step("train shared") as run:
        return _train(job, run, backbone, usv=None)


def train_usv(job: Job, start: str, name: str) -> str:
    data, sharing = job.data, job.recipe.train.sharing
    usv = data.usvs.index(name)
    with job.step(f"train {name[:100]}") as run:
        run.params({"usv": name})
        adapts = len(data.usvs) > 1 and data.heard_by(usv, data.training()).any()
        if sharing == "shared" or (sharing == "finetune" and not adapts):
            run.tags({"entry": start, "skipped": "uses the shared network"})
            log.info("uses the shared network")
            return start
        return _train(job, run, start, usv=usv)


def _train(job: Job, run: Run, start: str, usv: int | None) -> str:
    recipe = job.recipe
    run.params({**recipe.train.model_dump(), "start": start or "random weights"})
    settings = [part.model_dump() for part in (recipe.front_end, recipe.model, recipe.train)]
    entry = job.entry("networks", job.data.digest(), settings, start, usv)
    learn(job, run, entry, lambda: _mean_teacher(job, start, usv))
    return entry


def _mean_teacher(job: Job, start: str, usv: int | None) -> MeanTeacher:
    data, settings, features = job.data, job.recipe.train, features_of(job)
    seed = int(
        np.random.SeedSequence([job.recipe.seed, 0 if usv is None else usv + 1]).generate_state(1)[
            0
        ]
    )
    torch.manual_seed(seed)
    network = Network(job.recipe.model, len(data.classes))
    clips = data.training()
    steps = settings.steps(len(clips))
    if usv is not None and settings.sharing == "finetune":
        load_weights(network, job.weights(start))
        steps = max(1, round(steps * settings.finetune_share))
        rate = settings.learning_rate * settings.finetune_share
        settings = settings.model_copy(update={"learning_rate": rate})
        clips = _half_own(clips, data.heard_by(usv, clips))
    else:
        if start:
            load_weights(network.backbone, job.weights(start))
        network.scaler.fit(features.batches(clips[:: -(-len(clips) // _MAX_SCALER_CLIPS)]))
    has_label = data.clips.label[clips] != UNLABELLED
    examples = Examples(
        maps=lambda batch: features[batch.numpy()],
        labels=torch.from_numpy(data.clips.label),
        labelled=torch.from_numpy(clips[has_label]),
        unlabelled=torch.from_numpy(clips[~has_label]),
        validation=torch.from_numpy(data.labelled("val")),
    )
    return MeanTeacher(network, examples, settings, steps=steps, seed=seed)


def _half_own(clips: Indices, own: np.ndarray) -> Indices:
    """The USV's clips repeated to about half of all, so that it forgets no class that it lacks."""
    repeats = int(np.clip((~own).sum() // own.sum(), 1, 20))
    return np.concatenate([clips[~own], np.tile(clips[own], repeats)])
