"""Rewrites the parts of the manual that come from the code. `make docs` runs it."""

import inspect
import json
import pkgutil
import re
from pathlib import Path
from typing import Any

from hydrofleet.config.recipe import BUILT_IN, flatten, load_recipe

REFERENCE = Path(__file__).parent / "reference"
_SETTING_ROW = re.compile(r"(?m)^\| `([a-z_.]+)` \|[^|]*\|(?=.*\|$)")
_API_BLOCK = re.compile(r"(?s)<!-- api (\S+) -->\n.*?<!-- end -->")


def with_defaults(page: str) -> str:
    """Fill in the second column of each setting's row."""
    recipes = {name: dict(flatten(load_recipe(name).model_dump())) for name in BUILT_IN}
    defaults = recipes.pop("default")
    if mismatched := defaults.keys() ^ set(_SETTING_ROW.findall(page)):
        raise SystemExit(f"settings.md and the code disagree on {', '.join(sorted(mismatched))}.")

    def row(match: re.Match[str]) -> str:
        key = match[1]
        others = (
            f"<br>{name}: {_shown(values[key])}"
            for name, values in recipes.items()
            if values[key] != defaults[key] and not isinstance(values[key], dict)
        )
        return f"| `{key}` | {_shown(defaults[key])}{''.join(others)} |"

    return _SETTING_ROW.sub(row, page)


def with_api(page: str) -> str:
    """Fill in each marked block with the signature and docstring of the object that it names."""

    def block(match: re.Match[str]) -> str:
        name = match[1]
        documented = pkgutil.resolve_name(name)
        call = f"{name.rpartition(':')[2]}{_parameters(documented)}"
        text = inspect.getdoc(documented)
        return f"<!-- api {name} -->\n```python\n{call}\n```\n\n{text}\n<!-- end -->"

    return _API_BLOCK.sub(block, page)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "the recipe's own"
    text = re.sub(r"(\.\d{5})\d+", r"\1", json.dumps(value)).replace('"', "")
    return "not set" if value is None else f"`{text}`"


def _parameters(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


PAGES = {REFERENCE / "settings.md": with_defaults, REFERENCE / "python.md": with_api}

if __name__ == "__main__":
    for path, fill in PAGES.items():
        path.write_text(fill(path.read_text()))
