"""Model versions, in MLflow's registry. A version points at a bundle in the store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from hydrofleet.errors import UserError
from hydrofleet.store import Store
from hydrofleet.tracking import connect, is_tracked

MODEL = "hydrofleet"
CHAMPION = "champion"


def register(store: Store, bundle: str, *, run_id: str, tags: Mapping[str, Any]) -> int:
    """A new version. Hold the store's lock."""
    client = connect(store)
    if not client.search_registered_models(f"name = '{MODEL}'"):
        client.create_registered_model(MODEL)
    texts = {"bundle": bundle} | {name: str(value) for name, value in tags.items()}
    return int(client.create_model_version(MODEL, store.address(bundle), run_id, texts).version)


def crown(store: Store, version: int) -> None:
    connect(store).set_registered_model_alias(MODEL, CHAMPION, str(version))


def champion_tags(store: Store) -> dict[str, str] | None:
    try:
        return dict(connect(store).get_model_version_by_alias(MODEL, CHAMPION).tags)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def find_bundle(store: Store, model: str) -> Path:
    """The folder of `champion`, `latest` or a version number."""
    return store.path(bundle_entry(store, model))


def bundle_entry(store: Store, model: str) -> str:
    client = connect(store) if is_tracked(store) else None
    models = client.search_registered_models(f"name = '{MODEL}'") if client else []
    if not client or not models or not models[0].latest_versions:
        raise UserError(f"No model in {store.root} yet. Train one with `hydrofleet run DATA`.")
    latest = max(models[0].latest_versions, key=lambda version: int(version.version))
    names = {"latest": latest.version, **client.get_registered_model(MODEL).aliases}
    wanted = str(names.get(model.lower(), model))
    if wanted.lower() == CHAMPION:
        raise UserError(
            f"No model has been promoted to champion. Version {latest.version}: "
            f"{latest.tags.get('reason', '')} To use it anyway, ask for latest, as in "
            "--model latest."
        )
    query = f"name = '{MODEL}' AND version_number = {wanted}"
    found = (
        wanted.isascii()
        and wanted.isdigit()
        and len(wanted) < 10
        and client.search_model_versions(query)
    )
    if not found:
        raise UserError(
            f"No model {model!r}. Use champion, latest or a version from 1 to {latest.version}."
        )
    # By name and not by address, so that a store can be moved.
    bundle = found[0].tags["bundle"]
    if not (store.root / bundle).exists() and not store.has(bundle):
        raise UserError(
            f"Version {wanted} has lost its files, {store.address(bundle)}. Restore them."
        )
    return str(bundle)
