"""Names as people type them: of classes, vessels and USVs."""

import re
import unicodedata

BACKGROUND = "Background"
NO_VESSEL = {"background", "ambient", "noise", "none", "no ship"}  # as labels, folded
# How people and programs write "not known". `unknown` is also the model's own word for it.
_BLANKS = {
    "unlabelled",
    "unlabeled",
    "unknown",
    "n/a",
    "#n/a",
    "na",
    "<na>",
    "nan",
    "null",
    "-",
    "?",
}


def normalise_name(name: str) -> str:
    """The form in which two spellings of a name are equal, whatever their case and width."""
    return tidy_name(unicodedata.normalize("NFKC", name)).casefold()


def tidy_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    name = re.sub("^'(?=[=+@-])", "", name)  # which keeps a name from being a formula
    # An MMSI comes out of pandas as 316001234.0, and out of a spreadsheet as 316,001,234.
    if re.fullmatch(r"\d{3}([,. ]\d{3}){2}", name):
        return re.sub(r"\D", "", name)
    return name[:-2] if re.fullmatch(r"\d+\.0", name) else name


def is_blank(name: str) -> bool:
    return not name.strip() or normalise_name(name) in _BLANKS


def printable(text: str) -> str:
    """Names come from users' files, and must not reach a terminal or a chart as control codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
