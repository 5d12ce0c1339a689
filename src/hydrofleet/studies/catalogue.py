"""The studies. Add one as a row of `STUDIES`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hydrofleet.config.recipe import flatten, load_recipe

Changes = Mapping[str, Any]  # settings, by their dotted names
Axis = Mapping[str, Changes]  # the settings for each value on the axis


@dataclass(frozen=True)
class Study:
    about: str
    axes: Mapping[str, Axis]
    base: Changes = field(default_factory=dict)  # applied to every run, before `--set`
    columns: tuple[str, ...] = ()  # besides the scores
    of_the_paper: bool = True  # whether it repeats an experiment of the DART-MT paper
    recipe: str = "paper"  # the default
    usvs: int = 1


def _labels(*percents: int) -> Axis:
    return {f"{n}%": {"label_ratio": n / 100, "labels_per_class": None} for n in percents}


def _axis(setting: str, *values: str) -> Axis:
    return {value: {setting: value} for value in values}


def _noise(kind: str, snrs: Iterable[int], *splits: str) -> Axis:
    name = kind if len(splits) == 2 else f"{splits[0]}-{kind}"
    base = _NO_NOISE | {"noise.kind": kind}
    return {f"{name}:{snr}": base | {f"noise.{split}_snr": snr for split in splits} for snr in snrs}


def _default_model() -> Changes:
    values = dict(flatten(load_recipe("default").model_dump()))
    names = "front_end.kind", "model.backbone", "model.head", "start.weights", "train.sharing"
    return {name: values[name] for name in names}


_BACKBONES = _axis("model.backbone", "dart", "resnet", "vit", "densenet", "efficientnet")
_MODELS: Axis = {**_BACKBONES, "default": _default_model()}
_LABELS_ONLY: dict[str, Any] = {"train.stages": ["supervised"]}
_METHODS: Axis = {"labels-only": _LABELS_ONLY, "semi-supervised": {}}
_FEATURES = "trifusion", "cqt", "mfcc", "fbank", "mfcc-deltas", "log-mel"
_NO_NOISE: dict[str, Any] = {"noise.train_snr": None, "noise.test_snr": None}

# The paper's studies use its model, and run both its split by clip and a split by vessel.
PAPER_SETTINGS = {
    "model.backbone": "dart",
    "model.head": "linear",
    "front_end.kind": "trifusion",
    "model.undo_dct": False,
    "start.weights": "sonar",
    "train.sea": False,
    "train.guard": False,  # so that each row is the method that it names
}
PAPER_SPLITS: Axis = {
    "vessel": {"split.by": "vessel"},
    "clip": {"split.by": "clip", "split.val": 0.1, "split.test": 0.1},
}

FUSION = "fusion"
_PER_USV = {"train.sharing": "own"}

STUDIES = {
    "pretraining": Study(
        "Starting weights (Tables 5 and 6)",
        {
            "model": _BACKBONES,
            "start": _axis("start.weights", "random", "sonar", "imagenet"),
            "labels": _labels(1, 5, 10),
        },
        base=_LABELS_ONLY,
        columns=("sonar_val_accuracy",),
    ),
    "labels": Study(
        "The share of labels (Tables 13 and 18)",
        {"model": _MODELS, "method": _METHODS, "labels": _labels(1, 5, 10, 50, 90, 100)},
    ),
    "features": Study(
        "Features (Tables 7 and 8)",
        {
            "model": _BACKBONES,
            "labels": _labels(10, 100),
            "features": _axis("front_end.kind", *_FEATURES),
        },
    ),
    "modules": Study(
        "DART without each module (Table 9)",
        {
            "modules": {
                "all": {},
                "no-resnext": {"model.resnext": False},
                "no-encoder": {"model.depth": 0},
                "no-cbam": {"model.cbam": False},
            }
        },
        base={"label_ratio": 0.5},
    ),
    "noise": Study(
        "Added noise, at an SNR in dB (Tables 10 and 17)",
        {
            "model": _MODELS,
            "noise": {
                "none": _NO_NOISE,
                **_noise("white", (-20, -10, 0, 10, 20), "train", "test"),
                **_noise("pink", (0,), "train", "test"),
                **_noise("impulsive", (0,), "train", "test"),
                **_noise("white", (0, 20), "test"),
                **_noise("sea", (-15, -10, -5, 0, 5, 10), "train"),
            },
        },
        base={"label_ratio": 0.5},
    ),
    "losses": Study(
        "Losses (Table 11)",
        {"loss": _axis("train.loss", "balanced", "focal", "cross-entropy")},
        base={"label_ratio": 0.1},
    ),
    "cost": Study(
        "Size and speed (Table 12 and Figure 12)",
        {"model": _MODELS},
        # With separate seeds, this study reuses no timing from workers that shared the cores.
        base=_LABELS_ONLY | {"seed": 1_000},
        columns=("parameters_m", "multiply_adds_g", "training_s", "clips_per_s"),
    ),
    FUSION: Study(
        "Ways for a fleet to decide (DMTC's tables)",
        {
            "method": {
                **dict.fromkeys(
                    ("alone", "alone+bls", "vote", "federated", "dmtc-published"), _PER_USV
                ),
                "dmtc": _PER_USV | {"fusion.method": "relay"},
                "shared": {"train.sharing": "shared", "fusion.method": "relay"},
            }
        },
        base={"train.guard": False, "seed": 1_000},
        columns=("macro_aupr", "training_s", "inference_s"),
        of_the_paper=False,
        usvs=3,
    ),
    "leakage": Study(
        "One model, split three ways",
        {"split": _axis("split.by", "vessel", "recording", "clip")},
        of_the_paper=False,
        recipe="default",
    ),
    # `plan_study` fills this axis with the data's folds.
    "folds": Study("Cross-validation", {"fold": {}}, of_the_paper=False, recipe="default"),
}


def fold_axis(names: Iterable[str]) -> Axis:
    # With the prefix, a manifest's name for a fold is never a formula in a spreadsheet.
    return {f"fold-{name}": {"split.fold": name} for name in names}
