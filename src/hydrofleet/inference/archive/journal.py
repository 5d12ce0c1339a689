"""Saving predictions as they are made, so that a stopped batch resumes where it was."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from hydrofleet.errors import Damaged
from hydrofleet.inference.predictor import Prediction
from hydrofleet.storage.formats import digest, read_json, write_json
from hydrofleet.storage.locations import Location, version_of
from hydrofleet.storage.store import Store

_PAGE_WINDOWS = 240
# A failed download looks like the end of the file until it is closed, so the last windows wait.
_HELD_BACK = 3


def journalled(
    store: Store,
    folder: str,
    path: Location,
    predict: Callable[[int], Iterator[Prediction]],
    faults: list[str],
) -> Iterator[Prediction]:
    """Yield the file's saved predictions, and then yield and save those of `predict(skip)`.

    `predict` appends to `faults`. The pages of a file that has changed since are not used.
    """
    name = digest(version_of(path))
    pages = (f"{folder}/{name}-{number}.json" for number in count())
    done = 0
    while store.has(page := next(pages)):
        try:
            saved = read_json(store.path(page))
        except Damaged:
            break
        for start, end, blank, novelty, logits, origin in saved["windows"]:
            logits = np.array(logits, np.float32)
            yield Prediction(start, end, blank, logits, novelty, origin=origin)
        done += len(saved["windows"])
        if saved["last"]:
            faults += saved["faults"]
            return

    def save(windows: list[Any], *, last: bool) -> None:
        with store.writing(page) as partial:
            write_json(partial, {"windows": windows, "last": last, "faults": faults})

    rows = []
    for prediction in predict(done):
        row = prediction.start, prediction.end, prediction.blank, prediction.novelty
        rows.append((*row, prediction.logits.tolist(), prediction.origin))
        if len(rows) == _PAGE_WINDOWS + _HELD_BACK:
            save(rows[:_PAGE_WINDOWS], last=False)
            page, rows = next(pages), rows[_PAGE_WINDOWS:]
        yield prediction
    save(rows, last=True)
