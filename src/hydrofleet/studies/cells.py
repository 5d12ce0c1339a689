"""Running a study's cells. A cell runs its steps in this process, and registers no model."""

from collections.abc import Iterator
from typing import Any

from hydrofleet.bundle.loading import Bundle
from hydrofleet.errors import StorageError, UserError
from hydrofleet.models.hardware import choose_device
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import stage_record, training_seconds
from hydrofleet.runs.job import Job
from hydrofleet.runs.notes import labelled_share
from hydrofleet.steps.evaluate import evaluate
from hydrofleet.steps.ingest import ingest
from hydrofleet.studies.catalogue import FUSION
from hydrofleet.studies.cost import cost_of
from hydrofleet.studies.fusion import compare
from hydrofleet.studies.grid import Cell, find_study
from hydrofleet.studies.in_process import build_model
from hydrofleet.studies.planning import Plan
from hydrofleet.studies.table import figures_of
from hydrofleet.util.progress import log, throttled_log


def run_cells(plan: Plan, worker: int) -> Iterator[dict[str, Any]]:
    """Yield the results of this worker's cells. A cell that fails does not stop the others."""
    # Adjacent cells share their pre-training, so each worker takes a contiguous range.
    first, last = (index * len(plan.cells) // plan.workers for index in (worker, worker + 1))
    for number in range(first, last):
        cell = plan.cells[number]
        run = plan.run.child(cell.title[:200])
        run.tags({f"study.{axis}": value for axis, value in cell.values.items()})
        log.info("run %d of %d: %s", number + 1, len(plan.cells), cell.title)
        request = plan.request.with_overrides([*plan.request.overrides, *cell.overrides])
        try:
            with throttled_log():
                results = _results(ingest(request, run), plan.name, cell)
        except StorageError:
            raise
        except UserError as error:
            run.end("FAILED")
            log.info("%s failed. %s", cell.title, error)
            results = [{"error": str(error)}]
        else:
            run.end()
        for result in results:
            yield {**result, "cell": number, "values": cell.values | result.get("values", {})}


def _results(job: Job, study: str, cell: Cell) -> list[dict[str, Any]]:
    about = {key: getattr(job.data, key) for key in ("split_by", "simulated", "channels", "leaks")}
    if study == FUSION:
        return [result | about for result in compare(job, cell.values["method"])]
    return [{"figures": _score(job, find_study(study).columns), **about}]


def _score(job: Job, columns: tuple[str, ...]) -> dict[str, float]:
    backbone, bundle = build_model(job)
    figures = figures_of(evaluate(job, bundle, challenges=False)["test"]["fleet"])
    figures["labelled_share"] = labelled_share(job)
    if "sonar_val_accuracy" in columns and job.sonar and job.recipe.start.sonar:
        curve = stage_record(job, backbone)["curve"]
        best = max(reversed(curve), key=lambda point: point["steadiness"])
        figures["sonar_val_accuracy"] = best["val_balanced_accuracy"]
    if "training_s" in columns:
        figures |= _cost(job, Bundle.open(job.store.path(bundle)))
    return figures


def _cost(job: Job, bundle: Bundle) -> dict[str, float]:
    batch = features_of(job)[job.data.training()[:32]]
    network = bundle.network(bundle.metadata.usvs[0])
    cost = cost_of(network, batch, choose_device(job.recipe))
    return cost | {"training_s": training_seconds(job)}
