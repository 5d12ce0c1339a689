"""The keys and addresses with which a USV joins its fleet, checked before anything starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.fleet.file import Fleet
from hydrofleet.fleet.keys import PrivateKey, PublicKey
from hydrofleet.fleet.members import parse_address
from hydrofleet.util.topology import cut_off, links_of


@dataclass(frozen=True)
class Membership:
    fleet: Fleet
    name: str
    key: PrivateKey
    public_keys: dict[str, PublicKey]
    listen: list[str]
    dial: list[str]


def membership_of(
    fleet: Fleet, name: str | None, key_file: Path | None = None, listen: Sequence[str] = ()
) -> Membership:
    """Without a `name`, the USV is the one whose key is in `key_file`."""
    require_joinable(fleet)
    if name:
        key_file = key_file or fleet.key_file(fleet.member(name).name)
    if not key_file:
        raise UserError(f"Say which USV this is, with --usv: {', '.join(fleet.names)}.")
    if not key_file.is_file():
        raise UserError(f"No private key at {key_file}. Copy it there, or give it with --key.")
    key = PrivateKey.load(key_file)
    usv = next((member for member in fleet.usvs if member.key == key.public), None)
    if not usv or (name and usv != fleet.member(name)):
        raise UserError(f"{key_file} is not the key that {fleet.path} gives {name or 'any USV'}.")
    try:
        addresses = list(map(parse_address, listen)) or ([usv.address] if usv.address else [])
    except ValueError as error:
        raise UserError(f"--listen: {error}.") from None
    public_keys = {member.name: member.key for member in fleet.usvs if member.key}
    dial = [neighbour.address for neighbour in fleet.neighbours(usv) if neighbour.address]
    return Membership(fleet, usv.name, key, public_keys, addresses, dial)


def require_joinable(fleet: Fleet) -> None:
    """Every USV needs a key, and a link needs an address at one end for the other to dial."""
    if keyless := [usv.name for usv in fleet.usvs if not usv.key]:
        raise UserError(f"{keyless[0]} has no key. Run `hydrofleet keys {fleet.path}`.")
    dialled = [edge for edge in fleet.edges if any(fleet.usvs[end].address for end in edge)]
    links = links_of(dialled, len(fleet.usvs))
    if unreachable := [fleet.names[number] for number in cut_off(links | links.T)[1]]:
        raise UserError(
            f"{fleet.path} gives no way to reach {', '.join(unreachable)}. "
            "Give each an address, or a link to a USV that has one."
        )
