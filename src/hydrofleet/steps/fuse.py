"""Step 5: fit the fusion head, calibrate, set the limit for `unknown`, and write the bundle."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from hydrofleet.bundle import Card, write_bundle
from hydrofleet.fusion.broad import BroadHead
from hydrofleet.fusion.fleet import hear, random_parties
from hydrofleet.hardware import choose_device
from hydrofleet.models.calibration import best_scale
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.progress import log
from hydrofleet.steps.featurise import features_of
from hydrofleet.steps.job import LEDGER, Job
from hydrofleet.steps.learners import load_network
from hydrofleet.training.augment import disturb
from hydrofleet.training.examples import evenly_by_class

_PARTIES = 4  # drawn for each moment in each pass
_KNOWN_CLIPS = 4_096


def fuse(job: Job, trained: Mapping[str, str]) -> str:
    """`trained` holds the entry of each USV's network. Returns the bundle's entry."""
    recipe, data = job.recipe, job.data
    entries = [trained[usv] for usv in data.usvs]
    with job.step("fuse") as run:
        run.params(recipe.fusion.model_dump())
        settings = [part.model_dump() for part in (recipe.fusion, recipe.unknown)]
        bundle = job.entry("bundles", job.dataset, entries, settings, recipe.data.channel)
        run.tags({"entry": bundle, "reused": job.store.has(bundle)})
        if not job.store.has(bundle):
            _make_bundle(job, entries, bundle)
        if len(entries) == 1:
            log.info("one USV, so nothing to fuse")
        else:
            log.info(
                "consensus of %d USVs over a %s, then a broad learning head",
                len(entries),
                recipe.fusion.graph,
            )
        return bundle


def _make_bundle(job: Job, entries: list[str], bundle: str) -> None:
    recipe, data = job.recipe, job.data
    loaded = {entry: load_network(job, entry) for entry in dict.fromkeys(entries)}
    networks = [loaded[entry] for entry in entries]
    card = Card(
        classes=data.classes,
        usvs=data.usvs,
        networks=[list(loaded).index(entry) for entry in entries],
        channel=recipe.data.channel,
        front_end=recipe.front_end,
        model=recipe.model,
        width=networks[0].width,
        fusion=recipe.fusion,
        split_by=data.split_by,
        simulated=data.simulated,
    )
    head = _fit_head(job, networks) if len(networks) > 1 else None
    _calibrate(job, networks, head)
    ledger = job.store.path(job.dataset) / LEDGER
    with job.store.writing(bundle) as folder:
        write_bundle(folder, card, networks, head, _fit_novelty(job), ledger)


def _fit_novelty(job: Job) -> Novelty:
    data, features = job.data, features_of(job)
    known, validation = (
        evenly_by_class(
            torch.from_numpy(data.labelled(side)), torch.from_numpy(data.clips.label), _KNOWN_CLIPS
        ).numpy()
        for side in ("train", "val")
    )
    return Novelty.fit(
        features.profiles(known),
        torch.from_numpy(data.clips.group[known]),
        features.profiles(validation),
        keep=job.recipe.unknown.keep,
    )


def _fit_head(job: Job, networks: Sequence[Network]) -> BroadHead:
    """On disturbed training clips: a network's features of its own examples are too clean."""
    recipe, data, features = job.recipe, job.data, features_of(job)
    settings, generator = recipe.fusion, torch.Generator().manual_seed(recipe.seed)
    clips = data.labelled("train")
    moments = np.unique(data.clips.moment[clips])
    chosen = moments[
        torch.randperm(len(moments), generator=generator)[: settings.max_samples].numpy()
    ]
    clips = clips[np.isin(data.clips.moment[clips], chosen)]
    views = torch.from_numpy(data.views(clips))
    labels = torch.from_numpy(data.clips.label[clips])[views.amax(1)]
    passes = max(1, min(settings.passes, settings.max_samples // len(views)))
    fused = []
    for _ in range(passes):
        hearing = hear(
            networks,
            features.batches(clips),
            choose_device(recipe),
            change=lambda maps: disturb(maps, generator, strength=settings.augment),
        )
        fused += [
            hearing.fused(random_parties(views, generator), settings) for _ in range(_PARTIES)
        ]
    head = BroadHead(networks[0].width, len(data.classes), settings, seed=recipe.seed)
    head.fit(torch.cat(fused), labels.repeat(len(fused)))
    return head


@torch.no_grad()
def _calibrate(job: Job, networks: Sequence[Network], head: BroadHead | None) -> None:
    """Scale each last layer so that its scores fit the validation side."""
    data = job.data
    clips = data.labelled("val")
    hearing = hear(networks, features_of(job).batches(clips), choose_device(job.recipe))
    labels = torch.from_numpy(data.clips.label[clips])
    groups = len(np.unique(data.clips.group[clips]))
    for network, logits in dict(zip(networks, hearing.logits, strict=True)).items():
        scale = best_scale(logits, labels, groups=groups)
        network.head.weight.mul_(scale)
        network.head.bias.mul_(scale)
    if head is not None:
        views = torch.from_numpy(data.views(clips))
        parties = random_parties(views, torch.Generator().manual_seed(job.recipe.seed))
        logits = head(hearing.fused(parties, job.recipe.fusion))
        head.readout *= best_scale(logits, labels[views.amax(1)], groups=groups)
