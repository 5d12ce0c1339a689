"""Step 5: calibrate, fit the fuser, set the limit for `unknown`, and write the bundle."""

import shutil
from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import one_hot

from hydrofleet.bundle.fusion_weights import new_fuser
from hydrofleet.bundle.metadata import LEDGER, VALIDATION, BundleMetadata
from hydrofleet.bundle.packing import pack
from hydrofleet.config.clip import FRONT_END_REVISION
from hydrofleet.data.dataset import Indices
from hydrofleet.evaluation.scoring import multiview_samples
from hydrofleet.fusion.fitting import fit_blend, fit_head, fit_senders
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.network_outputs import NetworkOutputs, run_networks
from hydrofleet.fusion.sender import Sender
from hydrofleet.inference.embeddings import infer_clips
from hydrofleet.inference.golden_sample import write_golden_sample
from hydrofleet.models.calibration import best_scale
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.runs.drift import usual_levels_of
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.runs.trainers import load_network
from hydrofleet.storage.formats import write_json
from hydrofleet.training.augment import STRONG_AUGMENTATION
from hydrofleet.training.examples import subsample_by_class
from hydrofleet.util.progress import log, with_progress

_MAX_NOVELTY_CLIPS = 4_096
_CLEAR_LEAD = 0.01  # too large for rounding on other hardware to reverse
_BATCH = 32


def fuse(job: Job, trained: Mapping[str, str]) -> str:
    """`trained` holds the entry of each USV's network. Returns the bundle's entry."""
    recipe, data = job.recipe, job.data
    entries = [trained[usv] for usv in data.usvs]
    with job.step("fuse") as run:
        run.params(recipe.fusion.model_dump())
        settings = [part.model_dump() for part in (recipe.fusion, recipe.unknown, recipe.events)]
        inputs = job.dataset, entries, settings, recipe.data.channel, job.edges
        bundle = job.entry("bundles", *inputs)
        run.tags({"entry": bundle, "reused": job.store.has(bundle)})
        if not job.store.has(bundle):
            _make_bundle(job, entries, bundle)
        if len(entries) == 1:
            log.info("one USV, so nothing to fuse")
        else:
            log.info("one head fuses any of the %d USVs, by %s", len(entries), recipe.fusion.method)
        return bundle


