"""Step 7: register the bundle, make it the champion if it passed the gate, and close the run."""

from collections.abc import Mapping
from typing import Any

from hydrofleet.registry.versions import Version, aliased_versions, register, set_champion
from hydrofleet.runs.job import Job
from hydrofleet.runs.report import publish_report
from hydrofleet.util.progress import log

_REPORTED = "notes", "cues", "gains", "unscored", "comparisons", "drift"


def promote(job: Job, bundle: str, evaluation: Mapping[str, Any]) -> str:
    """Returns the entry that holds the run's outcome."""
    with job.step("promote") as run:
        while not (version := _register(job, bundle, evaluation)):
            from hydrofleet.promotion.gate import decide_promotion  # torch takes seconds to import

            log.info("the champion has changed meanwhile, so the model is judged again")
            evaluation = {**evaluation, **decide_promotion(job, bundle, evaluation["beats_chance"])}
            publish_report(job, evaluation)
        tags = _tags(evaluation)
        for target in (run, job.run):
            target.tags({**tags, "version": version.number})
        outcome = {
            "run_id": job.run_id,
            "version": version.number,
            **tags,
            "report": str(job.report),
            **{name: evaluation[name] for name in _REPORTED},
            **{name: job.summary[name] for name in ("skipped", "flagged")},
            "metrics": evaluation["test"],
        }
        entry = job.save_outcome(outcome)
        status = "the new champion" if tags["promoted"] else "not promoted"
        log.info("registered version %d, %s", version.number, status)
    job.run.end_children("KILLED")  # of steps that were cut off and tried again
    job.run.end()
    return entry


def _tags(evaluation: Mapping[str, Any]) -> dict[str, Any]:
    verdict = evaluation["verdict"]
    tags = {"promoted": verdict["passed"], "reason": verdict["reason"]}
    return tags | {name: evaluation[name] for name in ("split_by", "simulated", "leaks")}


def _register(job: Job, bundle: str, evaluation: Mapping[str, Any]) -> Version | None:
    """Returns None, and registers nothing, if the champions have changed since the verdict."""
    store, passed = job.store, evaluation["verdict"]["passed"]
    with store.exclusive():
        champions = {alias: version.number for alias, version in aliased_versions(store).items()}
        if passed and champions != evaluation["champions"]:
            return None
        version = register(store, bundle, run_id=job.run_id, tags=_tags(evaluation))
        if passed:
            set_champion(store, version, evaluation["aliases"])
        return version
