"""One run of `study fusion`: a way to decide, what it costs, and how it holds up."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.settings import FusionSettings
from hydrofleet.errors import UserError
from hydrofleet.evaluation.metrics import LabelledScores, score
from hydrofleet.evaluation.scoring import multiview_samples
from hydrofleet.fusion.baselines import PlainHead, average_vote
from hydrofleet.fusion.consensus import first_state
from hydrofleet.fusion.lossy import lossy_first_state, relayed
from hydrofleet.fusion.network_outputs import MultiViewSamples, NetworkOutputs, run_networks
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import training_seconds
from hydrofleet.runs.job import Job
from hydrofleet.steps.fuse import fit_fusion, infer_training, infer_validation
from hydrofleet.studies.in_process import build_model, federated_network
from hydrofleet.studies.table import figures_of
from hydrofleet.util.topology import links_of

ROUNDS = 0, 1, 2, 5, 10, 20, 40, 70, 150, 300
LOSSES = 0, 0.1, 0.3, 0.5, 0.7, 0.9
_MISSING_POINTS = 8

Result = dict[str, Any]


def compare(job: Job, method: str) -> list[Result]:
    """The method's row of the table, then its points on the curves."""
    if len(job.data.usvs) < 2:
        raise UserError("A study of fusion needs a fleet. Give --usvs 3, or a fleet file.")
    if method == "shared" and job.backbones:
        raise UserError("One shared network needs one backbone.")
    trial = _Trial(job, method)
    with torch.no_grad():
        _METHODS[method](trial)
    return trial.results


