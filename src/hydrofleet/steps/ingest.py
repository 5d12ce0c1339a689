"""Step 1: check the request, store and split the data, and open the run in MLflow."""

from dataclasses import asdict
from typing import Any

from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.config.recipe import flatten, unused_settings
from hydrofleet.config.settings import MAX_USVS
from hydrofleet.data.cues import strata
from hydrofleet.data.dataset import build_dataset
from hydrofleet.data.image_shards import choose_modality
from hydrofleet.data.intake import import_recordings, require_classes
from hydrofleet.data.label_budget import hide_labels
from hydrofleet.data.listing import list_recordings
from hydrofleet.data.sonar import read_sonar
from hydrofleet.data.splitting.ledger import write_ledger
from hydrofleet.data.summary import summarise
from hydrofleet.errors import UserError
from hydrofleet.registry.tracking import Run, metric_name
from hydrofleet.runs.auxiliary_inputs import (
    store_sea_noise,
    store_sonar_images,
    store_start,
    trained_by_start,
    with_earlier_pixels,
)
from hydrofleet.runs.fleet_config import fleet_of, require_members, with_backbones
from hydrofleet.runs.job import GROUP_KEYS, Job
from hydrofleet.runs.request import Request
from hydrofleet.storage.formats import code_version, digest, write_json
from hydrofleet.storage.locations import locate
from hydrofleet.storage.store import open_store
from hydrofleet.util.progress import log
from hydrofleet.util.topology import edges_of

_MAX_LOGGED_FILES = 10


def ingest(request: Request, run: Run | None = None) -> Job:
    """Starts a run unless given one. A request that is refused leaves the store as it was."""
    recipe = request.load_recipe()
    fleet = fleet_of(locate(request.data), recipe)
    recipe, backbones = with_backbones(recipe, fleet)
    listing = list_recordings(locate(request.data), recipe)
    require_classes(listing.recordings, listing.skipped, recipe)
    store = open_store(request.home, request.bucket)
    recipe = choose_modality(with_earlier_pixels(recipe, store), listing.recordings)
    images, skipped_images = read_sonar(locate(request.sonar)) if request.sonar else (None, [])
    with store.transaction():
        intake = import_recordings(listing, store, recipe, trained_by_start(recipe, store))
        intake.require_trainable(recipe)
        recipe = recipe.model_copy(update={"front_end": intake.front_end})
        if fleet:
            require_members([item.recording for item in intake.stored], fleet)
        usvs = fleet.names if fleet else request.usvs
        dataset = build_dataset(
            intake.stored, intake.partition, intake.multiview_samples, usvs=usvs
        )
        if not 1 <= len(dataset.usvs) <= MAX_USVS:
            raise UserError(f"A fleet has 1 to {MAX_USVS} USVs, not {len(dataset.usvs):,}.")
        hide_labels(dataset, recipe)
        if recipe.fleet.channels:
            from hydrofleet.data.channels import through_channels  # SciPy is slow to import

            dataset = through_channels(dataset, store, recipe)
        sea = store_sea_noise(recipe, store)
        start, ledger = store_start(recipe, backbones.values(), store, intake.partition.ledger)
        keys = intake.partition.validation_keys()
        name = f"datasets/{digest(dataset.digest(), ledger, keys)}"
        with store.writing(name) as folder:
            folder.mkdir()
            dataset.save(folder)
            write_json(folder / LEDGER, {"sides": ledger})
            write_json(folder / GROUP_KEYS, {"groups": keys})
        write_ledger(store, intake.partition.changes)
        if run is None:
            run = Run.start(store, request.title)
            log.info("MLflow run %s", run.id, extra={"run_id": run.id})
    job = Job(
        home=str(store.home),
        bucket=store.bucket,
        run_id=run.id,
        recipe=recipe,
        dataset=name,
        sonar=store_sonar_images(images, store) if images else None,
        start=start,
        sea=sea,
        backbones=backbones,
        edges=fleet.edges if fleet else edges_of(recipe.fusion.graph, len(dataset.usvs)),
    )
    params = request.model_dump(include={"data", "sonar", "recipe"})
    params |= {"usvs": len(dataset.usvs), "split_by": dataset.split_by}
    params |= {"data_hash": dataset.digest(), "code_version": code_version()}
    run.params(params | dict(flatten(recipe.model_dump())))
    run.tags({"simulated": dataset.simulated})
    paths = [str(item.recording.path) for item in intake.stored]
    hashes = [item.record.file_hash for item in intake.stored]
    job.save("recordings", {"paths": paths, "hashes": hashes})
    traits = [item.record.traits for item in intake.stored]
    job.save("strata", {"recordings": strata(traits, intake.cues, intake.front_end)})
    summary = summarise(intake)
    summary["skipped"] += map(asdict, skipped_images)
    summary["idle_settings"] = unused_settings(recipe, request.recipe)
    _log_summary(job, summary)
    if request.usvs not in (1, len(dataset.usvs)):
        log.info("--usvs is not used: the data or the fleet file names %d", len(dataset.usvs))
    return job


def _log_summary(job: Job, summary: dict[str, Any]) -> None:
    with job.step("ingest") as run:
        run.artifact(job.save("data", summary))
        labelled = len(job.data.labelled("train"))
        metrics = {name: summary[name] for name in ("recordings", "clips", "hours")}
        metrics |= {kind: len(summary[kind]) for kind in ("skipped", "flagged")}
        metrics["labelled_training_clips"] = labelled
        for split, classes in summary["sides"].items():
            for label, counts in classes.items():
                for unit, count in counts.items():
                    metrics[f"{split}/{metric_name(label)}/{unit}"] = count
        run.metrics(metrics)
    log.info(
        "%d %srecordings, %d clips, %d classes; "
        "training on %d labelled and %d unlabelled clips; split: %s",
        summary["recordings"],
        "simulated " if job.data.simulated else "",
        summary["clips"],
        len(job.data.classes),
        labelled,
        len(job.data.training()) - labelled,
        job.data.split_by,
    )
    for kind in ("skipped", "flagged"):
        for item in summary[kind][:_MAX_LOGGED_FILES]:
            log.info("%s %s: %s", kind, item["path"], item["reason"])
        if len(summary[kind]) > _MAX_LOGGED_FILES:
            log.info("%d %s in all; the report lists them", len(summary[kind]), kind)
