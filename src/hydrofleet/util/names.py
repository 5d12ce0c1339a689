"""Names as people type them: of classes, vessels and USVs."""

import re
import unicodedata

BACKGROUND = "Background"
NO_VESSEL = {"background", "ambient", "noise", "none", "no ship"}  # normalised labels
# The ways in which people and programs write "not known". The model itself predicts `unknown`.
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
    """A key that is equal for spellings that differ only in case, spacing or character width."""
    return tidy_name(unicodedata.normalize("NFKC", name)).casefold()


def tidy_name(name: str) -> str:
    """Undo stray spaces, and the changes that spreadsheets make to a name."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    name = re.sub("^'(?=[=+@-])", "", name)  # the apostrophe that escapes a formula
    # An MMSI comes out of pandas as 316001234.0, and out of a spreadsheet as 316,001,234.
    if re.fullmatch(r"\d{3}([,. ]\d{3}){2}", name):
        return re.sub(r"\D", "", name)
    return name[:-2] if re.fullmatch(r"\d+\.0", name) else name


def is_blank(name: str) -> bool:
    return not name.strip() or normalise_name(name) in _BLANKS


def printable(text: str) -> str:
    """Escape control codes, which must not pass from users' files to a terminal or a chart."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
