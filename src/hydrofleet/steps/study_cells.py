"""Running a study's cells. Each takes a run's steps in this process, and registers nothing."""

from collections.abc import Iterator
from typing import Any

from hydrofleet.bundle import Bundle
from hydrofleet.errors import StorageError, UserError
from hydrofleet.hardware import choose_device
from hydrofleet.progress import hushed, log
from hydrofleet.steps.evaluate import evaluate
from hydrofleet.steps.featurise import features_of, featurise
from hydrofleet.steps.fuse import fuse
from hydrofleet.steps.ingest import ingest
from hydrofleet.steps.job import Job
from hydrofleet.steps.learning import lesson_of, training_seconds
from hydrofleet.steps.notes import labelled_share
from hydrofleet.steps.pretrain import pretrain
from hydrofleet.steps.study import Plan
from hydrofleet.steps.train import train_shared, train_usv
from hydrofleet.studies.cost import cost_of
from hydrofleet.studies.grid import find_study

_SCORES = "macro_precision", "macro_recall", "macro_f1", "groups"


def run_cells(plan: Plan, worker: int) -> Iterator[dict[str, Any]]:
    """The results of this worker's share. A cell that is refused does not stop the others."""
    # Neighbours share their pre-training, so they go to one worker.
    first, last = (own * len(plan.cells) // plan.workers for own in (worker, worker + 1))
    for number in range(first, last):
        cell = plan.cells[number]
        run = plan.run.child(cell.title[:200])
        run.tags({f"study.{axis}": value for axis, value in cell.values.items()})
        log.info("run %d of %d: %s", number + 1, len(plan.cells), cell.title)
        request = plan.request.with_overrides([*plan.request.overrides, *cell.overrides])
        try:
            with hushed():
                result = _score(ingest(request, run), find_study(plan.name).columns)
        except StorageError:
            raise
        except UserError as error:
            run.end("FAILED")
            log.info("%s failed. %s", cell.title, error)
            result = {"error": str(error)}
        else:
            run.end()
        yield {"cell": number, "values": cell.values, **result}


def build_model(job: Job) -> tuple[str, str]:
    """Returns the entries of the starting backbone and of the bundle."""
    featurise(job)
    backbone = pretrain(job)
    shared = train_shared(job, backbone)
    return backbone, fuse(job, {usv: train_usv(job, shared, usv) for usv in job.data.usvs})


def _score(job: Job, columns: tuple[str, ...]) -> dict[str, Any]:
    backbone, bundle = build_model(job)
    evaluation = evaluate(job, bundle)
    fleet = evaluation["test"]["fleet"]
    low, high = fleet["intervals"]["accuracy"]
    figures = {"accuracy": fleet["accuracy"], "accuracy_low": low, "accuracy_high": high}
    figures |= {name: fleet[name] for name in _SCORES} | {"labelled_share": labelled_share(job)}
    if "sonar_val_accuracy" in columns and job.sonar and job.recipe.start.sonar:
        kept = max(lesson_of(job, backbone)["curve"][::-1], key=lambda point: point["steadiness"])
        figures["sonar_val_accuracy"] = kept["val_balanced_accuracy"]
    if "training_s" in columns:
        figures |= _cost(job, Bundle.open(job.store.path(bundle)))
    facts = {"split_by": job.data.split_by, "simulated": job.data.simulated}
    return {"figures": figures, **facts, "leaks": job.data.shared_groups > 0}


def _cost(job: Job, bundle: Bundle) -> dict[str, float]:
    batch = features_of(job)[job.data.training()[:32]]
    network = bundle.network(bundle.usv_named(None))
    return cost_of(network, batch, choose_device(job.recipe)) | {
        "training_s": training_seconds(job)
    }
