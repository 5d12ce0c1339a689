"""Whether a model may become the champion. It reads validation data only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hydrofleet.data.cues import Cue
from hydrofleet.evaluation.chance import ChanceTest


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


def check_evidence(
    tests: Mapping[str, ChanceTest],
    cues: Sequence[Cue] = (),
    *,
    split_by: str,
    shared_groups: int,
    significance: float,
) -> Verdict:
    """Every model in `tests` must beat chance, on a split and on files that give nothing away."""
    if split_by == "clip":
        return Verdict(False, "The split is by clip, so the scores say nothing of unheard vessels.")
    if shared_groups:
        return Verdict(
            False,
            f"The split leaks: {shared_groups} of the vessels, events or recordings lie on more "
            "than one side. Keep each on one side.",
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
    traits = " and ".join(cue.trait for cue in cues if cue.state == "weak")
    evidence = (
        f"{weakest.balanced_accuracy:.0%} balanced accuracy over {weakest.groups} validation "
        f"groups, p = {weakest.p_value:.2g}{traits and f' among files of one {traits}'}"
    )
    if weakest.p_value >= significance:
        return Verdict(
            False, f"No better than chance: {name} has {evidence}, not below {significance:g}."
        )
    return Verdict(True, f"Beats chance: at the weakest, {name} has {evidence}.")
