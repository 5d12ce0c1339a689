"""The studies. Add one as a row of `STUDIES`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hydrofleet.config.recipe import flatten, load_recipe

Changes = Mapping[str, Any]
Axis = Mapping[str, Changes]  # the settings for each of its values


@dataclass(frozen=True)
class Study:
    about: str
    axes: Mapping[str, Axis]
    base: Changes = field(default_factory=dict)  # which `--set` overrides
    columns: tuple[str, ...] = ()  # besides the scores
    of_the_paper: bool = True  # DART-MT
    recipe: str = "paper"  # unless another is asked for
    usvs: int = 1


def _labels(*percents: int) -> Axis:
    return {f"{own}%": {"label_ratio": own / 100, "labels_per_class": None} for own in percents}


def _noise(kind: str, snrs: Iterable[int], *sides: str) -> Axis:
    name = kind if len(sides) == 2 else f"{sides[0]}-{kind}"
    unused = {"noise.train_snr": None, "noise.test_snr": None}
    return {
        f"{name}:{snr}": unused | {"noise.kind": kind} | {f"noise.{own}_snr": snr for own in sides}
        for snr in snrs
    }


def _default_model() -> Changes:
    values = dict(flatten(load_recipe("default").model_dump()))
    names = "front_end.kind", "model.backbone", "model.head", "start.weights", "train.sharing"
    return {name: values[name] for name in names}


_BACKBONES: Axis = {
    name: {"model.backbone": name} for name in ("dart", "resnet", "vit", "densenet", "efficientnet")
}
_MODELS: Axis = {**_BACKBONES, "default": _default_model()}
_LABELS_ONLY: dict[str, Any] = {"train.stages": ["supervised"]}
_METHODS: Axis = {"labels-only": _LABELS_ONLY, "semi-supervised": {}}
_FEATURES = "trifusion", "cqt", "mfcc", "fbank", "mfcc-deltas", "log-mel"

# What every study of the paper has: its kind of model, and its split beside an honest one.
PAPERS_BASE = {
    "model.backbone": "dart",
    "model.head": "linear",
    "front_end.kind": "trifusion",
    "model.undo_dct": False,
    "start.weights": "sonar",
    "train.sea": False,
    "train.guard": False,  # so that each row is the method that it names
}
PAPERS_SPLITS: Axis = {
    "vessel": {"split.by": "vessel"},
    "clip": {"split.by": "clip", "split.val": 0.1, "split.test": 0.1},
}

FUSION = "fusion"
_OWN = {"train.sharing": "own"}

STUDIES = {
    "pretraining": Study(
        "Starting weights (Tables 5 and 6)",
        {
            "model": _BACKBONES,
            "start": {own: {"start.weights": own} for own in ("random", "sonar", "imagenet")},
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
            "features": {own: {"front_end.kind": own} for own in _FEATURES},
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
                "none": {"noise.train_snr": None, "noise.test_snr": None},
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
        {"loss": {own: {"train.loss": own} for own in ("balanced", "focal", "cross-entropy")}},
        base={"label_ratio": 0.1},
    ),
    "cost": Study(
        "Size and speed (Table 12 and Figure 12)",
        {"model": _MODELS},
        # Seeds of its own, so that it reuses no timing from workers that shared the cores.
        base=_LABELS_ONLY | {"seed": 1_000},
        columns=("parameters_m", "multiply_adds_g", "training_s", "clips_per_s"),
    ),
    FUSION: Study(
        "Ways for a fleet to decide (DMTC's tables)",
        {
            "method": {
                **dict.fromkeys(
                    ("alone", "alone+bls", "vote", "federated", "dmtc-published"), _OWN
                ),
                "dmtc": _OWN | {"fusion.method": "relay"},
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
        {"split": {own: {"split.by": own} for own in ("vessel", "recording", "clip")}},
        of_the_paper=False,
        recipe="default",
    ),
    # The data says which folds there are.
    "folds": Study("Cross-validation", {"fold": {}}, of_the_paper=False, recipe="default"),
}


def fold_axis(names: Iterable[str]) -> Axis:
    # With the prefix, a manifest's name for a fold is never a formula in a spreadsheet.
    return {f"fold-{name}": {"split.fold": name} for name in names}
