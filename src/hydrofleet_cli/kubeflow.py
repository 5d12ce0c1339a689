"""The commands for Kubeflow Pipelines: compile, submit and schedule."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.experiments import recipe_for_study
from hydrofleet_cli.options import Data, FleetFile, Json, Overrides, RecipeName, Sonar, Usvs
from hydrofleet_cli.output import show, show_json

if TYPE_CHECKING:
    from hydrofleet_pipelines.cluster import Cluster

_GPUS_HELP = "The GPUs for each training step. With any, the default image is the CUDA one."
_NODES_HELP = "The label of the nodes with GPUs. May be repeated. Default: hydrofleet.io/pool=gpu."
_PIPELINE_HELP = "The pipeline to run: training, tuning, retraining, or study:NAME."
_RECIPE_HELP = "The settings, as for `run` or `study`, and with the same default."
_USVS_HELP = "The number of USVs, if the data names none. Default: 1, or 3 for study:fusion."
_CRON_HELP = "When to run, as five cron fields in the cluster's time zone. Default: Sundays, 02:00."
_NAME_HELP = "The schedule's name. It replaces an earlier schedule with this name."
_DEFAULT_HOST = "http://127.0.0.1:8888"  # This is where `kubectl port-forward` puts the UI.

Image = Annotated[
    str | None, Option(envvar="HYDROFLEET_IMAGE", help="The container image of every step.")
]
Gpus = Annotated[int, Option(min=0, max=16, envvar="HYDROFLEET_GPUS", help=_GPUS_HELP)]
Memory = Annotated[int, Option(min=2, help="The memory limit of each training step.")]
Nodes = Annotated[list[str] | None, Option(metavar="LABEL=VALUE", help=_NODES_HELP)]
Host = Annotated[str, Option("--kfp", envvar="HYDROFLEET_KFP", help="The URL of Kubeflow's UI.")]
OutputFolder = Annotated[Path, Argument(metavar="DIR", help="The folder to write into.")]


def compile(
    folder: OutputFolder = Path("pipelines/compiled"),
    image: Image = None,
    gpus: Gpus = 0,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
) -> None:
    """Write the pipelines, and each component, as YAML for Kubeflow."""
    from hydrofleet_pipelines.compiling import write_all

    written = write_all(folder, _cluster(image, gpus, memory_gb, gpu_nodes))
    show(f"Wrote {len(written)} files to {folder}.")


def submit(
    data: Data,
    pipeline: Annotated[str, Option(help=_PIPELINE_HELP)] = "training",
    fleet: FleetFile = "",
    sonar: Sonar = None,
    recipe: Annotated[str | None, Option(help=_RECIPE_HELP)] = None,
    usvs: Annotated[int | None, Option(min=1, max=256, help=_USVS_HELP)] = None,
    overrides: Overrides = None,
    host: Host = _DEFAULT_HOST,
    image: Image = None,
    gpus: Gpus = 0,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
    as_json: Json = False,
) -> None:
    """Start a run on Kubeflow. DATA and every other file must be an s3:// address."""
    from hydrofleet.studies.grid import base_of, find_study
    from hydrofleet_pipelines import kubeflow

    name, _, study_name = pipeline.lower().partition(":")
    if name == "study":
        study = find_study(study_name)
        recipe = recipe or recipe_for_study(study_name, lambda: gpus > 0)
        parameters = _parameters(
            data, fleet, sonar, recipe, usvs or study.usvs, overrides, base_of(study)
        )
        parameters["name"] = study_name
    else:
        name = pipeline.lower()
        parameters = _parameters(data, fleet, sonar, recipe or "default", usvs or 1, overrides)
    cluster = _cluster(image, gpus, memory_gb, gpu_nodes)
    run = kubeflow.submit(host.rstrip("/"), name, cluster, parameters)
    show_json(run) if as_json else show(f"Started: {run['url']}")


def schedule(
    data: Data,
    cron: Annotated[str, Option(help=_CRON_HELP)] = "0 2 * * 0",
    name: Annotated[str, Option(help=_NAME_HELP)] = "hydrofleet-retraining",
    fleet: FleetFile = "",
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    overrides: Overrides = None,
    host: Host = _DEFAULT_HOST,
    image: Image = None,
    gpus: Gpus = 0,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
    as_json: Json = False,
) -> None:
    """Have Kubeflow regularly retrain on new data and deploy the champion, one run at a time."""
    from hydrofleet_pipelines import kubeflow

    parameters = _parameters(data, fleet, sonar, recipe, usvs, overrides)
    cluster = _cluster(image, gpus, memory_gb, gpu_nodes)
    run = kubeflow.schedule(host.rstrip("/"), name, cron, cluster, parameters)
    action = "Replaced" if run["replaced"] else "Scheduled"
    show_json(run) if as_json else show(f"{action}: {run['url']}")


def _cluster(image: str | None, gpus: int, memory_gb: int, gpu_nodes: list[str] | None) -> Cluster:
    from hydrofleet_pipelines.cluster import Cluster

    if not all("=" in label for label in gpu_nodes or ()):
        raise UserError("--gpu-nodes takes a node's label, as LABEL=VALUE.")
    nodes = dict(label.split("=", 1) for label in gpu_nodes or ()) or Cluster().gpu_nodes
    default_image = f"{Cluster.image}-cuda" if gpus else Cluster.image
    return Cluster(image or default_image, gpus, memory_gb, nodes)


def _parameters(
    data: str,
    fleet: str,
    sonar: str | None,
    recipe: str,
    usvs: int,
    overrides: list[str] | None,
    base: Sequence[str] = (),
) -> dict[str, Any]:
    """Checks a pipeline's parameters now, so that a mistake does not fail later in a pod."""
    from hydrofleet.config.recipe import BUILT_IN, load_recipe
    from hydrofleet.storage.s3 import SCHEME

    built_in = recipe.lower() in BUILT_IN
    for location in filter(None, [data, fleet, sonar, None if built_in else recipe]):
        if not location.startswith(SCHEME):
            advice = "Copy it to a bucket, and give its s3:// address."
            raise UserError(f"The cluster cannot read {location}. {advice}")
    if built_in:
        load_recipe(recipe, [*base, *(overrides or ())])
    inputs = {"data": data, "fleet": fleet, "sonar": sonar or "", "recipe": recipe}
    return {**inputs, "usvs": usvs, "overrides": overrides or []}
