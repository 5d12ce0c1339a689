"""Packages with one file for each choice of a setting, such as each loss."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

LIBRARY = Path(__file__).parents[1]


def plugin_names(package: str) -> list[str]:
    """List a package's modules without importing them, so that checking a setting stays quick."""
    modules = iter_modules([LIBRARY.joinpath(*package.split("."))])
    return sorted(module.name.replace("_", "-") for module in modules)


def load_plugin(package: str, name: str) -> ModuleType:
    return import_module(f"hydrofleet.{package}.{name.replace('-', '_')}")
