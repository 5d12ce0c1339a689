"""Reading YAML that people type."""

from typing import Any

import yaml

from hydrofleet.errors import UserError
from hydrofleet.locations import Location, read_file


def read_yaml(path: Location, *, items: int, as_text: bool = False) -> Any:
    return parse_yaml(read_file(path, limit=64 * items), str(path), items=items, as_text=as_text)


def parse_yaml(text: str | bytes, origin: str, *, items: int, as_text: bool = False) -> Any:
    """With `as_text` every value stays as it was typed, so that 007 and "no" can be names."""
    try:
        _check(text, origin, items)
        return yaml.load(text, _Text if as_text else _Values)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _check(text: str | bytes, origin: str, items: int) -> None:
    for count, event in enumerate(yaml.parse(text, yaml.SafeLoader)):
        # Aliases can nest without end, and none of our files is long enough to need them.
        if isinstance(event, yaml.AliasEvent) or count > items:
            raise UserError(f"{origin} has aliases or over {items:,} items. Simplify it.")


class _NoRepeats(yaml.constructor.BaseConstructor):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two equal keys, which hides a forgotten dash."""
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).lower()) in seen:
                raise ValueError(f"line {key.start_mark.line + 1} gives {key.value} a second time")
            seen.add(name)
        return super().construct_mapping(node, deep)


class _Values(yaml.SafeLoader, _NoRepeats):
    pass


class _Text(yaml.BaseLoader, _NoRepeats):
    pass
