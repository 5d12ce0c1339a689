"""The operator's loop with the default recipe, on test data: passages, drift, review and ONNX.

    python benchmarks/operating.py DATA WORK [watch] [review] [exported]

DATA holds esc10, deepship and sanctsound. WORK keeps simulated audio and stores, about 30 GB.
"""

import io
import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np
import onnxruntime
import soundfile
import torch

from hydrofleet import load_model
from hydrofleet.bundle.export import export
from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.modality import AUDIO
from hydrofleet.features import Extractor
from hydrofleet.inference.archive.batch import Batch
from hydrofleet.inference.archive.files import find_files
from hydrofleet.inference.archive.passages import find_passages
from hydrofleet.inference.drift import LIMITS, DriftMonitor
from hydrofleet.inference.embeddings import embed_clips
from hydrofleet.inference.predictor import Predictor
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows, quantised
from hydrofleet.models.calibration import best_scale
from hydrofleet.review.acquisition import Stretches, choose
from hydrofleet.runs.features import features_of
from hydrofleet.simulation.continuous import ContinuousRecording, simulate_continuous
from hydrofleet.simulation.signals import RATE
from hydrofleet.simulation.survey import Survey
from hydrofleet.studies.in_process import build_model
from hydrofleet.training.broad import BroadTrainer, EmbeddedClips
from hydrofleet.util.parallel import ordered_map
from learning import FOLDS, SURVEY_SEEDS, job_for, survey
from troubles import DAMAGE, Gale

DAYS = SURVEY_SEEDS[:2]
TROUBLE_MINUTES = 220
RANDOM_DRAWS = 2


def surveyed(work, seed):
    job = job_for(survey(work, seed), work / f"store-{seed}", "label_ratio=0.1")
    return job, job.store.path(build_model(job)[1])


def day(work, seed):
    if not (folder := work / f"day-{seed}").exists():
        simulate_continuous(folder, ContinuousRecording(Survey(seed, usvs=1), 24))
    return folder


def alarm(predictor, heard):
    """As the alert rule reads the gauges, once a minute."""
    recent, gauges = DriftMonitor(predictor.metadata.levels[0]), []
    for number, own in enumerate(heard, 1):
        recent.add(own.novelty, own.levels, blank=own.blank)
        if number % 12 == 0 and number >= 360:
            gauges.append(recent.drift())
    runs = groupby(own.beyond_limits for own in gauges)
    longest = max((len(list(run)) for beyond, run in runs if beyond), default=0)
    peaks = ", ".join(f"{name} {max(getattr(own, name) for own in gauges):.2f}" for name in LIMITS)
    return f"{'fires' if longest > 180 else 'quiet'} ({longest} minutes beyond; at most {peaks})"


def listened(predictor, minutes):
    for samples in minutes:
        file = io.BytesIO()
        soundfile.write(
            file, np.rint(samples).clip(-32_768, 32_767).astype("i2"), RATE, format="WAV"
        )
        yield from predictor.predict_windows(file)


