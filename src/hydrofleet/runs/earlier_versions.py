"""Earlier versions of the model, as a run reads them."""

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.errors import Damaged, UserError
from hydrofleet.registry.versions import Version, bundle_entry
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import read_json


def open_version(job: Job, version: Version) -> Bundle:
    """Damage is raised as a plain `UserError`: unlike an outage, it need not fail this run."""
    try:
        bundle = Bundle.open(job.store.path(bundle_entry(job.store, str(version.number))))
        bundle.require_whole()
        bundle.require_matching_front_end()
    except Damaged as error:
        raise UserError(str(error)) from None
    return bundle


def is_new_to(bundle: Bundle, job: Job) -> NDArray[np.bool_]:
    """For each clip, whether the bundle's run lacked its file."""
    ledger = read_json(bundle.folder / LEDGER)["sides"]
    is_new = np.array([f"file:{file}" not in ledger for file in job.load("recordings")["hashes"]])
    return is_new[job.data.clips.recording]
