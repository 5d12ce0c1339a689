"""The tuning pipeline: an Optuna study, then the training pipeline with its best settings."""

from typing import Any

from kfp import dsl

from hydrofleet_components.choose_best import choose_best
from hydrofleet_components.conclude_tuning import conclude_tuning
from hydrofleet_components.open_search import open_search
from hydrofleet_components.run_trials import run_trials
from hydrofleet_pipelines.form import REQUEST, WORKERS, parameters
from hydrofleet_pipelines.training import prepare, training


@parameters(REQUEST | {"workers": WORKERS})
def tuning(workers: int, **request: Any) -> str:
    """Searches the recipe's tune.space on validation data, then trains and gates the best trial."""
    ingested, features, backbone = prepare(request)
    job = ingested.outputs["job"]
    numbers = open_search(job=job, features=features, workers=workers).output
    with dsl.ParallelFor(numbers, name="each worker") as worker:
        trials = run_trials(job=job, backbone=backbone, worker=worker, workers=workers)
    best = choose_best(job=job, trials=dsl.Collected(trials.output), overrides=request["overrides"])
    trained = training(**(request | {"overrides": best.output}))
    outcome: str = conclude_tuning(job=job, outcome=trained).output
    return outcome
