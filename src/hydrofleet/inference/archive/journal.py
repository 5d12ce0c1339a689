"""The windows that have been labelled so far, so that a batch goes on where it was stopped."""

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
_DOUBTFUL = 3  # a link that fails looks like the end of the file, until the file is closed


def journalled(
    store: Store,
    folder: str,
    path: Location,
    listen: Callable[[int], Iterator[Prediction]],
    faults: list[str],
) -> Iterator[Prediction]:
    """The file's pages, and then what `listen` adds after that many windows, as further pages.

    `listen` fills `faults`. A file that has changed has other pages.
    """
    name = digest(version_of(path))
    pages = (f"{folder}/{name}-{number}.json" for number in count())
    done = 0
    while store.has(page := next(pages)):
        try:
            kept = read_json(store.path(page))
        except Damaged:
            break
        for start, end, blank, novelty, logits, origin in kept["windows"]:
            yield Prediction(
                start, end, blank, np.array(logits, np.float32), novelty, origin=origin
            )
        done += len(kept["windows"])
        if kept["last"]:
            faults += kept["faults"]
            return

    def keep(windows: list[Any], *, last: bool) -> None:
        with store.writing(page) as partial:
            write_json(partial, {"windows": windows, "last": last, "faults": faults})

    rows = []
    for heard in listen(done):
        logits = heard.logits.tolist()
        rows.append((heard.start, heard.end, heard.blank, heard.novelty, logits, heard.origin))
        if len(rows) == _PAGE_WINDOWS + _DOUBTFUL:
            keep(rows[:_PAGE_WINDOWS], last=False)
            page, rows = next(pages), rows[_PAGE_WINDOWS:]
        yield heard
    keep(rows, last=True)
