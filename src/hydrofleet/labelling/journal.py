"""The windows that have been labelled so far, so that a batch goes on where it was stopped."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from hydrofleet.formats import digest, read_json, write_json
from hydrofleet.locations import Location, version_of
from hydrofleet.predictor import Heard
from hydrofleet.store import Store

_PAGE_WINDOWS = 240


def journalled(
    store: Store,
    folder: str,
    path: Location,
    listen: Callable[[int], Iterator[Heard]],
    faults: list[str],
) -> Iterator[Heard]:
    """The file's pages, and then what `listen` adds after that many windows, as further pages.

    `listen` fills `faults`. A file that has changed has other pages.
    """
    name = digest(version_of(path))
    pages = (f"{folder}/{name}-{number}.json" for number in count())
    done = 0
    while store.has(page := next(pages)):
        kept = read_json(store.path(page))
        for start, end, blank, novelty, logits in kept["windows"]:
            yield Heard(start, end, blank, np.array(logits, np.float32), novelty)
        done += len(kept["windows"])
        if kept["last"]:
            faults += kept["faults"]
            return

    def keep(*, last: bool) -> None:
        with store.writing(page) as partial:
            write_json(partial, {"windows": rows, "last": last, "faults": faults})

    rows = []
    for heard in listen(done):
        rows.append((heard.start, heard.end, heard.blank, heard.novelty, heard.logits.tolist()))
        if len(rows) == _PAGE_WINDOWS:
            keep(last=False)
            page, rows = next(pages), []
        yield heard
    keep(last=True)
