import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hydrofleet.config.recipe import BUILT_IN, load_recipe
from hydrofleet.errors import UserError


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_printed_recipe_reads_back(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "custom.yaml").write_text(yaml.safe_dump(recipe.model_dump(mode="json")))
    assert load_recipe(str(tmp_path / "custom.yaml")) == recipe


def test_overrides_beat_a_file_which_beats_what_it_extends(tmp_path):
    (tmp_path / "custom.yaml").write_text(
        "extends: paper\nseed: 3\ntrain:\n  batch: 9\n  epochs: 7\n"
    )
    recipe = load_recipe(
        str(tmp_path / "custom.yaml"), ["train.epochs=2", "train.learning_rate=1e-3"]
    )
    assert (recipe.seed, recipe.train.batch, recipe.train.epochs) == (3, 9, 2)
    assert (recipe.train.learning_rate, recipe.model.depth) == (0.001, 9)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "Unknown setting 'train.epoch'. Did you mean train.epochs"),
        ("epochs=3", "pretrain.epochs or train.epochs"),
        ("train.epochs", "KEY=VALUE"),
        ("train.epochs=many", "train.epochs: .*integer.*'many'"),
        ("label_ratio=10", "label_ratio: .*less than or equal to 1"),
        ("label_ratio=.nan", "label_ratio"),
        ("train.alpha=0.95", "alpha \\+ beta"),
        ("model.groups=7", "multiples of groups"),
        ("model.widths=[1,", "not valid YAML"),
        ("start.weights=imagenet", "dart has no ImageNet weights"),
        ("start.weights=best", "champion, latest or a version number"),
        ("noise.kind=sea", "needs noise.folder"),
        ("train.stages=[self-supervised]", "must include supervised"),
        ("tune.space={train.alpha: {low: 2, high: 1}}", "low must be below high"),
        ("seed=&a [*a]", "aliases"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_recipe("quick", [override])


@given(st.sampled_from(["seed", "model.widths", "split.by", "train", ""]), st.text(max_size=20))
def test_any_override_is_taken_or_refused_clearly(key, value):
    try:
        outcome = load_recipe("quick", [f"{key}={value}"])
    except UserError as error:
        outcome = str(error)
    assert outcome
