"""Labels that say that their author did not know, and so name no class."""

import re
from collections.abc import Container
from dataclasses import replace
from functools import lru_cache

from hydrofleet.data.recording import Listing, Remark
from hydrofleet.util.names import is_blank, normalise_name

# These phrases make a label unsure wherever they are in it.
_HEDGE = re.compile(
    r"\?|\b(not (quite |very |too )?(sure|certain)|un(sure|certain)|no (idea|clue)|hard to \w+"
    r"|(do|can) ?(not|n?'?t) (know|tell|say)|i (think|guess)|(could|might|may) be|maybe|perhaps"
    r"|pr(obabl|esumabl)[ey]|possibl[ey]|(un)?likely|(prob|poss)(?=\W))\b"
)
# These count only as a whole label, since "Unidentified vessel" may be meant as a class.
_NO_CLASS = re.compile(
    r"un(k|clear|identified|determined|decided|classified|confirmed)|indeterminate|ambiguous"
    r"|not (known|clear|identified|labell?ed)|no label|notsure|dunno|idk|tb[cd]|to ?do|skip(ped)?"
    r"|ignored?|bad (audio|file|recording)|too (faint|quiet|noisy)"
    r"|不明|未知|不[确確]定|不知道|[わ分]からない"
)


@lru_cache(1 << 12)
def is_unsure(label: str) -> bool:
    text = normalise_name(label).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = re.sub(r"[_-]", " ", text)
    if _HEDGE.search(text):
        return True
    bare = text.strip(" .!()[]\N{IDEOGRAPHIC FULL STOP}")
    return is_blank(bare) or bool(_NO_CLASS.fullmatch(bare))


def names_two_classes(label: str, classes: Container[str]) -> bool:
    """Whether a label is like "Tanker or Tug". `classes` must be normalised."""
    choices = re.split(r" or | ?[/,;+&] ?", normalise_name(label))
    return len(choices) > 1 and all(choice in classes for choice in choices)


def clear_unsure_labels(listing: Listing) -> None:
    """Make the recordings with an unsure label unlabelled, and flag each such label once."""
    labelled = {recording.label: recording.path for recording in listing.recordings}
    classes = set(map(normalise_name, labelled))
    unsure = {
        label: path
        for label, path in labelled.items()
        if not is_blank(label) and (is_unsure(label) or names_two_classes(label, classes))
    }
    listing.flagged.extend(
        Remark(str(path), f"{label!r} names no one class, so all that has this label is unlabelled")
        for label, path in unsure.items()
    )
    listing.recordings[:] = [
        replace(recording, label="") if recording.label in unsure else recording
        for recording in listing.recordings
    ]
