"""One run of `study fusion`: a fusion method's accuracy, cost and robustness."""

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
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import training_seconds
from hydrofleet.runs.job import Job
from hydrofleet.steps.fuse import fit_fusion, infer_training, infer_validation
from hydrofleet.studies.in_process import build_model, federated_network
from hydrofleet.studies.table import figures_of
from hydrofleet.util.topology import links_of

_ROUNDS = 0, 1, 2, 5, 10, 20, 40, 70, 150, 300
_PACKET_LOSSES = 0, 0.1, 0.3, 0.5, 0.7, 0.9
_MISSING_POINTS = 8

Result = dict[str, Any]


def compare(job: Job, method: str) -> list[Result]:
    """Returns the method's row of the table, then its points on the curves."""
    if len(job.data.usvs) < 2:
        raise UserError("A study of fusion needs a fleet. Give --usvs 3, or a fleet file.")
    if method == "shared" and job.backbones:
        raise UserError("One shared network needs one backbone.")
    run = _FusionRun(job, method)
    with torch.no_grad():
        _METHODS[method](run)
    return run.results


class _FusionRun:
    """Holds each USV's network and its outputs on the test clips, and collects the results."""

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
            self.outputs = self._infer()
        self.views = torch.from_numpy(self.data.views(self.clips))
        self.results: list[Result] = []

    @contextmanager
    def timed(self, cost: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[cost] += time.perf_counter() - started

    def multiview_samples(self, vectors: list[Tensor]) -> MultiViewSamples:
        return multiview_samples(self.data, self.clips, vectors)

    def add_row(
        self, predict: Callable[[], Tensor], rows: Tensor | None = None, usvs: int = 1
    ) -> None:
        """`rows` gives each prediction's test clip. The times are divided among `usvs`."""
        with self.timed("inference_s"):
            logits = predict()
        costs = {name: seconds / usvs for name, seconds in self.seconds.items()}
        self.results.append({"figures": self._figures(logits, rows) | costs})

    def add_point(self, curve: str, at: float, logits: Tensor) -> None:
        values = {"curve": curve, "at": at}
        self.results.append({"values": values, "figures": self._figures(logits)})

    def add_missing_curve(self, predict: Callable[[Tensor], Tensor]) -> None:
        """Drop random USVs from each sample, the same for every method. One always remains."""
        present = (self.views >= 0).numpy()
        draws = np.random.default_rng(self.job.recipe.seed).random(present.shape)
        rank = np.argsort(np.argsort(draws - present))  # present USVs rank first
        most = int(present.sum(1).max())
        for missing in np.unique(np.linspace(0, most - 1, _MISSING_POINTS).astype(int)).tolist():
            remain = torch.from_numpy(rank < np.maximum(1, present.sum(1, keepdims=True) - missing))
            self.add_point("missing", missing, predict(self.views.where(remain, -1)))

    def _infer(self) -> NetworkOutputs:
        """Run each USV's network on the clips that the USV recorded. Other rows stay zero."""
        hidden = [torch.zeros(len(self.clips), network.width) for network in self.networks]
        logits = [torch.zeros(len(self.clips), len(self.data.classes)) for _ in self.networks]
        for usv, network in enumerate(self.networks):
            if len(rows := np.flatnonzero(self.data.recorded_by(usv, self.clips))):
                batches = features_of(self.job, "test").batches(self.clips[rows])
                outputs = run_networks([network], batches, choose_device(self.job.recipe))
                hidden[usv][rows], logits[usv][rows] = outputs.hidden[0], outputs.logits[0]
        return NetworkOutputs(hidden, logits)

    def _figures(self, logits: Tensor, rows: Tensor | None = None) -> dict[str, float]:
        table = self.data.clips
        clips = self.clips[(self.views.amax(1) if rows is None else rows).numpy()]
        scores = logits.double().softmax(1).numpy()
        labels, groups, unknown = table.label[clips], table.group[clips], np.zeros(len(clips), bool)
        metrics = score(LabelledScores(scores, labels, groups, unknown), self.data.classes)
        return figures_of(metrics) | {"macro_aupr": metrics["macro_aupr"]}


def _alone(run: _FusionRun, *, with_head: bool) -> None:
    """Each USV classifies its clips without the others. The times are per USV."""
    rows = [column[column >= 0] for column in run.views.T]
    heads: list[Callable[[Tensor], Tensor]] = [lambda logits: logits] * len(rows)
    if with_head:
        with run.timed("training_s"):
            clips, passes = infer_training(run.job, run.networks)
            labels = torch.from_numpy(run.data.clips.label[clips])
            by_usv = zip(*(outputs.hidden for outputs in passes), strict=True)
            heads = [PlainHead(hidden, labels, run.settings) for hidden in by_usv]
    inputs = run.outputs.hidden if with_head else run.outputs.logits
    logits = (head(inputs[usv][rows[usv]]) for usv, head in enumerate(heads))  # lazy, to be timed
    run.add_row(lambda: torch.cat(list(logits)), torch.cat(rows), len(rows))


def _vote(run: _FusionRun) -> None:
    predict = partial(run.multiview_samples(run.outputs.logits).fused, average_vote)
    run.add_row(lambda: predict(run.views))
    run.add_missing_curve(predict)


def _published(run: _FusionRun) -> None:
    """DMTC as published: consensus on hidden features, and a head fitted with no USV missing."""
    if len({network.width for network in run.networks}) > 1:
        raise UserError("DMTC as published needs backbones of one width.")
    test = run.multiview_samples(run.outputs.hidden)

    def consensus(
        samples: MultiViewSamples, views: Tensor, shares: Callable[[Tensor], Tensor]
    ) -> Tensor:
        return samples.fused(lambda x, present: (x * shares(present)[..., None]).sum(1), views)

    def fit(settings: FusionSettings) -> Callable[..., Tensor]:
        exact = partial(first_state, run.links, settings=settings)
        states = [consensus(samples, samples.views, exact) for samples in training]
        head = PlainHead(states, training[0].labels, settings)
        return lambda views, shares=exact: head(consensus(test, views, shares))

    with run.timed("training_s"):
        clips, passes = infer_training(run.job, run.networks)
        training = [multiview_samples(run.data, clips, outputs.hidden) for outputs in passes]
        predict = fit(run.settings)
    run.add_row(lambda: predict(run.views))
    for rounds in _ROUNDS:
        truncated = fit(run.settings.model_copy(update={"rounds": rounds}))
        run.add_point("rounds", rounds, truncated(run.views))
    for loss in _PACKET_LOSSES:
        lossy = partial(lossy_first_state, run.links, settings=run.settings, loss=loss, rng=run.rng)
        run.add_point("loss", loss, predict(run.views, lossy))
    run.add_missing_curve(predict)


def _fuser(run: _FusionRun) -> None:
    validation = infer_validation(run.job, run.networks)
    with run.timed("training_s"):
        senders, fuser = fit_fusion(run.job, run.bundle.metadata, run.networks, validation)
    with run.timed("inference_s"):
        vectors = run.outputs.vectors([senders[name] for name in run.bundle.metadata.networks])
    predict = partial(run.multiview_samples(vectors).fused, fuser)
    run.add_row(lambda: predict(run.views))
    for loss in _PACKET_LOSSES:
        arrived = relayed(run.links, run.views >= 0, loss, run.rng)
        run.add_point("loss", loss, predict(run.views.where(arrived, -1)))
    run.add_missing_curve(predict)


_METHODS: dict[str, Callable[[_FusionRun], None]] = {
    "alone": partial(_alone, with_head=False),
    "alone+bls": partial(_alone, with_head=True),
    "vote": _vote,
    "federated": _vote,
    "dmtc-published": _published,
    "dmtc": _fuser,
    "shared": _fuser,
}
