"""A study's first and last steps: planning its cells, and tabulating their results."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from hydrofleet.data.intake import require_classes
from hydrofleet.data.listing import list_recordings
from hydrofleet.data.splitting.partition import fold_names
from hydrofleet.errors import UserError
from hydrofleet.registry.tracking import Run
from hydrofleet.runs.job import TrackedRun
from hydrofleet.runs.notes import CHANNELS
from hydrofleet.runs.request import Request
from hydrofleet.storage.locations import locate
from hydrofleet.storage.store import open_store
from hydrofleet.studies.catalogue import fold_axis
from hydrofleet.studies.grid import Cell, axes_of, base_of, expand, find_study, narrow
from hydrofleet.util.progress import log


class Plan(TrackedRun):
    name: str
    request: Request
    cells: list[Cell]
    workers: int
    notes: list[str]


def plan_study(
    name: str, request: Request, *, seeds: int, only: Sequence[str], workers: int
) -> Plan:
    study, name = find_study(name), name.lower()
    request = request.model_copy(
        update={"recipe": request.recipe or study.recipe, "usvs": request.usvs or study.usvs}
    )
    request = request.with_overrides([*base_of(study), *request.overrides])
    recipe, axes = request.load_recipe(), axes_of(study)
    listing = list_recordings(locate(request.data), recipe)
    require_classes(listing.recordings, listing.skipped, recipe)
    if "fold" in axes:
        axes["fold"] = fold_axis(fold_names(listing.recordings, recipe.split))
    cells, notes = expand(narrow(axes, only), recipe, seeds=seeds, has_sonar=bool(request.sonar))
    if study.of_the_paper and not request.sonar:
        notes.append("Without --sonar, nothing is pre-trained as in the paper.")
    store = open_store(request.home, request.bucket)
    with store.transaction():
        run = Run.start(store, f"study {name}: {request.title}")
    log.info("MLflow run %s", run.id, extra={"run_id": run.id})
    params = request.model_dump(exclude={"home", "bucket"})
    run.params(params | {"study": name, "seeds": seeds, "only": list(only), "runs": len(cells)})
    log.info("%s: %d runs of the recipe %s", study.about, len(cells), request.recipe)
    # Timings need the machine to themselves.
    workers = 1 if "training_s" in study.columns else min(workers, len(cells))
    return Plan(
        home=request.home,
        bucket=request.bucket,
        run_id=run.id,
        name=name,
        request=request,
        cells=cells,
        workers=workers,
        notes=notes,
    )


def conclude_study(plan: Plan, results: Sequence[Mapping[str, Any]]) -> str:
    """Returns the entry that holds the outcome."""
    # Plotting is slow to import, and the other steps of a study do not need it.
    from hydrofleet.studies.table import tabulate, write_curves, write_plot, write_table

    store, folder = plan.store, plan.folder
    results = sorted(results, key=lambda result: result["cell"])
    failed = [result for result in results if "error" in result]
    if len(failed) == len(results):
        raise UserError(failed[0]["error"])
    succeeded = [result for result in results if "error" not in result]
    rows = tabulate([result for result in succeeded if "curve" not in result["values"]])
    points = tabulate([result for result in succeeded if "curve" in result["values"]])
    axes = list(plan.cells[0].values)
    simulated = rows[0]["simulated"]
    suffix = ", simulated" if simulated else ""
    title = f"{find_study(plan.name).about}: {plan.request.title}{suffix}"
    writers = {
        "table.csv": partial(write_table, rows),
        "plot.png": partial(write_plot, rows, axes, title),
    }
    if points:
        writers["curves.csv"] = partial(write_table, points)
        writers["curves_plot.png"] = partial(write_curves, points, title)
    files = {}
    for name, write in writers.items():
        with store.writing(f"{folder}/{name}") as path:
            write(path)
        files[name.split(".")[0]] = file = store.path(f"{folder}/{name}")
        plan.run.artifact(file)
    notes = list(plan.notes)
    notes += (f"{plan.cells[result['cell']].title} failed. {result['error']}" for result in failed)
    if succeeded[0]["channels"]:
        notes.append(CHANNELS)
    if any(row["leaks"] for row in rows):
        notes.append(
            "Where a row leaks, some vessels or recordings are in several splits, which inflates "
            "its scores."
        )
    if "split" in axes and any(row["split_by"] == "given" for row in rows):
        notes.append("The data comes with a split, which replaces that by vessel or recording.")
    outcome = {
        "run_id": plan.run_id,
        "study": plan.name,
        "title": title,
        "simulated": simulated,
        "axes": axes,
        "rows": rows,
        **({"points": points} if points else {}),
        "notes": notes,
        **{name: str(file) for name, file in files.items()},
    }
    entry = plan.save_outcome(outcome)
    plan.run.tags({"simulated": simulated, "failed_runs": len(failed)})
    plan.run.end()
    return entry
