"""Deploying a version from the registry to the fleet, and recording the outcome in its tags."""

from hydrofleet.bundle.metadata import read_metadata
from hydrofleet.errors import UserError
from hydrofleet.fleet.file import read_fleet
from hydrofleet.registry import versions
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.locations import locate
from hydrofleet.storage.store import Store, open_store
from hydrofleet.util.names import normalise_name
from hydrofleet.util.progress import log
from hydrofleet_serving.deployment import READY_SECONDS
from hydrofleet_serving.deployment.manifests import Release
from hydrofleet_serving.deployment.rollout import roll_out
from hydrofleet_serving.deployment.targets import PENDING, RolloutFailed

_OUTCOME_TAG, _FAILED = "deployment", "failed: "


def release_of(store: Store, version: versions.Version, fleet_file: str) -> Release:
    fleet = read_fleet(locate(fleet_file))
    if not store.bucket:
        raise UserError(
            "USVs fetch their model from S3. Train with HYDROFLEET_STORE set to a bucket."
        )
    metadata = read_metadata(find_bundle(store, str(version.number)))
    trained_for = set(map(normalise_name, metadata.usvs))
    if missing := [name for name in fleet.names if normalise_name(name) not in trained_for]:
        raise UserError(
            f"Version {version.number} was not trained for {', '.join(missing)}. "
            f"Train with --fleet {fleet_file}."
        )
    address = store.address(version.bundle)
    release = Release(fleet, version.number, address, store.bucket, fuses=metadata.fuses)
    release.fleet_file()  # this refuses a fleet whose USVs cannot reach each other
    return release


def deploy_version(
    store: Store, version: versions.Version, fleet_file: str, timeout: float
) -> dict[str, str]:
    """Roll the version out, and return each USV's state."""
    try:
        states = roll_out(release_of(store, version, fleet_file), timeout=timeout)
    except RolloutFailed as error:
        versions.tag_version(store, version, {_OUTCOME_TAG: f"{_FAILED}{error}"})
        raise
    pending = [name for name, state in states.items() if state == PENDING]
    outcome = f"pending on {', '.join(pending)}"[:4_000] if pending else "ready"
    versions.tag_version(store, version, {_OUTCOME_TAG: outcome})
    return states


def deploy_champion(fleet_file: str) -> None:
    """A champion that failed is not retried automatically, as each attempt takes a USV down."""
    store = open_store()
    champion = versions.aliased_versions(store).get(versions.CHAMPION)
    if not (fleet_file and champion):
        log.info("nothing to deploy, as there is no %s", "champion" if fleet_file else "fleet file")
    elif (outcome := champion.tags.get(_OUTCOME_TAG, "")).startswith(_FAILED):
        reason = outcome.removeprefix(_FAILED)
        raise UserError(f"{reason} Then run `hydrofleet deploy` or `hydrofleet rollback`.")
    else:
        deploy_version(store, champion, fleet_file, READY_SECONDS)
