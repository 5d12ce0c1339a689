"""Commands that choose the champion, and put it on the USVs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet.storage.store import Store, open_store
from hydrofleet_cli.options import Json
from hydrofleet_cli.output import show, show_json
from hydrofleet_serving.deployment import READY_SECONDS

if TYPE_CHECKING:
    from hydrofleet.registry.versions import Version

Fleet = Annotated[str, Argument(metavar="FLEET", help="The fleet file.")]
AlsoDeploy = Annotated[
    str | None, Option("--fleet", metavar="FILE", help="Deploy it to this fleet first.")
]
Timeout = Annotated[float, Option(min=1, help="Seconds for a USV to become ready.")]


def setup(
    fleet: Fleet,
    store: Annotated[
        str, Option(envvar="HYDROFLEET_STORE", help="The store's prefix.")
    ] = "s3://hydrofleet",
    recordings: Annotated[str, Option(help="The prefix of the recordings.")] = "s3://recordings",
) -> None:
    """Make the buckets on MinIO, and Secrets with credentials for the pipelines and each USV."""
    from hydrofleet.fleet.file import read_fleet
    from hydrofleet.storage.s3 import SCHEME, S3Path
    from hydrofleet_serving.deployment.access import set_up

    if not (store.startswith(SCHEME) and recordings.startswith(SCHEME)):
        raise UserError("--store and --recordings take s3:// prefixes.")
    folder = set_up(read_fleet(Path(fleet)), S3Path.parse(store), S3Path.parse(recordings))
    show(f"The buckets and users are ready. Now run: kubectl apply --server-side -f {folder}")


def deploy(
    fleet: Fleet,
    model: Annotated[str, Option(help="champion, latest or a version number.")] = "champion",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the manifests, and apply nothing.")
    ] = None,
    timeout: Timeout = READY_SECONDS,
    as_json: Json = False,
) -> None:
    """Put a version on every USV, the first as a canary, as one InferenceService each."""
    from hydrofleet.registry.versions import find_version

    store = open_store()
    version = find_version(store, model)
    if out:
        states = _write(store, version, fleet, out)
    else:
        states = _roll_out(store, version, fleet, timeout)
    _report(version, states, as_json)


def promote(
    model: Annotated[str, Argument(metavar="VERSION", help="A number, or latest.")],
    fleet: AlsoDeploy = None,
    timeout: Timeout = READY_SECONDS,
    as_json: Json = False,
) -> None:
    """Make a version the champion, whatever the gate said of its scores."""
    from hydrofleet.registry import versions

    store = open_store()
    version = versions.find_version(store, model)
    versions.bundle_entry(store, str(version.number))
    if version.tags.get("leaks") == "True":
        raise UserError(
            f"Version {version.number} has a split that leaks, so it is never promoted."
        )
    states = _roll_out(store, version, fleet, timeout) if fleet else {}
    with store.exclusive():
        versions.set_champion(store, version)
    versions.tag_version(store, version, {"promoted_by_hand": True})
    _report(version, states, as_json, f"Version {version.number} is the champion.")


def rollback(
    fleet: AlsoDeploy = None, timeout: Timeout = READY_SECONDS, as_json: Json = False
) -> None:
    """Go back to the champion before this one."""
    from hydrofleet.registry import versions

    store = open_store()
    version = versions.previous_champion(store)
    states = _roll_out(store, version, fleet, timeout) if fleet else {}
    with store.exclusive():
        versions.restore_champion(store, version)
    _report(version, states, as_json, f"Version {version.number} is the champion again.")


def _roll_out(store: Store, version: Version, fleet: str, timeout: float) -> dict[str, str]:
    from hydrofleet_serving.deployment.releases import deploy_version

    return deploy_version(store, version, fleet, timeout)


def _write(store: Store, version: Version, fleet: str, folder: Path) -> dict[str, str]:
    from hydrofleet.config.yaml_files import dump_yaml
    from hydrofleet_serving.deployment.names import slug
    from hydrofleet_serving.deployment.releases import release_of

    release, paths = release_of(store, version, fleet), {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for usv in release.fleet.usvs:
            paths[usv.name] = folder / f"{slug(usv.name)}.yaml"
            paths[usv.name].write_text(dump_yaml(*release.manifests(usv)))
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return {name: str(path) for name, path in paths.items()}


def _report(version: Version, states: dict[str, str], as_json: bool, *lines: str) -> None:
    if as_json:
        show_json({"version": version.number, "usvs": states})
        return
    for line in (
        *(f"{name}, version {version.number}: {own}" for name, own in states.items()),
        *lines,
    ):
        show(line)
