"""The rest of the gate, for a model that beats chance: its known clip, and the champions."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.config.settings import FrontEnd
from hydrofleet.data.cues import BAND_EDGES
from hydrofleet.data.feature_cache import open_features
from hydrofleet.errors import StorageError, UserError
from hydrofleet.inference.golden_sample import golden_label, golden_sample_error
from hydrofleet.inference.predictor import Predictor
from hydrofleet.models.hardware import choose_device
from hydrofleet.promotion.comparison import OVERALL, PredictedClasses, compare, predict_classes
from hydrofleet.promotion.renamed_classes import NO_CLASS, present_classes
from hydrofleet.registry.versions import BEST, CHAMPION, FLOOR, Version, aliased_versions
from hydrofleet.runs.earlier_versions import is_new_to, open_version
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import GROUP_KEYS, Job
from hydrofleet.storage.formats import read_json

_TITLES = {
    CHAMPION: "the champion",
    BEST: "the best earlier champion",
    FLOOR: "the last champion that lost nothing",
}
_NAMED = 3


class _Refused(Exception):
    pass


def decide_promotion(job: Job, bundle: str, chance: Mapping[str, Any]) -> dict[str, Any]:
    """The `verdict`, the `comparisons` behind it, and the `rivals` that it holds against."""
    rivals, comparisons = aliased_versions(job.store), []
    verdict = dict(chance)
    if verdict["passed"]:
        try:
            _require_known_clip(Bundle.open(job.store.path(bundle)))
            comparisons = _comparisons(job, bundle, rivals)
        except _Refused as refusal:
            verdict = {"passed": False, "reason": str(refusal)}
    if comparisons:
        verdict = _judged(comparisons, verdict["reason"])
    behind = {own["about"] for own in comparisons if own["challenger"] < own["rival"]}
    earned = {CHAMPION: True, BEST: OVERALL not in behind, FLOOR: not behind}
    return {
        "verdict": verdict,
        "comparisons": comparisons,
        "rivals": {alias: own.number for alias, own in rivals.items()},
        "aliases": [alias for alias in earned if earned[alias]],
    }


def _require_known_clip(bundle: Bundle) -> None:
    """Through the graphs that boats run, also where there is a GPU."""
    bundle.require_whole()
    if not golden_label(bundle.folder):
        raise _Refused("There is no validation clip that every USV's network gets clearly right.")
    for usv in dict(zip(bundle.metadata.networks, bundle.metadata.usvs, strict=True)).values():
        if problem := golden_sample_error(Predictor(bundle.folder, usv, cpu=True)):
            raise _Refused(f"From its files, {problem}.")


def _comparisons(job: Job, bundle: str, rivals: Mapping[str, Version]) -> list[dict[str, Any]]:
    every_class = list(range(len(job.data.classes)))
    ours = cache(lambda: _calls(job, Bundle.open(job.store.path(bundle)), every_class))
    found: list[dict[str, Any]] = []
    for place, (alias, rival) in enumerate(rivals.items()):
        if rival.bundle == bundle or rival in list(rivals.values())[:place]:
            continue
        title = f"{_TITLES[alias]}, version {rival.number}"
        if (rival.tags["simulated"] == "True") != job.data.simulated:
            if job.data.simulated:
                raise _Refused("A model of simulated data does not replace one of real data.")
            continue
        try:
            theirs = open_version(job, rival)
            if theirs.metadata.front_end.modality is not job.recipe.front_end.modality:
                raise UserError("One is for images and the other for audio.")
            classes = present_classes(theirs, job.data, job.store)
            fair = _fair_clips(job, theirs, classes)
        except StorageError:
            raise
        except UserError as error:
            raise _Refused(f"It cannot be compared with {title}. {error}") from None
        if fair.any():
            each = compare(ours(), _calls(job, theirs, classes), job.data, fair, job.recipe.promote)
            found += [{"against": title, **asdict(own), "lost": own.lost} for own in each]
    return found


def _fair_clips(job: Job, rival: Bundle, classes: list[int]) -> NDArray[np.bool_]:
    """The validation clips of the rival's `classes`, in groups that it did not train on.

    If there are none, that is a refusal, unless the rival's own split has turned out to leak.
    """
    data, ledger = job.data, read_json(rival.folder / LEDGER)["sides"]
    groups = read_json(job.store.path(job.dataset) / GROUP_KEYS)["groups"]
    sides = {int(group): set(map(ledger.get, keys)) - {None} for group, keys in groups.items()}
    unseen = [group for group in sides if "train" not in sides[group]]
    clips = data.labelled("val")
    fair = np.isin(data.clips.group[clips], unseen) & np.isin(data.clips.label[clips], classes)
    if fair[data.views(clips).max(1)].any():
        return fair
    if all(len(reached) < 2 for reached in sides.values()):
        raise UserError("That one trained on these validation groups.")
    return np.zeros_like(fair)


def _calls(job: Job, bundle: Bundle, classes: list[int]) -> PredictedClasses:
    """Through the bundle's own front end."""
    # The step that promotes has no GPU, and may have to judge again.
    asked = job.recipe.model_copy(update={"device": job.recipe.device.replace("cuda", "auto")})
    front_end, device = _within_common_band(job, bundle, classes), choose_device(asked)
    features = open_features(job.store, job.data.clips, front_end, features_of(job).noise)
    features.fill(job.data.labelled("val"), device)
    return predict_classes(bundle, classes, job.data, features, device)


def _within_common_band(job: Job, bundle: Bundle, classes: list[int]) -> FrontEnd:
    """An earlier model may not win by a bandwidth that gave one of its classes away."""
    front_end, data = bundle.metadata.front_end, job.data
    given_away = [cue["label"] for cue in job.summary["cues"] if cue["trait"] in BAND_EDGES]
    if not any(data.classes.index(label) in classes for label in given_away):
        return front_end
    # If most of a class's recordings are new, the cue may have come with them.
    new, labels = is_new_to(bundle, job), data.clips.label
    if any(new[labels == label].mean() > 0.5 for label in set(classes) - {NO_CLASS}):
        return front_end
    limits = {name: hertz for name, hertz in job.recipe.front_end.band.items() if hertz}
    return front_end.model_copy(update=limits)


def _judged(comparisons: list[dict[str, Any]], beats_chance: str) -> dict[str, Any]:
    first = next((own for own in comparisons if own["lost"]), comparisons[0])
    lost = [own for own in comparisons if own["lost"] and own["against"] == first["against"]]
    figures = "; ".join(
        f"{own['challenger']:.1%} against {own['rival']:.1%} {own['about']} "
        f"({own['groups']} groups, margin {own['margin']:.0%})"
        for own in (lost or [first])[:_NAMED]
    )
    if lost:
        return {"passed": False, "reason": f"Worse than {first['against']}: {figures}."}
    return {
        "passed": True,
        "reason": f"{beats_chance} No worse than {first['against']}: {figures}.",
    }
