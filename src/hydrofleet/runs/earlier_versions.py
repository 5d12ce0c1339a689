"""Earlier versions of the model, as a run reads them."""

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.errors import Damaged, UserError
from hydrofleet.registry.versions import Version, bundle_entry
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import read_json


def open_version(job: Job, rival: Version) -> Bundle:
    """Its damage is no reason for this run to fail, as a bucket's outage is."""
    try:
        bundle = Bundle.open(job.store.path(bundle_entry(job.store, str(rival.number))))
        bundle.require_whole()
        bundle.require_matching_front_end()
    except Damaged as error:
        raise UserError(str(error)) from None
    return bundle


def is_new_to(bundle: Bundle, job: Job) -> NDArray[np.bool_]:
    """For each clip, whether the bundle's run lacked its file."""
    known = read_json(bundle.folder / LEDGER)["sides"]
    files = np.array([f"file:{name}" not in known for name in job.load("recordings")["hashes"]])
    return files[job.data.clips.recording]
