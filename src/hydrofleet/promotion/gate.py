"""The whole decision on whether a new model, the challenger, becomes the champion.

The gate reads only validation data. In order:

1. `check_evidence`: the challenger must beat chance, on a split and files that leak nothing.
2. `_check_golden_sample`: its exported files must classify its golden sample correctly.
3. `compare`: it must not be clearly worse than any champion that still has an alias.
4. `_earned_aliases`: it becomes `champion`, and also `best` and `floor` if it earns them.

The evaluate step calls `check_evidence`, and then `decide_promotion` for the rest.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.settings import PromotionSettings
from hydrofleet.data.cues import Cue
from hydrofleet.data.dataset import Dataset
from hydrofleet.errors import StorageError, UserError
from hydrofleet.evaluation.chance import ChanceTest
from hydrofleet.evaluation.metrics import paired_interval
from hydrofleet.inference.golden_sample import golden_label, golden_sample_error
from hydrofleet.inference.predictor import Predictor
from hydrofleet.promotion.fair_comparison import (
    PredictedClasses,
    fair_clips,
    open_champion,
    predict_classes,
)
from hydrofleet.registry.versions import BEST, CHAMPION, FLOOR, Version, aliased_versions
from hydrofleet.runs.job import Job

_OVERALL = "overall"
_TITLES = {
    CHAMPION: "the champion",
    BEST: "the best earlier champion",
    FLOOR: "the latest champion that lost no accuracy",
}
# Not `promote.significance`, which tuning lowers: that would let a worse model through.
_COMPARISON_SIGNIFICANCE = 0.05
_MAX_QUOTED_COMPARISONS = 3


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


@dataclass(frozen=True)
class Comparison:
    """Two models' accuracies on the same clips. Runs store these field names."""

    about: str  # which clips: "overall", "in CLASS" or "on USV"
    challenger: float
    rival: float  # the champion's accuracy
    margin: float
    groups: int
    low: float  # with `high`, the bounds on the challenger's lead, from a bootstrap over groups
    high: float

    @property
    def lost(self) -> bool:
        """The challenger trails by more than the margin, on too many groups for an accident."""
        beyond_margin = self.challenger < self.rival - self.margin - 1e-9
        return beyond_margin and self.groups > 1 and self.high < 0


class _Refused(Exception):
    """The challenger fails the gate, for the reason in the message."""


def check_evidence(
    tests: Mapping[str, ChanceTest],
    cues: Sequence[Cue] = (),
    *,
    split_by: str,
    shared_groups: int,
    significance: float,
) -> Verdict:
    """Every model in `tests` must beat chance, with no leak in the split and no strong cue."""
    if split_by == "clip":
        return Verdict(False, "The split is by clip, so the scores say nothing of new vessels.")
    if shared_groups:
        return Verdict(
            False,
            f"The split leaks: {shared_groups} of the vessels, events or recordings are in more "
            "than one split. Keep each in one split.",
        )
    if strong := [cue.message for cue in cues if cue.state == "strong"]:
        return Verdict(False, f"The scores may be those of the files, not the ships. {strong[0]}")
    name, weakest = max(tests.items(), key=lambda item: item[1].p_value)
    if weakest.lowest_p_value >= significance:
        return Verdict(
            False,
            f"Too few validation groups ({weakest.groups}) to tell any model from chance: a "
            f"perfect one would reach p = {weakest.lowest_p_value:.2g}, and it takes less than "
            f"{significance:g}. Add labelled recordings of more vessels.",
        )
    evidence = (
        f"{weakest.balanced_accuracy:.0%} balanced accuracy over {weakest.groups} validation "
        f"groups, p = {weakest.p_value:.2g}"
    )
    if traits := [cue.trait for cue in cues if cue.state == "weak"]:
        evidence += f" among files of one {' and '.join(traits)}"
    if weakest.p_value >= significance:
        return Verdict(
            False, f"No better than chance: {name} has {evidence}, not below {significance:g}."
        )
    return Verdict(True, f"Beats chance: at the weakest, {name} has {evidence}.")


def decide_promotion(job: Job, bundle: str, evidence: Mapping[str, Any]) -> dict[str, Any]:
    """Finish the decision, given the verdict of `check_evidence` as a mapping.

    In the result, `champions` holds the champions' version numbers at the time of the verdict.
    """
    champions = aliased_versions(job.store)
    verdict, comparisons = Verdict(**evidence), []
    if verdict.passed:
        try:
            _check_golden_sample(Bundle.open(job.store.path(bundle)))
            comparisons = list(_compare_with_champions(job, bundle, champions))
        except _Refused as refusal:
            verdict = Verdict(False, str(refusal))
    if comparisons:
        verdict = _judge(comparisons, verdict.reason)
    return {
        "verdict": asdict(verdict),
        "comparisons": comparisons,
        "champions": {alias: version.number for alias, version in champions.items()},
        "aliases": _earned_aliases(comparisons),
    }


