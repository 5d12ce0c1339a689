"""Reading a recipe: a built-in name or a YAML file, then KEY=VALUE overrides."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hydrofleet.config.settings import BACKBONE_SETTINGS, DART_SETTINGS, Recipe
from hydrofleet.config.yaml_files import parse_yaml, read_yaml
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import is_file, locate

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}
MAX_SETTINGS = 1_000


def load_recipe(source: str, overrides: Sequence[str] = ()) -> Recipe:
    """The recipe `source` with `overrides` applied. A file builds on the recipe it `extends`."""
    values = _read(source)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, not {override!r}. Example: train.epochs=20")
        values |= _check_keys({key: parse_yaml(text, f"--set {override}", items=MAX_SETTINGS)})
    return _validate(values)


def with_settings(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A copy of `recipe` with `changes` applied, whose keys are dotted as in `train.epochs`."""
    return _validate(_flat(recipe) | _check_keys(changes))


def unused_settings(recipe: Recipe, source: str) -> list[str]:
    """The settings that differ from the built-in recipe and do nothing for this kind of model."""
    built_in = _flat(load_recipe(source if source.lower() in BUILT_IN else "default"))
    unused = ["broad.", "model.landmarks"]
    if recipe.model.head == "broad":
        used = "train.sharing", "train.stages", "train.guard", "train.balance"
        unused = [key for key in built_in if key.startswith("train.") and key not in used]
    backbone_settings = BACKBONE_SETTINGS.get(recipe.model.backbone, ())
    unused += [f"model.{name}" for name in DART_SETTINGS if name not in backbone_settings]
    if recipe.fusion.method == "relay":
        unused += ["fusion.graph", "fusion.rounds", "fusion.step"]
    unused += recipe.front_end.modality.unused_settings
    changed = (key for key, value in _flat(recipe).items() if value != built_in[key])
    return [key for key in changed if key.startswith(tuple(unused))]


def as_overrides(changes: Mapping[str, Any]) -> list[str]:
    return [f"{key}={json.dumps(value)}" for key, value in changes.items()]


def flatten(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values as (dotted key, value) pairs."""
    for key, value in values.items():
        # The search space is one setting, whose keys are the names of other settings.
        if isinstance(value, Mapping) and f"{prefix}{key}".lower() != "tune.space":
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _flat(recipe: Recipe) -> dict[str, Any]:
    return dict(flatten(recipe.model_dump()))


def _validate(values: Mapping[str, Any]) -> Recipe:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Recipe.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"][:3]))
        actual = f" (it is {values[key]!r})" if key in values else ""
        reason = problem["msg"].removeprefix("Value error, ")
        subject = f"Setting {key}" if key else "The settings disagree"
        raise UserError(f"{subject}: {reason}{actual}.") from None


def _read(source: str) -> dict[str, Any]:
    path = BUILT_IN.get(source.lower()) or locate(source)
    if not is_file(path):
        raise UserError(f"No recipe {source!r}. Give a YAML file or one of {', '.join(BUILT_IN)}.")
    values = read_yaml(path, items=MAX_SETTINGS)
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold settings as 'key: value' lines.")
    values = {str(key).lower(): value for key, value in values.items()}
    if path in BUILT_IN.values():
        return _check_keys(values)
    base = str(values.pop("extends", "default")).lower()
    if base not in BUILT_IN:
        raise UserError(f"{path} extends {base!r}. It can extend {', '.join(BUILT_IN)}.")
    return _read(base) | _check_keys(values)


def _check_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten `values` and normalise their keys. Refuse a key that is not a setting."""
    known = _flat(Recipe())
    # A section whose lines are all commented out reads as null.
    sections = {key.split(".")[0] for key in known if "." in key}
    flat = {key.strip().lower(): value for key, value in flatten(values)}
    flat = {key: value for key, value in flat.items() if value is not None or key not in sections}
    if unknown := flat.keys() - known.keys():
        key = min(unknown)
        similar = [name for name in known if key in name.split(".")] or get_close_matches(
            key, known
        )
        hint = f"Did you mean {' or '.join(similar[:3])}? " if similar else ""
        raise UserError(f"Unknown setting {key!r}. {hint}`hydrofleet recipe` lists them all.")
    return flat