def infer_training(job: Job, networks: Sequence[Network]) -> tuple[Indices, list[NetworkOutputs]]:
    """Labelled training clips, and the passes over them that a fusion head is fitted on.

    A network's features of the clips that it trained on are too clean, so the clips are augmented.
    """
    recipe, data, features = job.recipe, job.data, features_of(job)
    settings, generator = recipe.fusion, torch.Generator().manual_seed(recipe.seed)
    clips = data.labelled("train")
    _, first = np.unique(data.clips.multiview[clips], return_index=True)
    chosen = _subsample(job, clips[first], settings.max_samples)
    clips = clips[np.isin(data.clips.multiview[clips], data.clips.multiview[chosen])]
    if recipe.model.head == "broad":
        return clips, [infer_clips(networks, features, clips, choose_device(recipe))]
    passes = max(1, min(settings.passes, settings.max_samples // len(chosen)))

    def augment(maps: torch.Tensor) -> torch.Tensor:
        augmentation = STRONG_AUGMENTATION[recipe.front_end.modality]
        return augmentation(maps, generator, strength=settings.augment)

    def one_pass() -> NetworkOutputs:
        count = ceil(len(clips) / _BATCH)
        batches = with_progress(features.batches(clips, _BATCH), count, "batches inferred")
        return run_networks(networks, batches, choose_device(recipe), augment)

    return clips, [one_pass() for _ in range(passes)]


def _make_bundle(job: Job, entries: list[str], bundle: str) -> None:
    recipe, data = job.recipe, job.data
    usv_jobs = {entry: job.of_usv(usv) for entry, usv in zip(entries, data.usvs, strict=True)}
    networks = [load_network(usv_job, entry) for entry, usv_job in usv_jobs.items()]
    metadata = BundleMetadata(
        classes=data.classes,
        usvs=data.usvs,
        networks=[list(usv_jobs).index(entry) for entry in entries],
        models=[usv_job.recipe.model for usv_job in usv_jobs.values()],
        widths=[network.width for network in networks],
        channel=recipe.data.channel,
        front_end=recipe.front_end,
        front_end_revision=FRONT_END_REVISION,
        fusion=recipe.fusion,
        edges=job.edges,
        events=recipe.events.model_copy(update={"tracks": None}),
        split_by=data.split_by,
        simulated=data.simulated,
        levels=usual_levels_of(job),
        files={},
    )
    fleet = [networks[number] for number in metadata.networks]
    validation = _calibrate(job, fleet)
    fusion = fit_fusion(job, metadata, fleet, validation) if len(fleet) > 1 else None
    novelty = _fit_novelty(job) if recipe.front_end.modality.has_profile else None
    with job.store.writing(bundle) as folder:
        folder.mkdir()
        write_golden_sample(folder, *_choose_golden_sample(job, validation))
        shutil.copyfile(job.store.path(job.dataset) / LEDGER, folder / LEDGER)
        write_json(folder / VALIDATION, {"labels": data.shard_labels("val")})
        pack(folder, metadata, networks, fusion, novelty)


def infer_validation(job: Job, networks: Sequence[Network]) -> NetworkOutputs:
    clips = job.data.labelled("val")
    return infer_clips(networks, features_of(job), clips, choose_device(job.recipe))


@torch.no_grad()
def _calibrate(job: Job, networks: Sequence[Network]) -> NetworkOutputs:
    """Scale each last layer to fit the validation split, and return the scaled outputs on it."""
    data = job.data
    clips, outputs = data.labelled("val"), infer_validation(job, networks)
    labels = torch.from_numpy(data.clips.label[clips])
    for network, logits in dict(zip(networks, outputs.logits, strict=True)).items():
        scale = best_scale(logits, labels, groups=data.count_groups(clips))
        for values in network.head.weight, network.head.bias, logits:
            values.mul_(scale)
    return outputs


def fit_fusion(
    job: Job, metadata: BundleMetadata, networks: Sequence[Network], validation: NetworkOutputs
) -> tuple[list[Sender], Fuser]:
    data, generator = job.data, torch.manual_seed(job.recipe.seed)
    clips, passes = infer_training(job, networks)
    hidden = dict(zip(metadata.networks, passes[0].hidden, strict=True))
    senders = fit_senders(list(hidden.values()), metadata.fusion.width)
    fleet, fuser = [senders[number] for number in metadata.networks], new_fuser(metadata)
    training = [multiview_samples(data, clips, outputs.vectors(fleet)) for outputs in passes]
    fit_head(fuser, training, generator)
    held_out = data.labelled("val")
    samples = multiview_samples(data, held_out, validation.vectors(fleet))
    fit_blend(fuser, samples, generator, groups=data.count_groups(held_out))
    return senders, fuser


def _choose_golden_sample(
    job: Job, validation: NetworkOutputs
) -> tuple[NDArray[np.generic] | None, str]:
    """The validation clip whose true class leads by the most in the least confident network."""
    table, clips = job.data.clips, job.data.labelled("val")
    scores = torch.stack(list(dict.fromkeys(validation.logits))).softmax(2)
    is_true = one_hot(torch.from_numpy(table.label[clips]), scores.shape[2])
    leads = ((scores * is_true).amax(2) - (scores * (1 - is_true)).amax(2)).amin(0)
    clip = clips[int(leads.argmax())]
    label = job.data.classes[table.label[clip]]
    if leads.max() < _CLEAR_LEAD:
        return None, label
    return features_of(job).source(clip), label


def _fit_novelty(job: Job) -> Novelty:
    data, features = job.data, features_of(job)
    training = _subsample(job, data.labelled("train"), _MAX_NOVELTY_CLIPS)
    validation = _subsample(job, data.labelled("val"), _MAX_NOVELTY_CLIPS)
    return Novelty.fit(
        features.profiles(training),
        torch.from_numpy(data.clips.group[training]),
        features.profiles(validation),
        keep=job.recipe.unknown.keep,
    )


def _subsample(job: Job, clips: Indices, limit: int) -> Indices:
    labels = torch.from_numpy(job.data.clips.label)
    return subsample_by_class(torch.from_numpy(clips), labels, limit).numpy()
