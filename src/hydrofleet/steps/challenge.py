"""The rest of the gate, for a model that beats chance: its known clip, and the champions."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle import Bundle
from hydrofleet.card import LEDGER, Card
from hydrofleet.data.feature_cache import FeatureCache, PictureCache
from hydrofleet.data.recording import fold
from hydrofleet.errors import Damaged, StorageError, UserError
from hydrofleet.evaluation.contest import OVERALL, Calls, calls_of, compare
from hydrofleet.formats import read_json
from hydrofleet.hardware import choose_device
from hydrofleet.known_clip import known_label, wrong_answer
from hydrofleet.predictor import Predictor
from hydrofleet.registry import BEST, CHAMPION, FLOOR, Version, bundle_entry, holders
from hydrofleet.steps.featurise import features_of
from hydrofleet.steps.job import GROUP_KEYS, Job

_TITLES = {
    CHAMPION: "the champion",
    BEST: "the best earlier champion",
    FLOOR: "the last champion that lost nothing",
}
_NAMED = 3


class _Refused(Exception):
    pass


def challenge(job: Job, bundle: str, chance: Mapping[str, Any]) -> dict[str, Any]:
    """The `verdict`, the `comparisons` behind it, and the `rivals` that it holds against."""
    rivals, comparisons = holders(job.store), []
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


def open_rival(job: Job, rival: Version) -> Bundle:
    """Its damage is no reason for this run to fail, as a bucket's outage is."""
    try:
        bundle = Bundle.open(job.store.path(bundle_entry(job.store, str(rival.number))))
        bundle.require_whole()
    except Damaged as error:
        raise UserError(str(error)) from None
    return bundle


def _require_known_clip(bundle: Bundle) -> None:
    """Through the graphs that boats run, also where there is a GPU."""
    bundle.require_whole()
    if not known_label(bundle.folder):
        raise _Refused("There is no validation clip that every USV's network gets clearly right.")
    for usv in dict(zip(bundle.card.networks, bundle.card.usvs, strict=True)).values():
        if problem := wrong_answer(Predictor(bundle.folder, usv, cpu=True)):
            raise _Refused(f"From its files, {problem}.")


def _comparisons(job: Job, bundle: str, rivals: Mapping[str, Version]) -> list[dict[str, Any]]:
    calls = cache(lambda entry: _calls(job, Bundle.open(job.store.path(entry))))
    found: list[dict[str, Any]] = []
    for place, (alias, rival) in enumerate(rivals.items()):
        if rival.bundle == bundle or rival in list(rivals.values())[:place]:
            continue
        title = f"{_TITLES[alias]}, version {rival.number}"
        if (rival.tags["simulated"] == "True") != job.data.simulated:
            if job.data.simulated:
                raise _Refused("A model of simulated data does not replace one of real data.")
            continue
        fair = _fair_clips(job, rival, title)
        each = compare(calls(bundle), calls(rival.bundle), job.data, fair, job.recipe.promote)
        found += [{"against": title, **asdict(own), "lost": own.lost} for own in each]
    return found


def _fair_clips(job: Job, rival: Version, title: str) -> NDArray[np.bool_]:
    """The validation clips of classes that the rival knows, in groups that it did not train on."""
    data = job.data
    try:
        theirs = open_rival(job, rival)
        folder, card = theirs.folder, theirs.card
        _require_same_task(card, job)
    except StorageError:
        raise
    except UserError as error:
        raise _Refused(f"It cannot be compared with {title}. {error}") from None
    sides, known = read_json(folder / LEDGER)["sides"], set(map(fold, card.classes))
    groups = read_json(job.store.path(job.dataset) / GROUP_KEYS)["groups"]
    unseen = [int(group) for group, keys in groups.items() if "train" not in map(sides.get, keys)]
    labels = [label for label, name in enumerate(data.classes) if fold(name) in known]
    clips = data.labelled("val")
    fair = np.isin(data.clips.group[clips], unseen) & np.isin(data.clips.label[clips], labels)
    if not fair[data.views(clips).max(1)].any():
        raise _Refused(
            f"It cannot be compared with {title}, which trained on these validation groups."
        )
    return fair


def _require_same_task(card: Card, job: Job) -> None:
    if card.front_end.sees != job.recipe.front_end.sees:
        raise UserError("One is for images and the other for audio.")
    if lacking := [own for own in card.classes if fold(own) not in map(fold, job.data.classes)]:
        raise UserError(f"This one lacks the classes {', '.join(lacking[:10])}.")


def _calls(job: Job, bundle: Bundle) -> Calls:
    """Through the bundle's own front end."""
    # The step that promotes has no GPU, and may have to judge again.
    asked = job.recipe.model_copy(update={"device": job.recipe.device.replace("cuda", "auto")})
    front_end, device = bundle.card.front_end, choose_device(asked)
    features = (
        PictureCache(job.store, job.data.clips, front_end)
        if front_end.sees
        else FeatureCache(job.store, job.data.clips, front_end, features_of(job).noise)
    )
    features.fill(job.data.labelled("val"), device)
    return calls_of(bundle, job.data, features, device)


def _judged(comparisons: list[dict[str, Any]], beats_chance: str) -> dict[str, Any]:
    first = next((own for own in comparisons if own["lost"]), comparisons[0])
    lost = [own for own in comparisons if own["lost"] and own["against"] == first["against"]]
    figures = "; ".join(
        f"{own['challenger']:.1%} against {own['rival']:.1%} {own['about']} "
        f"(margin {own['margin']:.0%})"
        for own in (lost or [first])[:_NAMED]
    )
    if lost:
        return {"passed": False, "reason": f"Worse than {first['against']}: {figures}."}
    return {
        "passed": True,
        "reason": f"{beats_chance} No worse than {first['against']}: {figures}.",
    }
