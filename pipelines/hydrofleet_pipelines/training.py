"""The training pipeline: recordings in, a registered fleet model out."""

from kfp import dsl

from hydrofleet_components.evaluate import evaluate
from hydrofleet_components.featurise import featurise
from hydrofleet_components.fuse import fuse
from hydrofleet_components.ingest import ingest
from hydrofleet_components.pretrain import pretrain
from hydrofleet_components.promote import promote
from hydrofleet_components.train_shared import train_shared
from hydrofleet_components.train_usv import train_usv


@dsl.pipeline(name="hydrofleet-training")
def training(
    data: str,
    home: str,
    bucket: str = "",
    sonar: str = "",
    recipe: str = "default",
    usvs: int = 1,
    overrides: list[str] = [],  # noqa: B006 (compiled into the DAG, never mutated)
) -> str:
    """Trains, fuses, scores and registers a model for every USV.

    Args:
        data: A folder, a manifest or an s3:// prefix.
        home: The folder for MLflow's database, which every task must be able to reach.
        bucket: An s3:// prefix for clips, features, models and reports. Else they go to home.
        sonar: Sonar images to pre-train on, in class folders or in Pascal VOC form.
        recipe: quick, default, paper or a YAML file.
        usvs: The size of the fleet, where the data names no USVs.
        overrides: Settings to change, each as KEY=VALUE.
    """
    ingested = ingest(
        data=data,
        sonar=sonar,
        recipe=recipe,
        overrides=overrides,
        usvs=usvs,
        home=home,
        bucket=bucket,
    )
    # KFP's cache knows the parameters and not the files, so it would miss new recordings.
    ingested.set_caching_options(False)
    job = ingested.outputs["job"]
    shared = train_shared(
        job=job, features=featurise(job=job).output, backbone=pretrain(job=job).output
    )
    with dsl.ParallelFor(ingested.outputs["Output"]) as usv:
        trained = train_usv(job=job, start=shared.output, usv=usv)
    bundle = fuse(job=job, networks=dsl.Collected(trained.output)).output
    scores = evaluate(job=job, bundle=bundle).outputs["scores"]
    outcome: str = promote(job=job, bundle=bundle, scores=scores).output
    return outcome
