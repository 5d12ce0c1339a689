"""Whether a model may become the champion. It reads validation data only."""

from collections.abc import Mapping
from dataclasses import dataclass

from hydrofleet.evaluation.chance import ChanceTest


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


def judge(
    tests: Mapping[str, ChanceTest], *, split_by: str, shared_groups: int, significance: float
) -> Verdict:
    """Every model in `tests` must beat chance, on a split that does not leak."""
    if split_by == "clip":
        return Verdict(False, "The split is by clip, so the scores say nothing of unheard vessels.")
    if shared_groups:
        return Verdict(
            False,
            f"The split leaks: {shared_groups} of the vessels, events or recordings lie on more "
            "than one side. Keep each on one side.",
        )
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
    if weakest.p_value >= significance:
        return Verdict(
            False, f"No better than chance: {name} has {evidence}, not below {significance:g}."
        )
    return Verdict(True, f"Beats chance: at the weakest, {name} has {evidence}.")
