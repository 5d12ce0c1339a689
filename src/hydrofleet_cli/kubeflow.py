"""Commands for Kubeflow Pipelines."""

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

Image = Annotated[str | None, Option(envvar="HYDROFLEET_IMAGE", help="The components' image.")]
Gpus = Annotated[
    int,
    Option(
        min=0, max=16, envvar="HYDROFLEET_GPUS", help="For a training step. 0: a cluster without."
    ),
]
Memory = Annotated[int, Option(min=2, help="For a training step.")]
Nodes = Annotated[
    list[str] | None, Option(metavar="LABEL=VALUE", help="Default: hydrofleet.io/pool=gpu.")
]
Host = Annotated[
    str, Option("--kfp", envvar="HYDROFLEET_KFP", help="The address of Kubeflow's UI.")
]
_FORWARDED = "http://127.0.0.1:8888"


def compile(
    folder: Annotated[Path, Argument(metavar="DIR")] = Path("pipelines/compiled"),
    image: Image = None,
    gpus: Gpus = 1,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
) -> None:
    """Write the pipelines, and each component, as YAML for Kubeflow."""
    from hydrofleet_pipelines.compiling import write_all

    written = write_all(folder, _cluster(image, gpus, memory_gb, gpu_nodes))
    show(f"Wrote {len(written)} files to {folder}.")


def submit(
    data: Data,
    pipeline: Annotated[
        str, Option(help="training, tuning, retraining, or study:NAME.")
    ] = "training",
    fleet: FleetFile = "",
    sonar: Sonar = None,
    recipe: Annotated[str | None, Option(help="As for run, or for study.")] = None,
    usvs: Annotated[int | None, Option(min=1, max=256, help="As for run, or for study.")] = None,
    overrides: Overrides = None,
    host: Host = _FORWARDED,
    image: Image = None,
    gpus: Gpus = 1,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
    as_json: Json = False,
) -> None:
    """Upload a pipeline to Kubeflow, and start a run of it."""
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
    cron: Annotated[
        str, Option(help="Five fields, in the cluster's time. Default: Sundays at 2.")
    ] = "0 2 * * 0",
    name: Annotated[
        str, Option(help="A schedule of this name is replaced.")
    ] = "hydrofleet-retraining",
    fleet: FleetFile = "",
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    overrides: Overrides = None,
    host: Host = _FORWARDED,
    image: Image = None,
    gpus: Gpus = 1,
    memory_gb: Memory = 12,
    gpu_nodes: Nodes = None,
    as_json: Json = False,
) -> None:
    """Have Kubeflow retrain on new data and deploy the champion, one run at a time."""
    from hydrofleet_pipelines import kubeflow

    parameters = _parameters(data, fleet, sonar, recipe, usvs, overrides)
    cluster = _cluster(image, gpus, memory_gb, gpu_nodes)
    made = kubeflow.schedule(host.rstrip("/"), name, cron, cluster, parameters)
    show_json(made) if as_json else show(
        f"{'Replaced' if made['replaced'] else 'Scheduled'}: {made['url']}"
    )


def _cluster(image: str | None, gpus: int, memory_gb: int, gpu_nodes: list[str] | None) -> Cluster:
    from hydrofleet_pipelines.cluster import Cluster

    if not all("=" in own for own in gpu_nodes or ()):
        raise UserError("--gpu-nodes takes a node's label, as LABEL=VALUE.")
    nodes = dict(own.split("=", 1) for own in gpu_nodes or ()) or Cluster().gpu_nodes
    return Cluster(image or Cluster.image, gpus, memory_gb, nodes)


def _parameters(
    data: str,
    fleet: str,
    sonar: str | None,
    recipe: str,
    usvs: int,
    overrides: list[str] | None,
    base: Sequence[str] = (),
) -> dict[str, Any]:
    """Mistakes are refused here, and not minutes later in a pod."""
    from hydrofleet.config.recipe import BUILT_IN, load_recipe
    from hydrofleet.storage.s3 import SCHEME

    built_in = recipe.lower() in BUILT_IN
    for place in filter(None, [data, fleet, sonar, not built_in and recipe]):
        if not str(place).startswith(SCHEME):
            raise UserError(
                f"The cluster cannot read {place}. Copy it to a bucket, and give its s3:// address."
            )
    if built_in:
        load_recipe(recipe, [*base, *(overrides or ())])
    asked = {"data": data, "fleet": fleet, "sonar": sonar or "", "recipe": recipe}
    return {**asked, "usvs": usvs, "overrides": overrides or []}
