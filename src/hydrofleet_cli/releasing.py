"""The commands that put a model version into use: setup, deploy, promote and rollback."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet.storage.store import Store, open_store
from hydrofleet_cli.options import Json, RegisteredModel
from hydrofleet_cli.output import show, show_json
from hydrofleet_serving.deployment import READY_SECONDS

if TYPE_CHECKING:
    from hydrofleet.registry.versions import Version

_DEPLOY_FIRST_HELP = "First deploy the version to the USVs in this fleet file."
_STORE_HELP = "The s3:// prefix for the store, which holds features, runs and models."
_USVS_ONLY_HELP = "Create no users for the pipelines and MLflow, which have pod identity on EKS."
_OUT_HELP = "Write the Kubernetes manifests into this folder, and apply nothing."

Fleet = Annotated[str, Argument(metavar="FLEET", help="The fleet file, which lists the USVs.")]
DeployFirst = Annotated[str | None, Option("--fleet", metavar="FILE", help=_DEPLOY_FIRST_HELP)]
Timeout = Annotated[float, Option(min=1, help="Seconds to wait for a USV to become ready.")]


def setup(
    fleet: Fleet,
    store: Annotated[str, Option(envvar="HYDROFLEET_STORE", help=_STORE_HELP)] = "s3://hydrofleet",
    recordings: Annotated[str, Option(help="The s3:// prefix for audio.")] = "s3://recordings",
    usvs_only: Annotated[bool, Option("--usvs-only", help=_USVS_ONLY_HELP)] = False,
) -> None:
    """Create buckets and S3 users, and write their credentials as Kubernetes Secrets."""
    from hydrofleet.fleet.file import read_fleet
    from hydrofleet.storage.s3 import SCHEME, S3Path
    from hydrofleet_serving.deployment.access import set_up

    if not (store.startswith(SCHEME) and recordings.startswith(SCHEME)):
        raise UserError("--store and --recordings take s3:// prefixes.")
    prefixes = S3Path.parse(store), S3Path.parse(recordings)
    folder = set_up(read_fleet(Path(fleet)), *prefixes, usvs_only=usvs_only)
    show(f"The buckets and users are ready. Now run: kubectl apply --server-side -f {folder}")


def deploy(
    fleet: Fleet,
    model: RegisteredModel = "champion",
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    timeout: Timeout = READY_SECONDS,
    as_json: Json = False,
) -> None:
    """Roll a model version out to every USV, starting with the first as a canary."""
    from hydrofleet.registry.versions import find_version

    store = open_store()
    version = find_version(store, model)
    if out:
        states = _write_manifests(store, version, fleet, out)
    else:
        states = _roll_out(store, version, fleet, timeout)
    _show_states(version, states, as_json)


def promote(
    model: Annotated[str, Argument(metavar="VERSION", help="A version number, or latest.")],
    fleet: DeployFirst = None,
    timeout: Timeout = READY_SECONDS,
    as_json: Json = False,
) -> None:
    """Make a version the champion, even if its scores failed the promotion gate."""
    from hydrofleet.registry import versions

    store = open_store()
    version = versions.find_version(store, model)
    versions.bundle_entry(store, str(version.number))  # This raises if the bundle is missing.
    if version.tags.get("leaks") == "True":
        raise UserError(
            f"Version {version.number} has a split that leaks, so it is never promoted."
        )
    states = _roll_out(store, version, fleet, timeout) if fleet else {}
    with store.exclusive():
        versions.set_champion(store, version)
    versions.tag_version(store, version, {"promoted_by_hand": True})
    _show_states(version, states, as_json, f"Version {version.number} is the champion.")


def rollback(
    fleet: DeployFirst = None, timeout: Timeout = READY_SECONDS, as_json: Json = False
) -> None:
    """Make the previous champion the champion again."""
    from hydrofleet.registry import versions

    store = open_store()
    version = versions.previous_champion(store)
    states = _roll_out(store, version, fleet, timeout) if fleet else {}
    with store.exclusive():
        versions.restore_champion(store, version)
    _show_states(version, states, as_json, f"Version {version.number} is the champion again.")


def _roll_out(store: Store, version: Version, fleet: str, timeout: float) -> dict[str, str]:
    from hydrofleet_serving.deployment.releases import deploy_version

    return deploy_version(store, version, fleet, timeout)


def _write_manifests(store: Store, version: Version, fleet: str, folder: Path) -> dict[str, str]:
    from hydrofleet.config.yaml_files import dump_yaml
    from hydrofleet_serving.deployment.names import slug
    from hydrofleet_serving.deployment.releases import release_of

    release = release_of(store, version, fleet)
    paths = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for usv in release.fleet.usvs:
            paths[usv.name] = folder / f"{slug(usv.name)}.yaml"
            paths[usv.name].write_text(dump_yaml(*release.manifests(usv)))
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return {name: str(path) for name, path in paths.items()}


def _show_states(
    version: Version, states: dict[str, str], as_json: bool, message: str = ""
) -> None:
    if as_json:
        show_json({"version": version.number, "usvs": states})
        return
    for usv, state in states.items():
        show(f"{usv}, version {version.number}: {state}")
    if message:
        show(message)
