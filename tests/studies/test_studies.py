import csv
import json
from inspect import signature
from pathlib import Path

import pytest

from helpers import BROAD, TINY_OPTIONS, hydrofleet, options, request_for, tone_folders
from hydrofleet.config.recipe import load_recipe
from hydrofleet.errors import UserError
from hydrofleet.registry.tracking import connect
from hydrofleet.runs.request import Request
from hydrofleet.storage.store import open_store
from hydrofleet.studies.catalogue import STUDIES
from hydrofleet.studies.cells import run_cells
from hydrofleet.studies.planning import conclude_study, plan_study
from hydrofleet.studies.table import tabulate
from hydrofleet_components.hints import without_hints
from hydrofleet_pipelines import study as dag

pytestmark = pytest.mark.xdist_group("studies")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tone_folders(tmp_path_factory.mktemp("data"), Cargo=8, Tug=8)


def planned(name, data, home, *overrides, only=(), seeds=1, sonar=""):
    request = request_for(data, home, *overrides, sonar=sonar)
    return plan_study(name, request, seeds=seeds, only=only, workers=1)


def recipes_of(plan):
    return [load_recipe("quick", [*plan.request.overrides, *cell.overrides]) for cell in plan.cells]


def test_every_run_of_every_study_has_its_own_recipe_and_an_honest_split(data, home):
    for name, study in STUDIES.items():
        plan = planned(name, data, home, "noise.folder=sea", sonar="sonar", seeds=2)
        recipes = recipes_of(plan)
        distinct = len({recipe.model_dump_json() for recipe in recipes})
        # The ways to fuse share their networks.
        assert 2 < distinct == len(recipes) or name == "fusion"
        assert len({recipe.seed for recipe in recipes}) == 2
        if study.of_the_paper:
            split_by = [recipe.split.by for recipe in recipes]
            assert split_by == ["vessel", "clip"] * (len(recipes) // 2)


@pytest.mark.parametrize(
    ("name", "recipe", "usvs"),
    [("fusion", "paper", 3), ("losses", "paper", 1), ("folds", "default", 1)],
)
def test_kubeflows_form_left_as_it_is_gives_the_studys_defaults(data, home, name, recipe, usvs):
    form = {key: field.default for key, field in signature(dag.study).parameters.items()}
    request = Request.of(without_hints(form) | {"data": str(data)})
    plan = plan_study(name, request, seeds=1, only=(), workers=1)
    assert (plan.request.recipe, plan.request.usvs) == (recipe, usvs)


def test_only_narrows_the_grid_and_set_beats_the_papers_label_ratio(data, home):
    only = ["Split = vessel", "loss=focal,balanced"]
    recipes = recipes_of(planned("losses", data, home, "label_ratio=0.3", only=only))
    assert [(recipe.train.loss, recipe.label_ratio) for recipe in recipes] == [
        ("focal", 0.3),
        ("balanced", 0.3),
    ]


def test_runs_that_lack_their_input_are_left_out_and_said_to_be(data, home):
    plan = planned("pretraining", data, home, only=["model=dart,vit", "labels=1", "split=clip"])
    assert [cell.title for cell in plan.cells] == [
        f"{start} 1% clip seed 0" for start in ("dart random", "vit random", "vit imagenet")
    ]
    assert "needs --sonar" in " ".join(plan.notes)


@pytest.mark.parametrize(
    ("name", "only", "message"),
    [
        ("tables", [], "Choose from pretraining, labels"),
        ("labels", ["size=1"], "This study has model, method, labels, split"),
        ("labels", ["labels=7"], "Choose from 1%, 5%"),
        ("noise", ["noise=train-sea:0"], "needs noise.folder"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_stored(data, home, name, only, message):
    with pytest.raises(UserError, match=message):
        planned(name, data, home, only=only)
    assert not home.exists()


def test_a_row_is_the_mean_over_seeds():
    results = [
        {
            "values": {"fold": fold},
            "figures": {"accuracy": accuracy},
            "split_by": "given",
            "simulated": False,
            "leaks": False,
        }
        for fold, accuracy in [("a", 0.5), ("b", 0.9), ("a", 0.7)]
    ]
    assert [(row["fold"], row["accuracy"], row["accuracy_sd"]) for row in tabulate(results)] == [
        ("a", 0.6, 0.1414),
        ("b", 0.9, None),
        ("mean", 0.7, 0.2),
    ]


def test_cost_is_measured_and_a_failed_run_stops_no_other(data, home):
    plan = planned("cost", data, home, "train.max_steps=2", only=["model=dart"])
    plan.cells[0].overrides.append("split.fold=99")
    outcome = json.loads((home / conclude_study(plan, list(run_cells(plan, 0)))).read_text())
    (row,) = outcome["rows"]
    assert 0.01 < row["parameters_m"] < 0.1
    assert 0.005 < row["multiply_adds_g"] < 0.05
    assert (row["split_by"], row["labelled_share"]) == ("clip", 1)
    assert min(row["training_s"], row["clips_per_s"]) > 0
    assert any(
        "dart vessel seed 1000 failed. The data has no fold" in note for note in outcome["notes"]
    )


def test_the_command_cross_validates_into_mlflow_and_registers_nothing(data):
    settings = options(*BROAD, "split.folds=2")
    result = hydrofleet("study", "folds", data, *TINY_OPTIONS, *settings, "--seeds", 1, "--json")
    outcome = json.loads(result.stdout)
    rows = list(csv.DictReader(Path(outcome["table"]).read_text().splitlines()))
    assert [(row["fold"], row["accuracy"], row["groups"]) for row in rows] == [
        (name, "1.0", "8.0") for name in ("fold-1", "fold-2", "mean")
    ]
    client = connect(open_store())
    assert {artifact.path for artifact in client.list_artifacts(outcome["run_id"])} == {
        "table.csv",
        "plot.png",
    }
    runs = client.search_runs([client.get_run(outcome["run_id"]).info.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert not client.search_registered_models()


def test_the_fusion_study_gives_the_papers_table_and_three_curves(data, home):
    settings = "fusion.nodes=16", "checkpoint_seconds=0.05", "train.stages=[supervised]"
    plan = plan_study(
        "fusion", request_for(data, home, *settings, usvs=2), seeds=1, only=(), workers=2
    )
    outcome = json.loads((home / conclude_study(plan, list(run_cells(plan, 0)))).read_text())
    rows = {row["method"]: row for row in outcome["rows"]}
    assert list(rows) == list(STUDIES["fusion"].axes["method"])
    for row in rows.values():
        assert row["accuracy"] == row["macro_f1"] == row["macro_aupr"] == 1
        assert min(row["training_s"], row["inference_s"]) > 0
    assert rows["alone"]["training_s"] < rows["vote"]["training_s"] < rows["dmtc"]["training_s"]
    points = list(csv.DictReader(Path(outcome["curves"]).read_text().splitlines()))
    assert {point["curve"] for point in points if point["method"] == "dmtc-published"} == {
        "rounds",
        "loss",
        "missing",
    }
    assert Path(outcome["curves_plot"]).read_bytes().startswith(b"\x89PNG")
