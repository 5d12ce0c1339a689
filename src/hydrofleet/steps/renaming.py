"""An earlier model's classes, after labels were renamed, merged or corrected."""

from collections import Counter, defaultdict

from hydrofleet.bundle import Bundle
from hydrofleet.card import LEDGER, VALIDATION
from hydrofleet.data.dataset import Dataset
from hydrofleet.data.recording import fold
from hydrofleet.data.unsure import is_unsure
from hydrofleet.errors import UserError
from hydrofleet.formats import file_hash, read_json
from hydrofleet.store import Store

NO_CLASS = -1


def present_classes(earlier: Bundle, data: Dataset, store: Store) -> list[int]:
    """For each of `earlier`'s classes, its number in `data`.

    A name that has gone is followed by its validation audio, to the label that most of that now
    has. One without such audio, like a slip in one label, may go, and gets `NO_CLASS`. So may one
    like "not sure", which never was a class.
    """
    numbers = {fold(name): number for number, name in enumerate(data.classes)}
    gone = [name for name in earlier.card.classes if fold(name) not in numbers]
    before = _validation_labels(earlier, store) if gone else {}
    now = data.shard_labels()
    successors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for shard, name in (before or {}).items():
        successors[name][now.get(shard, "")] += 1
    for name in gone:
        successor = max(successors[name], key=successors[name].__getitem__, default=None)
        if (successor == "" or before is None) and not is_unsure(name):
            raise UserError(
                f"This one lacks the class {name}, and the audio that had that label is gone or "
                "unlabelled. If that is meant, use `hydrofleet promote`."
            )
        numbers[fold(name)] = data.classes.index(successor) if successor else NO_CLASS
    return [numbers[fold(name)] for name in earlier.card.classes]


def _validation_labels(bundle: Bundle, store: Store) -> dict[str, str] | None:
    """By shard. A bundle of format 1 does not hold them, and the store may have its data set."""
    if VALIDATION in bundle.card.files:
        return read_json(bundle.folder / VALIDATION)["labels"]
    for folder in map(store.path, store.names("datasets")):
        if file_hash(folder / LEDGER) == bundle.card.files[LEDGER]:
            data = Dataset.load(folder)
            if data.classes == bundle.card.classes:
                return data.shard_labels("val")
    return None
