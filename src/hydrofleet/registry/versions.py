"""Model versions, in MLflow's registry. A version points at a bundle in the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from hydrofleet.errors import UserError
from hydrofleet.registry.database import MODEL
from hydrofleet.registry.tracking import connect, is_tracked
from hydrofleet.storage.store import Store

CHAMPION = "champion"
BEST = "best"  # the champion with the best overall score so far
FLOOR = "floor"  # the latest champion that lost no accuracy in any class or on any USV
ALIASES = CHAMPION, BEST, FLOOR
_PREVIOUS_TAG = "previous_champion"


@dataclass(frozen=True)
class Version:
    number: int
    tags: dict[str, str]

    @property
    def bundle(self) -> str:
        """The bundle's entry in the store. Unlike an address, it holds if the store is moved."""
        return self.tags["bundle"]


def create_model(store: Store) -> None:
    client = connect(store)
    if not client.search_registered_models(f"name = '{MODEL}'"):
        client.create_registered_model(MODEL)


def register(store: Store, bundle: str, *, run_id: str, tags: Mapping[str, Any]) -> Version:
    """Register the run's version, unless an earlier attempt has. Call under `store.exclusive`."""
    create_model(store)
    client = connect(store)
    if existing := client.search_model_versions(f"name = '{MODEL}' AND run_id = '{run_id}'"):
        version = existing[0]
    else:
        tags = {"bundle": bundle} | {name: str(value) for name, value in tags.items()}
        version = client.create_model_version(MODEL, store.address(bundle), run_id, tags)
    return Version(int(version.version), dict(version.tags))


def tag_version(store: Store, version: Version, tags: Mapping[str, Any]) -> None:
    for name, value in tags.items():
        connect(store).set_model_version_tag(MODEL, str(version.number), name, str(value))


def aliased_versions(store: Store) -> dict[str, Version]:
    """The versions that a challenger must be no worse than, by their aliases."""
    registered = _registered_model(store)
    aliases = registered.aliases if registered else {}
    return {name: find_version(store, str(aliases[name])) for name in ALIASES if name in aliases}


def set_champion(store: Store, version: Version, aliases: Sequence[str] = ALIASES) -> None:
    """Point `aliases` at `version`, and note whom it replaced. Call under `store.exclusive`."""
    if (champion := aliased_versions(store).get(CHAMPION)) and champion.number != version.number:
        tag_version(store, version, {_PREVIOUS_TAG: champion.number})
    _set_aliases(store, version, aliases)


def restore_champion(store: Store, version: Version) -> None:
    """Move every alias to an earlier champion, so that later champions no longer count."""
    _set_aliases(store, version, ALIASES)


def previous_champion(store: Store) -> Version:
    champion = find_version(store, CHAMPION)
    if _PREVIOUS_TAG not in champion.tags:
        raise UserError(f"Version {champion.number} replaced no champion, so there is no way back.")
    return find_version(store, champion.tags[_PREVIOUS_TAG])


def bundle_entry(store: Store, model: str) -> str:
    version = find_version(store, model)
    if not (store.root / version.bundle).exists() and not store.has(version.bundle):
        address = store.address(version.bundle)
        raise UserError(f"Version {version.number} has lost its files, {address}. Restore them.")
    return version.bundle


def find_version(store: Store, model: str) -> Version:
    registered = _registered_model(store)
    if not registered or not registered.latest_versions:
        location = store.bucket or store.root
        raise UserError(f"No model in {location} yet. Train one with `hydrofleet run DATA`.")
    latest = max(registered.latest_versions, key=lambda version: int(version.version))
    wanted = str({"latest": latest.version, **registered.aliases}.get(model.lower(), model))
    if wanted.lower() == CHAMPION:
        raise UserError(
            f"No model has been promoted to champion. Version {latest.version}: "
            f"{latest.tags.get('reason', '')} To use it anyway, ask for latest, as in "
            "--model latest."
        )
    query = f"name = '{MODEL}' AND version_number = {wanted}"
    is_number = wanted.isascii() and wanted.isdigit() and len(wanted) < 10
    if not (matches := is_number and connect(store).search_model_versions(query)):
        raise UserError(
            f"No model {model!r}. Use champion, latest or a version from 1 to {latest.version}."
        )
    return Version(int(wanted), dict(matches[0].tags))


def _set_aliases(store: Store, version: Version, aliases: Sequence[str]) -> None:
    for alias in aliases:
        connect(store).set_registered_model_alias(MODEL, alias, str(version.number))


def _registered_model(store: Store) -> Any:
    try:
        return connect(store).get_registered_model(MODEL) if is_tracked(store) else None
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
