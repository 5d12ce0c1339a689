"""Tuning's steps: open or resume a search, run its trials, and choose the best.

A trial's score is one network's accuracy on the validation split. No trial reads the test split.
"""

from itertools import count
from typing import Any

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState

from hydrofleet.config.recipe import as_overrides, with_settings
from hydrofleet.errors import Pruned, StorageError, UserError
from hydrofleet.registry.tracking import Run
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import digest, read_json
from hydrofleet.tuning.space import check_space, suggest
from hydrofleet.tuning.storage import open_storage
from hydrofleet.util.progress import log, throttled_log

_COUNTED = TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING
_AS_GIVEN = "as_given"  # marks the trial of the untuned recipe
_MAX_TRIES = 3
_LOWEST_SIGNIFICANCE = 0.001


def open_search(job: Job, workers: int) -> list[str]:
    """Start or resume the search. Returns the number of each worker to start."""
    check_space(job.recipe)
    job.run.rename(f"tune {job.run.client.get_run(job.run_id).info.run_name}")
    search = _load_study(job)
    if not search.trials:
        # The untuned recipe goes first, so that tuning cannot end with a worse one.
        search.enqueue_trial({}, {_AS_GIVEN: True})
    for trial in search.get_trials(states=[TrialState.RUNNING]):
        _requeue(search, trial)
    done, wanted = len(search.get_trials(states=_COUNTED)), job.recipe.tune.trials
    log.info("%d of %d trials are done already", done, wanted)
    return [str(number) for number in range(max(1, min(workers, wanted - done)))]


def run_trials(job: Job, worker: int) -> int:
    """Run trials until the search has enough. Returns how many this worker ran."""
    search = _load_study(job)
    seed = int(digest(job.recipe.seed, worker, len(search.trials))[:8], 16)
    search.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
    ran, name = 0, f"{job.run_id}/{worker}"
    for running in search.get_trials(states=[TrialState.RUNNING]):
        if running.user_attrs.get("worker") == name:  # this task is being retried
            _requeue(search, running)
    while True:
        with job.store.exclusive():
            if len(search.get_trials(deepcopy=False, states=_COUNTED)) >= job.recipe.tune.trials:
                return ran
            trial = search.ask()
        trial.set_user_attr("worker", name)
        _run_trial(job, search, trial)
        ran += 1


def choose_best(job: Job, overrides: list[str]) -> list[str]:
    """Returns `overrides` with the best trial's settings. The earliest wins a tie."""
    trials = _load_study(job).get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not complete:
        raise UserError(f"No trial finished. {trials[0].user_attrs.get('error', '')}")
    best = max(complete, key=lambda trial: (trial.value, trial.user_attrs.get(_AS_GIVEN) or False))
    untuned = next((trial.value for trial in complete if trial.user_attrs.get(_AS_GIVEN)), None)
    summary = {
        "run_id": job.run_id,
        "trials": len(trials),
        "pruned": len(trials) - len(complete),
        "best_trial": best.number,
        "settings": best.user_attrs["settings"],
        "val_accuracy": best.value,
        "untuned_val_accuracy": untuned,
    }
    job.run.artifact(job.save("tuning", summary))
    job.run.metrics({"best_val_accuracy": summary["val_accuracy"], "trials": len(trials)})
    job.run.end()
    log.info("trial %d is the best, so it is trained and gated", best.number)
    # Bonferroni's correction: the best of many trials passes the gate by chance more easily.
    significance = max(_LOWEST_SIGNIFICANCE, job.recipe.promote.significance / len(trials))
    return [*overrides, *as_overrides(summary["settings"] | {"promote.significance": significance})]


def conclude_tuning(job: Job, outcome: str) -> str:
    """Link the search to the run of its best trial. Returns the entry of their joint outcome."""
    trained = read_json(job.store.path(outcome))
    job.run.tags({"trained_run": trained["run_id"], "version": trained["version"]})
    Run(job.run.client, trained["run_id"]).tags({"tuned_by": job.run_id})
    return job.save_outcome(trained | {"tuning": job.load("tuning")})


def _load_study(job: Job) -> optuna.Study:
    """The same data, code and recipe give the same study, whatever the number of trials."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    recipe = job.recipe.model_dump(exclude={"tune": {"trials"}, "checkpoint_seconds": True})
    name = job.entry("search", job.dataset, job.sonar, job.start, job.sea, recipe).replace("/", "-")
    return optuna.create_study(
        storage=open_storage(job.store, name),
        study_name=name,
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=3),
        load_if_exists=True,
    )


def _requeue(search: optuna.Study, trial: FrozenTrial) -> None:
    """Queue an interrupted trial again, unless it keeps failing and so may be the cause."""
    tries = trial.user_attrs.get("tries", 1)
    if tries >= _MAX_TRIES:
        search.tell(trial.number, state=TrialState.PRUNED)
        log.info("trial %d was interrupted %d times, so it counts as pruned", trial.number, tries)
    else:
        search.tell(trial.number, state=TrialState.FAIL)
        search.enqueue_trial(trial.params, trial.user_attrs | {"tries": tries + 1})
        log.info("trial %d was interrupted, and will run again", trial.number)


def _run_trial(job: Job, search: optuna.Study, trial: Trial) -> None:
    settings = {} if trial.user_attrs.get(_AS_GIVEN) else suggest(trial, job.recipe)
    trial.set_user_attr("settings", settings)
    run = job.run.child(f"trial {trial.number}")
    run.params(settings)
    value, state = None, TrialState.PRUNED
    try:
        with throttled_log():
            value = _score(job.variant(with_settings(job.recipe, settings), run), trial)
        run.metrics({"val_accuracy": value})
        state = TrialState.COMPLETE
        status, outcome = "FINISHED", f"validation accuracy {value:.3f}"
    except Pruned:
        status, outcome = "KILLED", "pruned"
    except StorageError:
        raise
    except UserError as error:
        # Settings that diverge or conflict count as pruned.
        trial.set_user_attr("error", str(error))
        status, outcome = "FAILED", str(error)
    run.tags({"fate": outcome})
    run.end(status)
    search.tell(trial, value, state, skip_if_finished=True)
    log.info("trial %d: %s", trial.number, outcome)


def _score(job: Job, trial: Trial) -> float:
    # torch takes seconds to import, and the other steps of a search do not need it.
    from hydrofleet.steps import featurise, pretrain, train

    checks = count(1)

    def report(point: dict[str, Any]) -> None:
        # Count validation checks, not optimiser steps, as trials may differ in length.
        trial.report(point["val_accuracy"], next(checks))
        if trial.should_prune():
            raise Pruned

    featurise.featurise(job)
    entry = train.train_shared(job, pretrain.pretrain(job), report)
    if job.recipe.train.sharing == "own":
        entry = train.train_usv(job, entry, job.data.usvs[0], report)
    return train.validation_accuracy(job, entry)
