"""Taking a data set in: store its clips, split it, and say whether it can be trained on."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.ledger import Ledger
from hydrofleet.data.recording import Listing, Recording, Skipped
from hydrofleet.data.shards import Stored, store_recordings
from hydrofleet.data.splits import Sides, split_recordings
from hydrofleet.data.summary import summarise
from hydrofleet.errors import UserError
from hydrofleet.settings import Recipe
from hydrofleet.store import Store, read_json

LEDGER = "ledger.json"
MAX_CLASSES = 200
MAX_USVS = 256


@dataclass(frozen=True)
class Intake:
    stored: list[Stored]
    skipped: list[Skipped]
    split: Sides

    def summary(self) -> dict[str, Any]:
        return summarise(self.stored, self.skipped, self.split)

    def require_trainable(self) -> None:
        require_classes((item.recording for item in self.stored), self.skipped)
        labelled = [
            (item.recording.label, group, side)
            for item, group, sides in zip(
                self.stored, self.split.groups, self.split.sides, strict=True
            )
            for side in set(sides)
            if item.recording.label
        ]
        classes = {label for label, _, _ in labelled}
        if untrained := classes - {label for label, _, side in labelled if side == "train"}:
            raise UserError(
                f"The split has no training rows of {', '.join(sorted(untrained))}. Add some."
            )
        if {"val", "test"} <= {side for _, _, side in labelled}:
            return
        groups = {
            label: len({g for own, g, _ in labelled if own == label}) for label in sorted(classes)
        }
        has = ", ".join(f"{label} has {count}" for label, count in groups.items())
        if self.split.by == "given":
            raise UserError(
                "The manifest's split leaves no labelled recordings for validation or for testing, "
                "and too few vessels to draw them from. Mark some labelled rows val and some test."
            )
        if self.split.kept and max(groups.values()) >= 3:
            raise UserError(
                f"Too few vessels are left to hold out ({has}), as earlier runs in this store "
                "trained on them. Label new vessels, or start a new HYDROFLEET_HOME."
            )
        raise UserError(
            "Too few vessels to split: training, validation and testing each need their own, so a "
            f"class needs three vessels or unrelated recordings, and {has}. Add recordings of "
            "other vessels."
        )


def inspect(data: Path, store: Store, recipe: Recipe) -> dict[str, Any]:
    """A summary of `data` and its likely split. "problem" is why `run` would refuse it."""
    listing = list_recordings(data)
    with store.transaction():
        intake = take_in(listing, store, recipe)
    problem = None
    try:
        intake.require_trainable()
    except UserError as error:
        problem = str(error)
    return intake.summary() | {"problem": problem}


def take_in(listing: Listing, store: Store, recipe: Recipe) -> Intake:
    """Call inside a transaction. The store's ledger is read and not written."""
    stored, skipped = store_recordings(listing, store, channel=recipe.audio.channel)
    ledger: Ledger = read_json(store.path(LEDGER))["sides"] if store.has(LEDGER) else {}
    return Intake(stored, skipped, split_recordings(stored, recipe.split, ledger))


def require_classes(recordings: Iterable[Recording], skipped: Iterable[Skipped] = ()) -> None:
    classes = sorted({recording.label for recording in recordings} - {""})
    if len(classes) > MAX_CLASSES:
        raise UserError(f"The data has {len(classes):,} classes. The limit is {MAX_CLASSES}.")
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no labels"
        lost = list(skipped)
        cause = (
            f" Skipped files: {len(lost)}, such as {lost[0].path} ({lost[0].reason})."
            if lost
            else ""
        )
        raise UserError(
            f"Training needs at least two classes, and the usable recordings have {found}.{cause} "
            "Put each class in its own sub-folder, or fill in the manifest's label column."
        )
