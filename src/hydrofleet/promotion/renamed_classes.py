"""An earlier model's classes, after labels were renamed, merged or corrected."""

from collections import Counter, defaultdict

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER, VALIDATION
from hydrofleet.data.dataset import Dataset
from hydrofleet.data.labels.unsure import is_unsure
from hydrofleet.errors import UserError
from hydrofleet.storage.formats import file_hash, read_json
from hydrofleet.storage.store import Store
from hydrofleet.util.names import normalise_name

NO_CLASS = -1


def current_classes(earlier: Bundle, data: Dataset, store: Store) -> list[int]:
    """For each of `earlier`'s classes, its number in `data`.

    A class whose name has gone maps to the label that most of its validation audio now has. It maps
    to `NO_CLASS` if it had no such audio, as with a typo, or was never a class, like "not sure".
    """
    numbers = {normalise_name(name): number for number, name in enumerate(data.classes)}
    gone = [name for name in earlier.metadata.classes if normalise_name(name) not in numbers]
    old_labels = _validation_labels(earlier, store) if gone else {}
    new_labels = data.shard_labels()
    successors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for shard, name in (old_labels or {}).items():
        successors[name][new_labels.get(shard, "")] += 1
    for name in gone:
        successor = max(successors[name], key=successors[name].__getitem__, default=None)
        if (successor == "" or old_labels is None) and not is_unsure(name):
            raise UserError(
                f"The new model lacks the class {name}, and the audio that had that label is gone "
                "or unlabelled. If that is intended, use `hydrofleet promote`."
            )
        numbers[normalise_name(name)] = data.classes.index(successor) if successor else NO_CLASS
    return [numbers[normalise_name(name)] for name in earlier.metadata.classes]


def _validation_labels(bundle: Bundle, store: Store) -> dict[str, str] | None:
    """Each validation shard's label. A bundle of format 1 lacks these, so the store is searched."""
    if VALIDATION in bundle.metadata.files:
        return read_json(bundle.folder / VALIDATION)["labels"]
    for folder in map(store.path, store.names("datasets")):
        if file_hash(folder / LEDGER) == bundle.metadata.files[LEDGER]:
            data = Dataset.load(folder)
            if data.classes == bundle.metadata.classes:
                return data.shard_labels("val")
    return None
