"""Reading the fleet file, and checking that its USVs can reach consensus."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import dist
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from hydrofleet.config.yaml_files import read_yaml
from hydrofleet.errors import UserError
from hydrofleet.fleet.members import FleetDocument, Member
from hydrofleet.storage.locations import Location
from hydrofleet.tables.tracks import point_of
from hydrofleet.util.names import normalise_name
from hydrofleet.util.topology import GRAPHS, Edge, cut_off, edges_of, links_of

SUFFIXES = {".yaml", ".yml"}
MAX_ITEMS = 20_000
_ARROW = re.compile(r"(<-+>|-+>|<-+)")


@dataclass(frozen=True)
class Fleet:
    path: Location
    contents: FleetDocument
    edges: list[Edge]

    @property
    def usvs(self) -> list[Member]:
        return self.contents.usvs

    @property
    def names(self) -> list[str]:
        return [usv.name for usv in self.usvs]

    def member(self, name: str) -> Member:
        for usv in self.usvs:
            if normalise_name(usv.name) == normalise_name(name):
                return usv
        raise UserError(f"{self.path} has no USV {name!r}. It has {', '.join(self.names)}.")

    def neighbours(self, usv: Member) -> list[Member]:
        number = self.usvs.index(usv)
        linked = {end for edge in self.edges if number in edge for end in edge} - {number}
        return [self.usvs[other] for other in sorted(linked)]

    def key_file(self, name: str) -> Path:
        return Path(str(self.path)).parent / "keys" / f"{quote(name, safe='')}.key"


def read_fleet(path: Location) -> Fleet:
    document = read_yaml(path, items=MAX_ITEMS, as_text=True)
    try:
        contents = FleetDocument.model_validate(document)
        edges = sorted({edge for edge in _edges(contents) if edge[0] != edge[1]})
    except ValidationError as error:
        raise UserError(f"{path}: {_explain(error)}.") from None
    except ValueError as error:
        raise UserError(f"{path}: links: {error}.") from None
    fleet = Fleet(path, contents, edges)
    root, unreachable = cut_off(links_of(edges, len(fleet.usvs)))
    if unreachable:
        names = ", ".join(fleet.names[number] for number in unreachable)
        remedy = "Raise radio_range_km" if contents.radio_range_km else "Add links"
        raise UserError(
            f"{path}: consensus cannot be reached. Cut off from {fleet.names[root]}: {names}. "
            f"{remedy}, so that one USV's messages reach all the others."
        )
    return fleet


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    where = [f"number {key + 1}" if isinstance(key, int) else key for key in first["loc"][:3]]
    value = f" (it is {first['input'][:100]!r})" if isinstance(first["input"], str) else ""
    reason = first["msg"].removeprefix("Value error, ") + value
    return f"{', '.join(where)}: {reason}" if where else reason


def _edges(contents: FleetDocument) -> Iterator[Edge]:
    links, usvs = contents.links, contents.usvs
    if contents.radio_range_km:
        if links:
            raise ValueError("give links or radio_range_km, not both")
        yield from _edges_in_range(usvs, contents.radio_range_km)
    elif links is None or (isinstance(links, str) and normalise_name(links) in GRAPHS):
        yield from edges_of(normalise_name(links or "complete"), len(usvs))
    else:
        numbers = {normalise_name(usv.name): number for number, usv in enumerate(usvs)}
        for link in links if isinstance(links, list) else [links]:
            yield from _parse_link(link, numbers)


def _edges_in_range(usvs: list[Member], range_km: float) -> Iterator[Edge]:
    if unplaced := [usv.name for usv in usvs if not usv.position]:
        raise ValueError(f"radio_range_km needs a position for {', '.join(unplaced)}")
    points = [point_of(*usv.position) for usv in usvs if usv.position]
    for one, other in permutations(range(len(usvs)), 2):
        if dist(points[one], points[other]) <= range_km:
            yield one, other


def _parse_link(link: Any, numbers: dict[str, int]) -> Iterator[Edge]:
    """Parse `a -> b`, `a <-> b`, a chain of such links, or the pair `[a, b]`."""
    parts = _ARROW.split(" -> ".join(map(str, link)) if isinstance(link, list) else str(link))
    if len(parts) < 3:
        raise ValueError(
            f"{link!r} is not known. Use {', '.join(GRAPHS)}, or a list of 'a -> b' and 'a <-> b'"
        )
    for name in parts[::2]:
        if normalise_name(name) not in numbers:
            raise ValueError(f"{name.strip()!r} is not among the usvs")
    ends = [numbers[normalise_name(name)] for name in parts[::2]]
    for left, arrow, right in zip(ends, parts[1::2], ends[1:], strict=False):
        if arrow.endswith(">"):
            yield left, right
        if arrow.startswith("<"):
            yield right, left
