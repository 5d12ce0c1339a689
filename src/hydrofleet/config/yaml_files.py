"""Reading YAML that people type, and writing it. Both use YAML 1.1, as kubectl does."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import BaseConstructor, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, read_file

# y, n, 1e-4 and 2.5e3 stay text, as they may be names. Boolean and numeric settings convert them.
_AMBIGUOUS = re.compile(r"[yYnN]|[-+]?[\d_]+([eE][-+]?|\.[\d_]*[eE])\d+|[-+.]_.*")


def read_yaml(path: Location, *, items: int, as_text: bool = False) -> Any:
    return parse_yaml(read_file(path, limit=64 * items), str(path), items=items, as_text=as_text)


def parse_yaml(text: str | bytes, origin: str, *, items: int, as_text: bool = False) -> Any:
    """With `as_text` every value stays as it was typed, so that 007 and "no" can be names."""
    yaml = _yaml()
    yaml.Resolver = _Resolver
    yaml.Constructor = _TextConstructor if as_text else _TypedConstructor
    try:
        _check_size(text, origin, items)
        return yaml.load(text)
    # ruamel.yaml asserts that it knows the version in a %YAML line.
    except (YAMLError, RecursionError, ValueError, AssertionError) as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def dump_yaml(*documents: Any) -> str:
    yaml, text = _yaml(), io.StringIO()
    yaml.default_flow_style = yaml.allow_unicode = yaml.sort_base_mapping_type_on_output = False
    yaml.dump_all(documents, text)
    # kubectl splits a file at each ---, and would take the version's line for a document.
    return re.sub(r"(?m)^(\.\.\.\n)?%YAML 1\.1\n", "", text.getvalue()).removeprefix("---\n")


def _yaml() -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.version = 1, 1
    return yaml


def _check_size(text: str | bytes, origin: str, items: int) -> None:
    for count, event in enumerate(_yaml().parse(text)):
        # Aliases can nest without end, and none of our files is long enough to need them.
        if isinstance(event, AliasEvent) or count > items:
            raise UserError(f"{origin} has aliases or over {items:,} items. Simplify it.")


class _Resolver(VersionedResolver):
    processing_version = 1, 1  # whatever a %YAML line says

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if value and _AMBIGUOUS.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _TextConstructor(BaseConstructor):
    def construct_mapping(self, node: MappingNode, deep: bool = False) -> Any:
        """Refuse a repeated key, in any case. A repeat often means that a list item has no dash."""
        seen = set()
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise ValueError(f"line {line} has a list or a mapping for a key")
            if (name := str(key.value).lower()) in seen:
                raise ValueError(f"line {line} gives {key.value} a second time")
            seen.add(name)
        return super().construct_mapping(node, deep)


class _TypedConstructor(_TextConstructor, SafeConstructor):
    pass
