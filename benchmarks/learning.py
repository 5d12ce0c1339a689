"""Measures on test data what the default recipe learns from few labels.

    python benchmarks/learning.py DATA WORK [esc10] [simulated] [sonar] [unknown]

DATA holds esc10, deepship, sanctsound and sctd. WORK keeps simulated surveys and stores.
"""

import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.recipe import load_recipe
from hydrofleet.data.sonar import read_sonar
from hydrofleet.data.splitting.ledger import assign_folds, draw_splits
from hydrofleet.evaluation.metrics import score
from hydrofleet.evaluation.scoring import FLEET, score_split
from hydrofleet.inference.predictor import UNKNOWN, Predictor
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.timm_backbone import with_imagenet_weights
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import training_seconds
from hydrofleet.runs.request import Request
from hydrofleet.simulation.survey import Survey, simulate
from hydrofleet.steps.ingest import ingest
from hydrofleet.studies.in_process import build_model
from hydrofleet.training.pretrain import SonarPretraining

FOLDS = range(1, 6)
SURVEY_SEEDS = 3, 4, 5  # Seeds 100 to 199 are for choosing settings.
LABELS_ONLY = "train.stages=[supervised]"
# The paper's recipe at a CPU's size. It trains one network, and pre-training is not timed.
SMALL_PAPER = [
    "model.stem=16",
    "model.widths=[16, 32, 64, 128]",
    "model.groups=2",
    "model.depth=1",
    "pretrain.max_steps=300",
    "train.sharing=shared",
    "train.max_steps=1200",
    "train.guard=false",
]


def job_for(data, home, *overrides, recipe="default", sonar=""):
    inputs = {"data": str(data), "sonar": str(sonar), "home": str(home), "bucket": "", "usvs": 1}
    return ingest(Request(recipe=recipe, overrides=list(overrides), **inputs))


def survey(work, seed):
    if not (data := work / f"sim-{seed}").exists():
        simulate(data, Survey(seed, vessels=320, labelled=1))
    return data


def train_and_test(job):
    bundle = Bundle.open(job.store.path(build_model(job)[1]))
    features, device = features_of(job, "test"), choose_device(job.recipe)
    return bundle, score_split(bundle, job.data, features, "test", device)


def esc10(data, work):
    data, home = data / "esc10/manifest.csv", work / "esc10"
    usual = job_for(data, home).data
    # The folds also test the clips on which we chose our settings, so a second score omits those.
    chose_settings = usual.clips.shard[usual.labelled("val")]
    few = "labels_per_class=5"
    for title, settings, seeds in (
        ("five labels a class", [few], range(3)),
        ("the same, labels only", [few, LABELS_ONLY], range(3)),
        ("all labels", [], range(1)),
    ):
        for seed in seeds:
            right, untouched = [], []
            for fold in FOLDS:
                job = job_for(data, home, f"split.fold={fold}", f"seed={seed}", *settings)
                test = train_and_test(job)[1]
                right.extend(test.answers[FLEET].right)
                untouched.extend(
                    ~np.isin(job.data.clips.shard[test.multiview_samples], chose_settings)
                )
            print(
                f"ESC-10, {title}, seed {seed}: {np.mean(right):.1%} of {len(right)} clips; "
                f"{np.mean(right, where=untouched):.1%} of the {sum(untouched)} "
                "that chose no setting"
            )


def simulated(_, work):
    for seed in SURVEY_SEEDS:
        data = survey(work, seed)
        for title, recipe, settings in (
            ("default", "default", []),
            ("default, labels only", "default", [LABELS_ONLY]),
            ("paper, small", "paper", SMALL_PAPER),
        ):
            sonar = data / "sonar" if recipe == "paper" else ""
            settings = "label_ratio=0.1", *settings
            job = job_for(data, work / f"store-{seed}", *settings, recipe=recipe, sonar=sonar)
            test = train_and_test(job)[1]
            one = score(test.answers["the network of usv-1"], job.data.classes)
            fleet = test.metrics["fleet"]
            print(
                f"Simulated, seed {seed}, {title}: one USV {one['accuracy']:.1%}, "
                f"ECE {one['ece']:.3f}, unknown {one['unknown']:.1%} on {one['items']} clips; "
                f"fleet {fleet['accuracy']:.1%}, ECE {fleet['ece']:.3f}; {fleet['groups']} groups; "
                f"trained in {training_seconds(job):.0f} s"
            )


def sonar(data, _):
    """Cross-validates in five folds. A fifth of each training set chooses the epoch."""
    images, recipe = read_sonar(data / "sctd")[0], load_recipe("default")
    keys, names = [[str(group)] for group in images.groups], list(map(str, images.labels))
    folds, scores = np.array(assign_folds(keys, names, len(FOLDS))), []
    pixels, labels = torch.from_numpy(images.pixels), torch.from_numpy(images.labels)
    for fold in range(len(FOLDS)):
        rest = np.flatnonzero(folds != fold)
        splits = draw_splits([keys[i] for i in rest], [names[i] for i in rest], {}, {"val": 0.2})
        torch.manual_seed(recipe.seed)
        backbone = with_imagenet_weights(recipe.model.backbone, recipe.front_end, None)
        held_out = torch.tensor([split == "val" for split in splits])
        trainer = SonarPretraining(backbone, pixels[rest], labels[rest], held_out, recipe)
        trainer.fit(recipe, lambda point: None)
        trainer.pixels, trainer.labels = pixels, labels
        scores.append(
            trainer.balanced_accuracy(trainer.kept, torch.tensor(folds == fold).nonzero()[:, 0])
        )
    by_fold = ", ".join(f"{accuracy:.0%}" for accuracy in scores)
    print(f"SCTD, balanced accuracy: {fmean(scores):.1%} ({by_fold})")


def unknown(data, work):
    others = {"SanctSound's ambient": "sanctsound/ambient/*", "ESC-10's": "esc10/*/*.ogg"}
    splits = [[], *([f"split.fold={fold}"] for fold in FOLDS)]
    for settings in ([f"unknown.keep={keep}", *split] for keep in (0.95, 0.9) for split in splits):
        bundle, test = train_and_test(job_for(data / "deepship", work / "deepship", *settings))
        predictor = Predictor(bundle.folder)
        ships = test.answers[FLEET].unknown
        line = f"DeepShip sample {' '.join(settings)}: {sum(~ships)} of {len(ships)} ships labelled"
        for title, pattern in others.items():
            labels = []
            for path in sorted(data.glob(pattern)):
                with path.open("rb") as stream:
                    labels += [window["label"] for window in predictor.label(stream)]
            line += f"; {labels.count(UNKNOWN)} of {title} {len(labels)} are unknown"
        print(line)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {part.__name__: part for part in (esc10, simulated, sonar, unknown)}
    for name in sys.argv[3:] or parts:
        parts[name](Path(sys.argv[1]), Path(sys.argv[2]))
