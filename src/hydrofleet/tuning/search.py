"""Tuning's steps: open or resume a search, run its trials, and choose the best.

A trial's score is one network's accuracy on the validation side. No trial reads the test side.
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
_AS_GIVEN = "as_given"
_TRIES = 3
_LOWEST_SIGNIFICANCE = 0.001


def open_search(job: Job, workers: int) -> list[str]:
    """Returns the workers' numbers."""
    check_space(job.recipe)
    job.run.rename(f"tune {job.run.client.get_run(job.run_id).info.run_name}")
    search = _search(job)
    if not search.trials:
        # The recipe as it stands goes first, so that tuning cannot end below it.
        search.enqueue_trial({}, {_AS_GIVEN: True})
    for trial in search.get_trials(states=[TrialState.RUNNING]):
        _take_up(search, trial)
    done, wanted = len(search.get_trials(states=_COUNTED)), job.recipe.tune.trials
    log.info("%d of %d trials are done already", done, wanted)
    return [str(number) for number in range(max(1, min(workers, wanted - done)))]


def run_trials(job: Job, worker: int) -> int:
    """Take trials until there are enough. Returns how many this worker ran."""
    search = _search(job)
    seed = int(digest(job.recipe.seed, worker, len(search.trials))[:8], 16)
    search.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
    ran, name = 0, f"{job.run_id}/{worker}"
    for own in search.get_trials(states=[TrialState.RUNNING]):
        if own.user_attrs.get("worker") == name:  # this task is being tried again
            _take_up(search, own)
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
    trials = _search(job).get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    complete = [own for own in trials if own.state == TrialState.COMPLETE]
    if not complete:
        raise UserError(f"No trial finished. {trials[0].user_attrs.get('error', '')}")
    best = max(complete, key=lambda own: (own.value, own.user_attrs.get(_AS_GIVEN) or False))
    given = next((own.value for own in complete if own.user_attrs.get(_AS_GIVEN)), None)
    summary = {
        "run_id": job.run_id,
        "trials": len(trials),
        "pruned": len(trials) - len(complete),
        "best_trial": best.number,
        "settings": best.user_attrs["settings"],
        "val_accuracy": best.value,
        "untuned_val_accuracy": given,
    }
    job.run.artifact(job.save("tuning", summary))
    job.run.metrics({"best_val_accuracy": summary["val_accuracy"], "trials": len(trials)})
    job.run.end()
    log.info("trial %d is the best, so it is trained and gated", best.number)
    # The best of many beats chance on the same validation groups more easily (Bonferroni).
    significance = max(_LOWEST_SIGNIFICANCE, job.recipe.promote.significance / len(trials))
    return [*overrides, *as_overrides(summary["settings"] | {"promote.significance": significance})]


def conclude_tuning(job: Job, outcome: str) -> str:
    """Join the search and the run of its best trial. Returns the entry that holds both."""
    trained = read_json(job.store.path(outcome))
    job.run.tags({"trained_run": trained["run_id"], "version": trained["version"]})
    Run(job.run.client, trained["run_id"]).tags({"tuned_by": job.run_id})
    return job.save_outcome(trained | {"tuning": job.load("tuning")})


def _search(job: Job) -> optuna.Study:
    """The same data, code and recipe find the same search, however many trials are asked for."""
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


def _take_up(search: optuna.Study, trial: FrozenTrial) -> None:
    """Queue a trial that was cut off again, unless it may be what stops the search."""
    tries = trial.user_attrs.get("tries", 1)
    if tries >= _TRIES:
        search.tell(trial.number, state=TrialState.PRUNED)
        log.info("trial %d was cut off %d times, so it counts as pruned", trial.number, tries)
    else:
        search.tell(trial.number, state=TrialState.FAIL)
        search.enqueue_trial(trial.params, trial.user_attrs | {"tries": tries + 1})
        log.info("trial %d was cut off, and will run again", trial.number)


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
        state, ending, fate = TrialState.COMPLETE, "FINISHED", f"validation accuracy {value:.3f}"
    except Pruned:
        ending, fate = "KILLED", "pruned"
    except StorageError:
        raise
    except UserError as error:
        # Settings that diverge or disagree are as poor as those that are pruned.
        trial.set_user_attr("error", str(error))
        ending, fate = "FAILED", str(error)
    run.tags({"fate": fate})
    run.end(ending)
    search.tell(trial, value, state, skip_if_finished=True)
    log.info("trial %d: %s", trial.number, fate)


def _score(job: Job, trial: Trial) -> float:
    # torch takes seconds to import, which the other steps of a search do without.
    from hydrofleet.steps import featurise, pretrain, train

    checks = count(1)

    def watch(point: dict[str, Any]) -> None:
        # By check and not by step, as trials may differ in length.
        trial.report(point["val_accuracy"], next(checks))
        if trial.should_prune():
            raise Pruned

    featurise.featurise(job)
    entry = train.train_shared(job, pretrain.pretrain(job), watch)
    if job.recipe.train.sharing == "own":
        entry = train.train_usv(job, entry, job.data.usvs[0], watch)
    return train.validation_accuracy(job, entry)
