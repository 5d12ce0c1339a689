"""From the registry to the fleet."""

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
from hydrofleet_serving.deployment.rollout import PENDING, RolloutFailed, roll_out

_FATE, _FAILED = "deployment", "failed: "


def release_of(store: Store, version: versions.Version, fleet_file: str) -> Release:
    fleet = read_fleet(locate(fleet_file))
    if not store.bucket:
        raise UserError(
            "USVs fetch their model from S3. Train with HYDROFLEET_STORE set to a bucket."
        )
    known = list(map(normalise_name, read_metadata(find_bundle(store, str(version.number))).usvs))
    if new := [own for own in fleet.names if normalise_name(own) not in known]:
        raise UserError(
            f"Version {version.number} was not trained for {', '.join(new)}. "
            f"Train with --fleet {fleet_file}."
        )
    release = Release(fleet, version.number, store.address(version.bundle), fuses=len(known) > 1)
    release.manifests(fleet.usvs[0])  # which refuses a fleet that cannot link
    return release


def deploy_version(
    store: Store, version: versions.Version, fleet_file: str, timeout: float
) -> dict[str, str]:
    """Returns each USV's state, which the version's tags keep too."""
    try:
        states = roll_out(release_of(store, version, fleet_file), timeout=timeout)
    except RolloutFailed as error:
        versions.tag_version(store, version, {_FATE: f"{_FAILED}{error}"})
        raise
    pending = [name for name, state in states.items() if state == PENDING]
    versions.tag_version(
        store, version, {_FATE: f"pending on {', '.join(pending)}"[:4_000] if pending else "ready"}
    )
    return states


def deploy_champion(fleet_file: str) -> None:
    """A champion that has failed is not tried again unwatched, as each try takes a USV down."""
    store = open_store()
    champion = versions.aliased_versions(store).get(versions.CHAMPION)
    if not (fleet_file and champion):
        log.info("nothing to deploy, as there is no %s", "champion" if fleet_file else "fleet file")
    elif (fate := champion.tags.get(_FATE, "")).startswith(_FAILED):
        raise UserError(
            f"{fate.removeprefix(_FAILED)} Then run `hydrofleet deploy` or `hydrofleet rollback`."
        )
    else:
        deploy_version(store, champion, fleet_file, READY_SECONDS)
