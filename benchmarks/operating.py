"""Measures passages, drift, review and ONNX export on test data, with the default recipe.

    python benchmarks/operating.py DATA WORK [watch] [review] [exported]

DATA holds esc10, deepship and sanctsound. WORK keeps simulated audio and stores, about 30 GB.
"""

import io
import sys
from itertools import groupby
from operator import attrgetter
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


def train_on_survey(work, seed):
    job = job_for(survey(work, seed), work / f"store-{seed}", "label_ratio=0.1")
    return job, job.store.path(build_model(job)[1])


def day(work, seed):
    if not (folder := work / f"day-{seed}").exists():
        simulate_continuous(folder, ContinuousRecording(Survey(seed, usvs=1), 24))
    return folder


def alarm(predictor, predictions):
    """Reads the drift gauges once a minute, as the alert rule does."""
    monitor, gauges = DriftMonitor(predictor.metadata.levels[0]), []
    for number, prediction in enumerate(predictions, 1):
        monitor.add(prediction.novelty, prediction.levels, blank=prediction.blank)
        if number % 12 == 0 and number >= 360:
            gauges.append(monitor.drift())
    runs = groupby(drift.beyond_limits for drift in gauges)
    longest = max((len(list(run)) for beyond, run in runs if beyond), default=0)
    peaks = ", ".join(f"{name} {max(map(attrgetter(name), gauges)):.2f}" for name in LIMITS)
    return f"{'fires' if longest > 180 else 'quiet'} ({longest} minutes beyond; at most {peaks})"


def predict_audio(predictor, minutes):
    for samples in minutes:
        file = io.BytesIO()
        pcm = np.rint(samples).clip(-32_768, 32_767).astype("i2")
        soundfile.write(file, pcm, RATE, format="WAV")
        yield from predictor.predict_windows(file)


