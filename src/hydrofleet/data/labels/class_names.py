"""Catching a typo in a label before it becomes a class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations
from unicodedata import east_asian_width

from rapidfuzz.distance import OSA

from hydrofleet.data.recording import Recording
from hydrofleet.errors import UserError
from hydrofleet.util.names import normalise_name

_RARER = 2  # times. A typo may be copied down a column, but stays rarer than the right name
_LONG_WORD = 8  # letters. A word of this length may have two wrong letters
# Small differences that are meant: "Type 1", "Class A", "Type II", "No vessel", "Unladen".
_DELIBERATE = re.compile(r"\d+|(?<![^\W_])(\w|[ivx]+)(?![^\W_])|^(no[nt]?[ _-]*|un)")


def require_no_typos(recordings: Iterable[Recording], classes: Sequence[str]) -> None:
    """Every label must be one of `classes` or, if none are given, unlike any commoner label."""
    files = defaultdict(set)
    for recording in recordings:
        if recording.label:
            files[recording.label].add(str(recording.path))
    if classes:
        for label in files:
            if normalise_name(label) not in map(normalise_name, classes):
                raise UserError(
                    f"{min(files[label])} is labelled {label}, which is not in data.classes. "
                    "Correct the label, or add it there."
                )
        return
    for rare, common in permutations(sorted(files, key=lambda label: len(files[label])), 2):
        few, many = len(files[rare]), len(files[common])
        if _is_same_name(rare, common) or (_RARER * few <= many and is_typo(rare, common)):
            raise UserError(
                f"The label {rare} ({few:,} of the files, such as {min(files[rare])}) looks like "
                f"a slip for {common} ({many:,}). Correct it or, if both are classes, list all "
                "the classes in data.classes."
            )


def is_typo(rare: str, common: str) -> bool:
    """Whether `rare` looks like `common`, mistyped."""
    if _is_same_name(rare, common):
        return True
    if _DELIBERATE.sub("", normalise_name(rare)) == _DELIBERATE.sub("", normalise_name(common)):
        return False
    typed, meant = _words_not_in(rare, common), _words_not_in(common, rare)
    # In an acronym such as LNG, and in Chinese or Japanese, one character is a whole word.
    is_acronym = typed.isupper() and meant.isupper() and len(meant) <= 4
    if is_acronym or len(meant) < 3 or "W" in map(east_asian_width, meant):
        return False
    return OSA.distance(_letters(typed), _letters(meant)) <= 1 + (len(meant) >= _LONG_WORD)


def _is_same_name(one: str, other: str) -> bool:
    short, long = sorted(map(_letters, (one, other)), key=len)
    return long in (short, *(short + word for word in ("ship", "boat", "vessel") if len(short) > 2))


def _letters(name: str) -> str:
    """Normalise a name, so that "Ro-Ro" equals "roro" and "Ferries" equals "ferry"."""
    joined = re.sub(r"(?<=\D)[\s_.-]+(?=.)|[.,;]$", "", normalise_name(name))
    return re.sub(r"(?<=\w{3})s$", "", re.sub("ies$", "y", joined))


def _words_not_in(name: str, other: str) -> str:
    """The words of `name` that `other` lacks, joined together."""
    words, other_words = re.split(r"[\s_-]+", name), re.split(r"[\s_-]+", normalise_name(other))
    return "".join(word for word in words if normalise_name(word) not in other_words)
