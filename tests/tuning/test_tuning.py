import subprocess

import numpy as np
import psutil
import pytest

from helpers import (
    BROAD,
    TINY_OPTIONS,
    children,
    command,
    options,
    request_for,
    tone_folders,
)
from hydrofleet.config.recipe import load_recipe
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.errors import UserError
from hydrofleet.steps.ingest import ingest
from hydrofleet.tuning import search
from hydrofleet.tuning.space import check_space

pytestmark = pytest.mark.xdist_group("tuning")
SPACE = "tune.space={broad.ridge: {low: 1e-1, high: 1, log: true}, broad.rounds: {low: 1, high: 3}}"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tone_folders(tmp_path_factory.mktemp("data"), Cargo=30, Tug=30)


def searched(data, home, *overrides):
    job = ingest(request_for(data, home, *overrides))
    search.open_search(job, 1)
    return job, search.run_trials(job, 0)


@pytest.mark.parametrize("name", ["quick", "default", "paper"])
def test_each_recipe_has_a_space_that_can_be_searched(name):
    recipe = load_recipe(name)
    check_space(recipe)
    assert len(recipe.tune.space) > 2


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{}", "is empty"),
        ("{split.val: [0.1, 0.2]}", "can hold the settings of"),
        ("{train.alpha: [0.1]}", "With a broad head"),
        ("{broad.rigde: [1]}", "Did you mean broad.ridge"),
        ("{broad.alignment: {low: 0, high: 2}}", "In tune.space: Setting broad.alignment"),
    ],
)
def test_a_space_that_cannot_be_searched_is_refused(space, message):
    with pytest.raises(UserError, match=message):
        check_space(load_recipe("default", [f"tune.space={space}"]))


def test_trials_read_no_test_clip_and_a_later_search_goes_on(data, home, monkeypatch):
    read, original = [], FeatureCache.__getitem__

    def spy(cache, clips):
        read.append(clips)
        return original(cache, clips)

    monkeypatch.setattr(FeatureCache, "__getitem__", spy)
    job, ran = searched(data, home, *BROAD, SPACE, "tune.trials=2")
    assert ran == 2
    assert set(job.data.clips.split[np.concatenate(read)]) == {"train", "val"}
    trials = children(job)
    assert trials["trial 0"].data.params == {}
    assert 0.1 < float(trials["trial 1"].data.params["broad.ridge"]) < 1
    assert trials["trial 1"].data.params["broad.rounds"] in "123"
    assert searched(data, home, *BROAD, SPACE, "tune.trials=3")[1] == 1


def test_poor_trials_are_pruned_and_impossible_ones_passed_over(data, home):
    job = ingest(request_for(data, home, "tune.space={train.alpha: [0.1]}", "tune.trials=6"))
    search.open_search(job, 1)
    study = search._load_study(job)
    for settings in [{}, {}, {"train.learning_rate": 1e-9}, {"train.alpha": 0.95}, {}]:
        study.enqueue_trial({}, {"plan": settings})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "suggest", lambda trial, _: trial.user_attrs["plan"])
        search.run_trials(job, 0)
    statuses = [children(job)[f"trial {number}"].info.status for number in range(6)]
    assert statuses == ["FINISHED"] * 3 + ["KILLED", "FAILED", "FINISHED"]
    best = load_recipe("quick", search.choose_best(job, ["seed=5"]))
    assert (best.seed, best.promote.significance) == (5, pytest.approx(0.05 / 6))
    assert job.load("tuning")["pruned"] == 2


def test_a_trial_that_keeps_crashing_is_given_up(data, home, monkeypatch):
    original = search._score
    monkeypatch.setattr(
        search, "_score", lambda job, trial: original(job, trial) if trial.params else 1 / 0
    )
    for _ in range(3):
        with pytest.raises(ZeroDivisionError):
            searched(data, home, *BROAD, SPACE, "tune.trials=2")
    assert searched(data, home, *BROAD, SPACE, "tune.trials=2")[1] == 1


def test_a_killed_search_resumes_with_the_trials_that_it_had(data, home):
    settings = *BROAD, SPACE, "tune.trials=12"
    started = command("tune", data, *TINY_OPTIONS, *options(*settings))
    with subprocess.Popen(started, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "validation accuracy" in line)
        for member in (process, *psutil.Process(process.pid).children(recursive=True)):
            member.kill()
    job, ran = searched(data, home, *settings)
    search.choose_best(job, [])
    assert 0 < ran < job.load("tuning")["trials"] == 12