class _Trial:
    """Networks, and what each USV's makes of the test clips that it heard."""

    def __init__(self, job: Job, method: str) -> None:
        self.job, self.data, self.settings = job, job.data, job.recipe.fusion
        if method == "federated":
            self.networks = [federated_network(job)] * len(self.data.usvs)
        else:
            self.bundle = Bundle.open(job.store.path(build_model(job)[1]))
            self.networks = self.bundle.networks()
        self.seconds = {"training_s": training_seconds(job), "inference_s": 0.0}
        self.clips = self.data.labelled("test")
        self.links = links_of(job.edges, len(self.networks))
        self.rng = np.random.default_rng(job.recipe.seed)
        with self.timed("inference_s"):
            heard = [self._hear(usv, own) for usv, own in enumerate(self.networks)]
        self.hearing = NetworkOutputs(*map(list, zip(*heard, strict=True)))
        self.views = torch.from_numpy(self.data.views(self.clips))
        self.results: list[Result] = []

    @contextmanager
    def timed(self, cost: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[cost] += time.perf_counter() - started

    def multiview_samples(self, vectors: list[Tensor]) -> MultiViewSamples:
        return multiview_samples(self.data, self.clips, vectors)

    def row(self, decide: Callable[[], Tensor], about: Tensor | None = None, usvs: int = 1) -> None:
        """`about` holds a clip for each answer, and the times are shared among `usvs`."""
        with self.timed("inference_s"):
            logits = decide()
        costs = {name: own / usvs for name, own in self.seconds.items()}
        self.results.append({"figures": self._figures(logits, about) | costs})

    def point(self, curve: str, at: float, logits: Tensor) -> None:
        values = {"curve": curve, "at": at}
        self.results.append({"values": values, "figures": self._figures(logits)})

    def lose_usvs(self, decide: Callable[[Tensor], Tensor]) -> None:
        """At each moment a random few go missing, the same for every method. One always stays."""
        heard = (self.views >= 0).numpy()
        luck = np.random.default_rng(self.job.recipe.seed).random(heard.shape)
        order = np.argsort(np.argsort(luck - heard))
        most = int(heard.sum(1).max())
        for missing in np.unique(np.linspace(0, most - 1, _MISSING_POINTS).astype(int)).tolist():
            stay = order < np.maximum(1, heard.sum(1, keepdims=True) - missing)
            self.point("missing", missing, decide(self.views.where(torch.from_numpy(stay), -1)))

    def _hear(self, usv: int, network: Network) -> tuple[Tensor, Tensor]:
        own = np.flatnonzero(self.data.recorded_by(usv, self.clips))
        hidden = torch.zeros(len(self.clips), network.width)
        logits = torch.zeros(len(self.clips), len(self.data.classes))
        if len(own):
            batches = features_of(self.job, "test").batches(self.clips[own])
            heard = run_networks([network], batches, choose_device(self.job.recipe))
            hidden[own], logits[own] = heard.hidden[0], heard.logits[0]
        return hidden, logits

    def _figures(self, logits: Tensor, about: Tensor | None = None) -> dict[str, float]:
        table = self.data.clips
        clips = self.clips[(self.views.amax(1) if about is None else about).numpy()]
        scores = logits.double().softmax(1).numpy()
        answers = LabelledScores(
            scores, table.label[clips], table.group[clips], np.zeros(len(clips), bool)
        )
        scored = score(answers, self.data.classes)
        return figures_of(scored) | {"macro_aupr": scored["macro_aupr"]}


def _alone(trial: _Trial, *, with_head: bool) -> None:
    """Each USV on its own clips. The times are one USV's."""
    own = [clips[clips >= 0] for clips in trial.views.T]
    heads: list[Callable[[Tensor], Tensor]] = [lambda logits: logits] * len(own)
    if with_head:
        with trial.timed("training_s"):
            clips, passes = infer_training(trial.job, trial.networks)
            labels = torch.from_numpy(trial.data.clips.label[clips])
            each = zip(*(hearing.hidden for hearing in passes), strict=True)
            heads = [PlainHead(hidden, labels, trial.settings) for hidden in each]
    read = zip(heads, trial.hearing.hidden if with_head else trial.hearing.logits, own, strict=True)
    trial.row(
        lambda: torch.cat([head(x[clips]) for head, x, clips in read]), torch.cat(own), len(own)
    )


def _vote(trial: _Trial) -> None:
    decide = partial(trial.multiview_samples(trial.hearing.logits).fused, average_vote)
    trial.row(lambda: decide(trial.views))
    trial.lose_usvs(decide)


def _published(trial: _Trial) -> None:
    """Consensus on the networks' own features, and a head that knows only the whole fleet."""
    if len({own.width for own in trial.networks}) > 1:
        raise UserError("DMTC as published needs backbones of one width.")
    test = trial.multiview_samples(trial.hearing.hidden)

    def agreed(
        moments: MultiViewSamples, views: Tensor, shares: Callable[[Tensor], Tensor]
    ) -> Tensor:
        return moments.fused(lambda x, present: (x * shares(present)[..., None]).sum(1), views)

    def fitted(settings: FusionSettings) -> Callable[..., Tensor]:
        exact = partial(first_state, trial.links, settings=settings)
        states = [agreed(own, own.views, exact) for own in training]
        head = PlainHead(states, training[0].labels, settings)
        return lambda views, shares=exact: head(agreed(test, views, shares))

    with trial.timed("training_s"):
        clips, passes = infer_training(trial.job, trial.networks)
        training = [multiview_samples(trial.data, clips, own.hidden) for own in passes]
        decide = fitted(trial.settings)
    trial.row(lambda: decide(trial.views))
    for rounds in ROUNDS:
        stopped = fitted(trial.settings.model_copy(update={"rounds": rounds}))
        trial.point("rounds", rounds, stopped(trial.views))
    for loss in LOSSES:
        lossy = partial(
            lossy_first_state, trial.links, settings=trial.settings, loss=loss, rng=trial.rng
        )
        trial.point("loss", loss, decide(trial.views, lossy))
    trial.lose_usvs(decide)


def _fuser(trial: _Trial) -> None:
    validation = infer_validation(trial.job, trial.networks)
    with trial.timed("training_s"):
        senders, fuser = fit_fusion(trial.job, trial.bundle.metadata, trial.networks, validation)
    with trial.timed("inference_s"):
        vectors = trial.hearing.vectors([senders[own] for own in trial.bundle.metadata.networks])
    decide = partial(trial.multiview_samples(vectors).fused, fuser)
    trial.row(lambda: decide(trial.views))
    for loss in LOSSES:
        arrived = relayed(trial.links, trial.views >= 0, loss, trial.rng)
        trial.point("loss", loss, decide(trial.views.where(arrived, -1)))
    trial.lose_usvs(decide)


_METHODS: dict[str, Callable[[_Trial], None]] = {
    "alone": partial(_alone, with_head=False),
    "alone+bls": partial(_alone, with_head=True),
    "vote": _vote,
    "federated": _vote,
    "dmtc-published": _published,
    "dmtc": _fuser,
    "shared": _fuser,
}
