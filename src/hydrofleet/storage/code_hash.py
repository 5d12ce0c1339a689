"""Hashes of the code that decides a result, which go into the names of cached results.

A code hash covers some modules and all that they import from the library. Comments and
docstrings are left out, so editing those costs nothing.
"""

import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from hydrofleet.storage.formats import digest
from hydrofleet.util.plugins import LIBRARY, plugin_names

# Imports of these modules are not followed. Plumbing only stores and reports, and the output of
# the input modules is itself hashed into each result's name.
_PLUMBING = "errors", "registry.", "storage.", "util.parallel", "util.progress"
_INPUTS = {"config.recipe", "config.settings", "runs.job", "data.dataset", "data.multiview"}
_INPUTS |= {"data.recording", "data.shards", "data.splitting.groups", "data.splitting.partition"}
# Python's own parser would add a tenth of a second to each step, and to a `predict` of one clip.
_LONG_STRING = r'"{3}(?s:.*?)"{3}'
_STRINGS = _LONG_STRING, r'"(?:\\.|[^"\\\n])*"', r"'(?:\\.|[^'\\\n])*'"
_PROSE_OR_STRING = re.compile(f"(?m)^ *{_LONG_STRING}|#.*|(?P<string>{'|'.join(_STRINGS)})")
_IMPORT = re.compile(r"from hydrofleet\b\.?([\w.]*) import (\([^)]*|.*)")
_PLUGINS = re.compile(r'load_plugin\(\s*"([\w.]+)"')


@cache
def code_hash(*modules: str, libraries: tuple[str, ...] = ()) -> str:
    """`modules` are named as in "data.shards". The versions of `libraries` count too."""
    hashes: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in hashes and (path := _source_of(module)):
            hashes[module], imported = _scan(path)
            pending += (name for name in imported - _INPUTS if not name.startswith(_PLUMBING))
    if missing := set(modules) - hashes.keys():
        raise ModuleNotFoundError(f"hydrofleet has no {', '.join(missing)}")
    return digest(hashes, list(map(version, libraries)))


def _source_of(module: str) -> Path | None:
    path = LIBRARY.joinpath(*module.split("."))
    candidates = path.with_suffix(".py"), path / "__init__.py"
    return next(filter(Path.is_file, candidates), None)


@cache
def _scan(path: Path) -> tuple[str, set[str]]:
    """The hash of a file's code, and the names that it imports from the library."""
    source = _PROSE_OR_STRING.sub(lambda match: match["string"] or "", path.read_text("utf-8"))
    imported = set()
    for module, names in _IMPORT.findall(source):
        imported |= {
            module,
            *(f"{module}.{name}".lstrip(".") for name in re.findall(r"\w+", names)),
        }
    for package in _PLUGINS.findall(source):
        imported |= {f"{package}.{name.replace('-', '_')}" for name in plugin_names(package)}
    lines = list(filter(None, map(str.rstrip, source.splitlines())))
    return digest(lines), imported - {""}
