"""Step 1: check the request, store and split the data, and open the run in MLflow."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hydrofleet.data.dataset import build_dataset, hide_labels
from hydrofleet.data.intake import MAX_USVS, require_classes, take_in
from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.ledger import write_ledger
from hydrofleet.data.sonar import SonarImages, read_sonar
from hydrofleet.data.summary import summarise
from hydrofleet.errors import UserError
from hydrofleet.formats import digest, write_json
from hydrofleet.locations import Location, locate
from hydrofleet.progress import log
from hydrofleet.recipe import flatten, load_recipe
from hydrofleet.steps.job import LEDGER, Job, code_version
from hydrofleet.store import Store, open_store
from hydrofleet.tracking import Run, metric_name

_SHOWN = 10


def ingest(
    data: str,
    *,
    sonar: str,
    recipe_name: str,
    overrides: Sequence[str],
    usvs: int,
    home: str,
    bucket: str,
) -> Job:
    """A request that is refused leaves the store as it was."""
    recipe = load_recipe(recipe_name, overrides)
    if recipe.device == "cuda":
        from hydrofleet.hardware import choose_device  # torch takes seconds to import

        choose_device(recipe)
    listing = list_recordings(locate(data), recipe)
    require_classes(listing.recordings, listing.skipped)
    images, skipped_images = read_sonar(locate(sonar)) if sonar else (None, [])
    store = open_store(home, bucket)
    with store.transaction():
        intake = take_in(listing, store, recipe)
        intake.require_trainable(recipe)
        dataset = build_dataset(intake.stored, intake.split, intake.moments, usvs=usvs)
        if not 1 <= len(dataset.usvs) <= MAX_USVS:
            raise UserError(f"A fleet has 1 to {MAX_USVS} USVs, not {len(dataset.usvs):,}.")
        hide_labels(dataset, recipe.label_ratio, seed=recipe.seed)
        ledger = {"sides": intake.split.ledger}
        name = f"datasets/{digest(dataset.digest(), ledger)}"
        with store.writing(name) as folder:
            folder.mkdir()
            dataset.save(folder)
            write_json(folder / LEDGER, ledger)
        write_ledger(store, intake.split.changes)
        run = Run.start(store, f"{Path(recipe_name).stem} on {_title(locate(data))}")
    log.info("MLflow run %s", run.id, extra={"run_id": run.id})
    stored_images = _store_images(images, store) if images else None
    job = Job(
        home=str(store.home),
        bucket=store.bucket,
        run_id=run.id,
        recipe=recipe,
        dataset=name,
        sonar=stored_images,
    )
    request = {"data": data, "sonar": sonar, "recipe": recipe_name, "usvs": len(dataset.usvs)}
    hashes = {"data_hash": dataset.digest(), "code_version": code_version()}
    run.params(
        request | hashes | {"split_by": dataset.split_by} | dict(flatten(recipe.model_dump()))
    )
    run.tags({"simulated": dataset.simulated})
    summary = summarise(intake)
    summary["skipped"] += map(asdict, skipped_images)
    _record(job, summary)
    if usvs not in (1, len(dataset.usvs)):
        log.info("--usvs %d is not used: the data names its own %d", usvs, len(dataset.usvs))
    return job


def _title(data: Location) -> str:
    return (data.parent.name if data.stem.lower() == "manifest" else data.stem)[:100]


def _store_images(images: SonarImages, store: Store) -> str:
    content = hashlib.sha256(b"".join(array.tobytes() for array in vars(images).values()))
    name = f"sonar/{content.hexdigest()[:32]}.safetensors"
    with store.writing(name) as path:
        images.save(path)
    return name


def _record(job: Job, summary: dict[str, Any]) -> None:
    with job.step("ingest") as run:
        with job.store.writing(f"{job.folder}/data.json") as path:
            write_json(path, summary)
        run.artifact(job.store.path(f"{job.folder}/data.json"))
        totals = {name: summary[name] for name in ("recordings", "clips", "hours")}
        labelled = len(job.data.labelled("train"))
        run.metrics(
            totals
            | {
                "skipped": len(summary["skipped"]),
                "flagged": len(summary["flagged"]),
                "labelled_training_clips": labelled,
            }
        )
        run.metrics(
            {
                f"{side}/{metric_name(label)}/{measure}": value
                for side, cells in summary["sides"].items()
                for label, cell in cells.items()
                for measure, value in cell.items()
            }
        )
    log.info(
        "%d %srecordings, %d clips, %d classes; "
        "training on %d labelled and %d unlabelled clips; split: %s",
        summary["recordings"],
        "simulated " * job.data.simulated,
        summary["clips"],
        len(job.data.classes),
        labelled,
        len(job.data.training()) - labelled,
        job.data.split_by,
    )
    for kind in ("skipped", "flagged"):
        for item in summary[kind][:_SHOWN]:
            log.info("%s %s: %s", kind, item["path"], item["reason"])
        if len(summary[kind]) > _SHOWN:
            log.info("%d %s in all; the report lists them", len(summary[kind]), kind)