def _check_golden_sample(bundle: Bundle) -> None:
    """The check uses the CPU even where there is a GPU, so that it runs the graphs that USVs do."""
    bundle.require_whole()
    if not golden_label(bundle.folder):
        raise _Refused("There is no validation clip that every USV's network gets clearly right.")
    usv_of_network = dict(zip(bundle.metadata.networks, bundle.metadata.usvs, strict=True))
    for usv in usv_of_network.values():
        if problem := golden_sample_error(Predictor(bundle.folder, usv, cpu=True)):
            raise _Refused(f"Loaded from the bundle's files, {problem}.")


def _compare_with_champions(
    job: Job, bundle: str, champions: Mapping[str, Version]
) -> Iterator[dict[str, Any]]:
    every_class = list(range(len(job.data.classes)))
    predict_challenger = cache(
        lambda: predict_classes(job, Bundle.open(job.store.path(bundle)), every_class)
    )
    compared: set[int] = set()  # One version may have several aliases.
    for alias, version in champions.items():
        if version.bundle == bundle or version.number in compared:
            continue
        compared.add(version.number)
        simulated_champion = version.tags["simulated"] == "True"
        if job.data.simulated and not simulated_champion:
            raise _Refused("A model of simulated data does not replace one of real data.")
        if simulated_champion and not job.data.simulated:
            continue
        title = f"{_TITLES[alias]}, version {version.number}"
        try:
            champion, classes = open_champion(job, version)
            fair = fair_clips(job, champion, classes)
        except StorageError:
            raise
        except UserError as error:
            raise _Refused(f"The model cannot be compared with {title}. {error}") from None
        if fair.any():
            predictions = predict_challenger(), predict_classes(job, champion, classes)
            for comparison in compare(*predictions, job.data, fair, job.recipe.promote):
                yield {"against": title, **asdict(comparison), "lost": comparison.lost}


def compare(
    challenger: PredictedClasses,
    champion: PredictedClasses,
    data: Dataset,
    fair: NDArray[np.bool_],
    margins: PromotionSettings,
) -> Iterator[Comparison]:
    """Compare accuracy overall, in each class and on each USV, over the `fair` validation clips."""
    clips = data.labelled("val")
    labels, groups = data.clips.label[clips], data.clips.group[clips]
    samples = data.views(clips).max(1)  # one clip for each multi-view sample
    correct = [model.fleet == labels[samples] for model in (challenger, champion)]
    subsets = [(_OVERALL, correct, groups[samples], fair[samples], margins.margin)]
    for label, name in enumerate(data.classes):
        mask = (fair & (labels == label))[samples]
        subsets.append((f"in {name}", correct, groups[samples], mask, margins.class_margin))
    for usv, name in enumerate(data.usvs):
        correct = [model.usvs[usv] == labels for model in (challenger, champion)]
        mask = fair & data.recorded_by(usv, clips)
        subsets.append((f"on {name}", correct, groups, mask, margins.usv_margin))
    for about, correct, group, mask, margin in subsets:
        if mask.any():
            new, old = (hits[mask].astype(float) for hits in correct)
            bounds = paired_interval(new - old, group[mask], _COMPARISON_SIGNIFICANCE)
            count = len(np.unique(group[mask]))
            yield Comparison(about, float(new.mean()), float(old.mean()), margin, count, *bounds)


def _judge(comparisons: list[dict[str, Any]], evidence: str) -> Verdict:
    """One lost comparison fails the challenger. The reason names the first champion to beat it."""
    losses = [row for row in comparisons if row["lost"]]
    champion = (losses or comparisons)[0]["against"]
    quoted = [row for row in losses if row["against"] == champion] or comparisons[:1]
    figures = "; ".join(
        f"{row['challenger']:.1%} against {row['rival']:.1%} {row['about']} "
        f"({row['groups']} groups, margin {row['margin']:.0%})"
        for row in quoted[:_MAX_QUOTED_COMPARISONS]
    )
    if losses:
        return Verdict(False, f"Worse than {champion}: {figures}.")
    return Verdict(True, f"{evidence} No worse than {champion}: {figures}.")


def _earned_aliases(comparisons: list[dict[str, Any]]) -> list[str]:
    """No margin applies to `best` and `floor`, so that small losses cannot add up over versions."""
    behind = {row["about"] for row in comparisons if row["challenger"] < row["rival"]}
    earned = {CHAMPION: True, BEST: _OVERALL not in behind, FLOOR: not behind}
    return [alias for alias in earned if earned[alias]]
