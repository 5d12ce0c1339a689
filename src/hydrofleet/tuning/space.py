"""The search space of a recipe, `tune.space`."""

import json
from typing import Any

from optuna import Trial

from hydrofleet.config.recipe import flatten, with_settings
from hydrofleet.config.settings import Recipe, SearchRange
from hydrofleet.errors import UserError

# What each head can search. Other settings would change which clips are scored, or have no effect
# on one network's score.
_SECTIONS = {
    "linear": ("front_end", "model", "pretrain", "train"),
    "broad": ("front_end", "model", "pretrain", "broad"),
}


def check_space(recipe: Recipe) -> None:
    if not recipe.tune.space:
        raise UserError("tune.space is empty. Name the settings to search, as in the recipes.")
    sections = _SECTIONS[recipe.model.head]
    for key, values in recipe.tune.space.items():
        ends = (values.low, values.high) if isinstance(values, SearchRange) else values
        for value in ends:
            try:
                with_settings(recipe, {key: value})
            except UserError as error:
                raise UserError(f"In tune.space: {error}") from None
        if key.lower().partition(".")[0] not in sections:
            raise UserError(
                f"tune.space has {key}. With a {recipe.model.head} head it can hold the settings "
                f"of {', '.join(sections)}."
            )


def suggest(trial: Trial, recipe: Recipe) -> dict[str, Any]:
    return {key: _suggest(trial, key, values, recipe) for key, values in recipe.tune.space.items()}


def _suggest(trial: Trial, key: str, values: SearchRange | list[Any], recipe: Recipe) -> Any:
    if isinstance(values, list):
        # Choices are stored as JSON, since a choice may be a list.
        return json.loads(trial.suggest_categorical(key, list(map(json.dumps, values))))
    parsed = dict(flatten(with_settings(recipe, {key: values.low}).model_dump()))[key.lower()]
    if isinstance(parsed, int):
        return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
    return trial.suggest_float(key, values.low, values.high, log=values.log)
