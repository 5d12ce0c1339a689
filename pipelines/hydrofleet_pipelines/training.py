"""The training pipeline: recordings in, a registered fleet model out."""

from typing import Any

from kfp import dsl

from hydrofleet_components.evaluate import evaluate
from hydrofleet_components.featurise import featurise
from hydrofleet_components.fuse import fuse
from hydrofleet_components.ingest import ingest
from hydrofleet_components.list_parts import list_parts
from hydrofleet_components.pretrain import pretrain
from hydrofleet_components.promote import promote
from hydrofleet_components.train_shared import train_shared
from hydrofleet_components.train_usv import train_usv
from hydrofleet_pipelines.form import REQUEST, parameters


@parameters(REQUEST)
def training(**request: Any) -> str:
    """Trains, fuses, scores and registers a model for every USV."""
    ingested, features, backbone = prepare(request)
    job = ingested.outputs["job"]
    shared = train_shared(job=job, features=features, backbone=backbone)
    with dsl.ParallelFor(ingested.outputs["Output"], name="each USV") as usv:
        trained = train_usv(job=job, start=shared.output, usv=usv)
    bundle = fuse(job=job, networks=dsl.Collected(trained.output)).output
    scores = evaluate(job=job, bundle=bundle).outputs["scores"]
    outcome: str = promote(job=job, bundle=bundle, scores=scores).output
    return outcome


def prepare(request: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Add the steps that tuning shares. Returns the ingest task, the features and the backbone."""
    ingested = ingest(**request, kfp_run=dsl.PIPELINE_JOB_ID_PLACEHOLDER)
    job = ingested.outputs["job"]
    with dsl.ParallelFor(list_parts(job=job).output, name="each part") as part:
        featurised = featurise(job=job, part=part)
    return ingested, dsl.Collected(featurised.output), pretrain(job=job).output
