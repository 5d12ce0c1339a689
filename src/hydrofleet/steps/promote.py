"""Step 7: register the bundle, make it the champion if it passed the gate, and close the run."""

from collections.abc import Mapping
from typing import Any

from hydrofleet.progress import log
from hydrofleet.registry import champion_tags, crown, register
from hydrofleet.steps.job import Job
from hydrofleet.steps.publish import publish


def promote(job: Job, bundle: str, evaluation: Mapping[str, Any]) -> str:
    """Returns the entry that holds the run's outcome."""
    store = job.store
    with job.step("promote") as run:
        passed, reason = evaluation["verdict"]["passed"], evaluation["verdict"]["reason"]
        with store.locked():
            champion = champion_tags(store)
            if passed and evaluation["simulated"] and champion and champion["simulated"] == "False":
                passed = False
                reason = "A model of simulated data does not replace one of real data."
                publish(job, {**evaluation, "verdict": {"passed": passed, "reason": reason}})
            facts = {"promoted": passed, "reason": reason}
            facts |= {name: evaluation[name] for name in ("split_by", "simulated")}
            version = register(store, bundle, run_id=job.run_id, tags=facts)
            if passed:
                crown(store, version)
        for target in (run, job.run):
            target.tags({**facts, "version": version})
        outcome = {
            "run_id": job.run_id,
            "version": version,
            **facts,
            "report": str(job.report),
            "notes": evaluation["notes"],
            "gains": evaluation["gains"],
            "unscored": evaluation["unscored"],
            "skipped": job.summary["skipped"],
            "flagged": job.summary["flagged"],
            "metrics": evaluation["test"],
        }
        entry = job.keep_outcome(outcome)
        log.info(
            "registered version %d, %s", version, "the new champion" if passed else "not promoted"
        )
    job.run.end()
    return entry
