"""Finding a version's bundle without MLflow, which a boat lacks and which is slow to import.

MLflow has no light client, so this reads its tables. A copy of the aliases would go stale when
someone moves one in MLflow's UI. If the query fails, MLflow is asked.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from hydrofleet.registry.database import DATABASE, MODEL
from hydrofleet.storage.store import Store

_BUNDLE_QUERY = """
    SELECT tags.value FROM model_versions JOIN model_version_tags AS tags USING (name, version)
    WHERE name = :model AND tags.key = 'bundle' AND current_stage != 'Deleted_Internal' AND (
        :wanted IN ('latest', CAST(version AS TEXT)) OR version IN (
            SELECT version FROM registered_model_aliases WHERE name = :model AND alias = :wanted))
    ORDER BY version DESC LIMIT 1
"""


def find_bundle(store: Store, model: str) -> Path:
    """The folder of `champion`, `latest` or a version number."""
    if not store.bucket and (entry := _look_up(store, model)) and store.has(entry):
        return store.path(entry)
    # This imports MLflow, which asks a server or says what is wrong.
    from hydrofleet.registry.versions import bundle_entry

    return store.path(bundle_entry(store, model))


def _look_up(store: Store, model: str) -> str:
    address = f"{store.address(DATABASE)}?mode=ro"
    parameters = {"model": MODEL, "wanted": ascii(model)[1:-1].lower()}
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        for (entry,) in database.execute(_BUNDLE_QUERY, parameters):
            return entry
    return ""