def watch(_, work):
    for seed in DAYS:
        predictor, usv = Predictor(surveyed(work, seed)[1]), Survey(seed, usvs=1)
        files = find_files([day(work, seed)], modality=AUDIO)[0]
        heard, transits = list(Batch(predictor, files)), ContinuousRecording(usv, 24).transits()
        passages = find_passages(heard, predictor.metadata.classes)
        # A passage finds the one ship whose closest approach it holds. Any other is false.
        found = [
            (ship, own)
            for own in passages
            for ship in [
                t for t in transits if own.start.joined <= 60 * t.closest <= own.end.joined
            ][:1]
        ]
        typed = sum(ship.vessel.type == own.label for ship, own in found)
        print(
            f"Day {seed}: {len(found)} of {len(transits)} ships found, {typed} with their type; "
            f"{len(passages) - len(found)} false passages"
        )
        print(f"  unchanged: {alarm(predictor, (own for _, own in heard))}")
        gale, rng = Gale(usv, 24), np.random.default_rng(seed)
        minutes = ordered_map(
            lambda at, g=gale, t=transits: g.minute(at, 0, t), range(TROUBLE_MINUTES)
        )
        print(f"  a gale: {alarm(predictor, listened(predictor, minutes))}")
        for name, damage in DAMAGE.items():
            recorded = (
                soundfile.read(own.path, dtype="int16")[0] for own in files[: TROUBLE_MINUTES // 10]
            )
            damaged = (damage(own, rng) for own in recorded)
            print(f"  {name}: {alarm(predictor, listened(predictor, damaged))}")


class Learner:
    """The default head on some stretches' labels. The data's own labels answer for people."""

    def __init__(self, job, bundle):
        self.job, self.network, data = job, Bundle.open(bundle).networks()[0], job.data
        sides = data.training(), data.labelled("val"), data.labelled("test")
        device, self.labels = (
            torch.device("cpu"),
            [torch.tensor(data.clips.label[own]) for own in sides],
        )
        self.rows = [embed_clips(self.network, features_of(job), own, device) for own in sides]
        self.stretch = torch.tensor(data.segments()[sides[0]]).unique(return_inverse=True)[1]
        self.usv, self.group = (
            torch.tensor(own[sides[0]]) for own in (data.clips.usv, data.clips.group)
        )

    @torch.no_grad()
    def fit(self, chosen):
        """Returns the test accuracy, and the stretches as `review` would see them."""
        (train, val, test), labels, has = self.rows, self.labels, chosen[self.stretch]
        for rest in has & ~has, ~has:
            known = train[has], labels[0][has], self.stretch[has]
            clips = EmbeddedClips(
                *known, train[rest], self.group[rest], self.stretch[rest], val, labels[1]
            )
            BroadTrainer(self.network, clips, self.job.recipe.broad).fit(
                self.job.recipe, lambda _: None
            )
        hidden, classes = (
            [self.network.hidden_features(own) for own in (train, val, test)],
            len(self.job.data.classes),
        )
        scale = best_scale(hidden[1][:, :classes], labels[1], groups=classes)
        scores = (scale * hidden[0][:, :classes]).softmax(1)
        right = hidden[2][:, :classes].argmax(1) == labels[2]
        return 100 * float(right.float().mean()), Stretches.pooled(
            self.stretch, self.usv, hidden[0][:, classes:], scores
        )

    def compare(self, seed, *, first, step):
        """From `first` stretches a class: three rounds of review, and as many or five at random."""
        generator, count = torch.manual_seed(seed), int(self.stretch.max()) + 1
        label = torch.zeros(count, dtype=torch.long).scatter_(0, self.stretch, self.labels[0])
        order, start = (
            torch.randperm(count, generator=generator),
            torch.zeros(count, dtype=torch.bool),
        )
        for own in label.unique():
            start[order[label[order] == own][:first]] = True
        draws = [
            torch.rand(count, generator=generator).masked_fill(start, -1)
            for _ in range(RANDOM_DRAWS)
        ]
        chosen = start.clone()
        for _ in range(3):
            chosen[choose(self.fit(chosen)[1], open_=~chosen, labelled=chosen, count=step)] = True
        at_random = (
            fmean(
                self.fit(start.index_fill(0, own.topk(rounds * step)[1], True))[0] for own in draws
            )
            for rounds in (3, 5)
        )
        return self.fit(chosen)[0], *at_random


def review(data, work):
    line = (
        "{}: {} labels by review {:.1f}%; at random, as many {:.1f}% and half as many again {:.1f}%"
    )
    jobs = [job_for(data / "esc10/manifest.csv", work / "esc10", f"split.fold={n}") for n in FOLDS]
    learners = [Learner(job, job.store.path(build_model(job)[1])) for job in jobs]
    for seed in range(3):
        results = np.mean([own.compare(seed, first=1, step=10) for own in learners], axis=0)
        print(line.format(f"ESC-10, seed {seed}", 40, *results))
    for seed in SURVEY_SEEDS:
        learner = Learner(
            job_for(survey(work, seed), work / f"store-{seed}"), surveyed(work, seed)[1]
        )
        print(line.format(f"Simulated, seed {seed}", 80, *learner.compare(seed, first=4, step=20)))


def exported(data, work):
    paths = sorted(
        {*data.glob("deepship/*/*.wav"), *data.glob("sanctsound/*/*"), *data.glob("esc10/*/5-*")}
    )
    for recipe in "default", "quick":
        job = job_for(data / "esc10/manifest.csv", work / "esc10", "split.fold=5", recipe=recipe)
        folder = job.store.path(build_model(job)[1])
        export(folder, None, file := work / "exported.onnx")
        session, model, bundle = (
            onnxruntime.InferenceSession(file),
            load_model(folder),
            Bundle.open(folder),
        )
        whole = torch.nn.Sequential(Extractor(bundle.metadata.front_end), bundle.networks()[0])
        whole.requires_grad_(False)
        theirs, ours, torchs, same = [], [], [], []
        for path in paths:
            with path.open("rb") as stream, open_audio(stream) as sound:
                clips = np.stack([own.samples for own in cut_windows(sound, cover_end=True)])
            scores, novelty = session.run(None, {"waveform": clips})
            labels = np.where(novelty > 1, "unknown", np.array(model.classes)[scores.argmax(1)])
            for window, label in zip(model.predict(path), labels, strict=True):
                ours.append(list(window["scores"].values()))
                same.append(window["label"] == label)
            theirs.extend(scores)
            rounded = np.stack([np.multiply(*quantised(own)) for own in clips])
            torchs.extend(
                whole[1](whole[0](torch.from_numpy(rounded)).as_cached())[1].softmax(1).numpy()
            )
        print(
            f"{recipe}, {len(ours)} real clips: {sum(same)} with the same label; scores within "
            f"{np.abs(np.subtract(theirs, ours)).max():.1e} of predict's and "
            f"{np.abs(np.subtract(theirs, torchs)).max():.1e} of torch's"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {own.__name__: own for own in (watch, review, exported)}
    for name in sys.argv[3:] or parts:
        parts[name](Path(sys.argv[1]), Path(sys.argv[2]))