def watch(_, work):
    for seed in DAYS:
        predictor, usv = Predictor(train_on_survey(work, seed)[1]), Survey(seed, usvs=1)
        files = find_files([day(work, seed)], modality=AUDIO)[0]
        windows = list(Batch(predictor, files))
        transits = ContinuousRecording(usv, 24).transits()
        passages = find_passages(windows, predictor.metadata.classes)
        # A passage detects the first ship whose closest approach it holds. Without one it is false.
        typed = []
        for passage in passages:
            start, end = passage.start.elapsed, passage.end.elapsed
            if ships := [ship for ship in transits if start <= 60 * ship.closest <= end]:
                typed.append(ships[0].vessel.type == passage.label)
        print(
            f"Day {seed}: {len(typed)} of {len(transits)} ships found, "
            f"{sum(typed)} with their type; {len(passages) - len(typed)} false passages"
        )
        print(f"  unchanged: {alarm(predictor, (prediction for _, prediction in windows))}")
        gale, rng = Gale(usv, 24), np.random.default_rng(seed)
        minutes = ordered_map(
            lambda at, g=gale, t=transits: g.minute(at, 0, t), range(TROUBLE_MINUTES)
        )
        print(f"  a gale: {alarm(predictor, predict_audio(predictor, minutes))}")
        for name, damage in DAMAGE.items():
            paths = (file.path for file in files[: TROUBLE_MINUTES // 10])
            damaged = (damage(soundfile.read(path, dtype="int16")[0], rng) for path in paths)
            print(f"  {name}: {alarm(predictor, predict_audio(predictor, damaged))}")


class ReviewTrial:
    """Fits the default head on chosen segments. The data set's labels stand in for a reviewer."""

    def __init__(self, job, bundle):
        self.job, data, cpu = job, job.data, torch.device("cpu")
        self.network = Bundle.open(bundle).networks()[0]
        train = data.training()
        splits = train, data.labelled("val"), data.labelled("test")
        self.labels = [torch.tensor(data.clips.label[clips]) for clips in splits]
        self.rows = [embed_clips(self.network, features_of(job), clips, cpu) for clips in splits]
        self.segment = torch.tensor(data.segments()[train]).unique(return_inverse=True)[1]
        self.usv = torch.tensor(data.clips.usv[train])
        self.group = torch.tensor(data.clips.group[train])

    @torch.no_grad()
    def fit(self, chosen):
        """Returns the test accuracy, and the segments as `review` would score them."""
        train, val, _ = self.rows
        labels, recipe, classes = self.labels, self.job.recipe, len(self.job.data.classes)
        has_label = chosen[self.segment]
        labelled = train[has_label], labels[0][has_label], self.segment[has_label]
        # The first fit uses the labels only, and the second adds the unlabelled clips.
        for rest in torch.zeros_like(has_label), ~has_label:
            unlabelled = train[rest], self.group[rest], self.segment[rest]
            clips = EmbeddedClips(*labelled, *unlabelled, val, labels[1])
            BroadTrainer(self.network, clips, recipe.broad).fit(recipe, lambda _: None)
        hidden = [self.network.hidden_features(rows) for rows in self.rows]
        scale = best_scale(hidden[1][:, :classes], labels[1], groups=classes)
        scores = (scale * hidden[0][:, :classes]).softmax(1)
        right = hidden[2][:, :classes].argmax(1) == labels[2]
        segments = Stretches.pooled(self.segment, self.usv, hidden[0][:, classes:], scores)
        return 100 * float(right.float().mean()), segments

    def compare(self, seed, *, first, step):
        """Starts with `first` labelled segments a class, and labels `step` more in each round.

        Returns the accuracy after three rounds of review, and after three and five random rounds.
        """
        generator, count = torch.manual_seed(seed), int(self.segment.max()) + 1
        labels = torch.zeros(count, dtype=torch.long).scatter_(0, self.segment, self.labels[0])
        order = torch.randperm(count, generator=generator)
        start = torch.zeros(count, dtype=torch.bool)
        for label in labels.unique():
            start[order[labels[order] == label][:first]] = True
        draws = [
            torch.rand(count, generator=generator).masked_fill(start, -1)
            for _ in range(RANDOM_DRAWS)
        ]
        chosen = start.clone()
        for _ in range(3):
            chosen[choose(self.fit(chosen)[1], open_=~chosen, labelled=chosen, count=step)] = True

        def at_random(rounds):
            picks = (draw.topk(rounds * step).indices for draw in draws)
            return fmean(self.fit(start.index_fill(0, pick, True))[0] for pick in picks)

        return self.fit(chosen)[0], at_random(3), at_random(5)


def review(data, work):
    line = (
        "{}: {} labels by review {:.1f}%; at random, as many {:.1f}% and half as many again {:.1f}%"
    )
    jobs = [job_for(data / "esc10/manifest.csv", work / "esc10", f"split.fold={n}") for n in FOLDS]
    trials = [ReviewTrial(job, job.store.path(build_model(job)[1])) for job in jobs]
    for seed in range(3):
        results = np.mean([trial.compare(seed, first=1, step=10) for trial in trials], axis=0)
        print(line.format(f"ESC-10, seed {seed}", 40, *results))
    for seed in SURVEY_SEEDS:
        trial = ReviewTrial(
            job_for(survey(work, seed), work / f"store-{seed}"), train_on_survey(work, seed)[1]
        )
        print(line.format(f"Simulated, seed {seed}", 80, *trial.compare(seed, first=4, step=20)))


def exported(data, work):
    paths = sorted(
        {*data.glob("deepship/*/*.wav"), *data.glob("sanctsound/*/*"), *data.glob("esc10/*/5-*")}
    )
    for recipe in "default", "quick":
        job = job_for(data / "esc10/manifest.csv", work / "esc10", "split.fold=5", recipe=recipe)
        folder = job.store.path(build_model(job)[1])
        export(folder, None, file := work / "exported.onnx")
        session = onnxruntime.InferenceSession(file)
        model, bundle = load_model(folder), Bundle.open(folder)
        extractor = Extractor(bundle.metadata.front_end).requires_grad_(False)
        network = bundle.networks()[0].requires_grad_(False)
        by_onnx, by_predict, by_torch, same = [], [], [], []
        for path in paths:
            with path.open("rb") as stream, open_audio(stream) as sound:
                clips = np.stack([clip.samples for clip in cut_windows(sound, cover_end=True)])
            scores, novelty = session.run(None, {"waveform": clips})
            labels = np.where(novelty > 1, "unknown", np.array(model.classes)[scores.argmax(1)])
            for window, label in zip(model.predict(path), labels, strict=True):
                by_predict.append(list(window["scores"].values()))
                same.append(window["label"] == label)
            by_onnx.extend(scores)
            rounded = np.stack([np.multiply(*quantised(clip)) for clip in clips])
            logits = network(extractor(torch.from_numpy(rounded)).as_cached())[1]
            by_torch.extend(logits.softmax(1).numpy())
        print(
            f"{recipe}, {len(same)} real clips: {sum(same)} with the same label; scores within "
            f"{np.abs(np.subtract(by_onnx, by_predict)).max():.1e} of predict's and "
            f"{np.abs(np.subtract(by_onnx, by_torch)).max():.1e} of torch's"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {part.__name__: part for part in (watch, review, exported)}
    for name in sys.argv[3:] or parts:
        parts[name](Path(sys.argv[1]), Path(sys.argv[2]))
