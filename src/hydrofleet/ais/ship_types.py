"""Mapping AIS ship types, as numbers or in the words that exports use, to class names."""

import re
from functools import lru_cache

from hydrofleet.util.names import normalise_name

# The numbers are those of ITU-R M.1371-6 and, from 1001, of MarineCadastre. Barges have no class,
# since what is heard is their tug: 86, 1003 and 1017. The first row that matches wins.
_TYPES = {
    "Fishing": ((30, 38, 1001, 1002), "fishing|trawler"),
    "Tug": ((31, 32, 52, 1023, 1025), "tug|towing|pusher"),
    "Dredger": ((33,), "dredg"),
    "Military": ((35, 1021), "military"),
    "Pleasure": ((37, 1019), "pleasure|recreational|^(motor )?yacht"),
    "Sailing": ((36,), "sailing"),
    "High-speed craft": (range(40, 50), "hsc|high speed"),
    "Pilot": ((50,), "pilot"),
    "Passenger": ((*range(60, 70), *range(1012, 1016)), r"passenger|ferry|cruise\b"),
    "Tanker": ((*range(80, 86), 87, 88, 89, 1024), "tanker|tank ship|(gas|lng|lpg) carrier"),
    "Cargo": (
        (*range(70, 80), 1004, 1016),
        "cargo|container|bulk|freight|reefer|livestock|roll on|ro ro|(car|vehicles?) carrier",
    ),
}
CLASSES = ("", *_TYPES)


@lru_cache(1 << 12)
def class_index(ship_type: str) -> int:
    """The type's index in `CLASSES`. It is 0 for a type that has no class, such as "other"."""
    text = re.sub(r"[\W_]+", " ", normalise_name(ship_type))
    if "barge" in text and "tug" not in text:
        return 0
    for index, (numbers, words) in enumerate(_TYPES.values(), 1):
        if text in map(str, numbers) or re.search(rf"\b({words})", text):
            return index
    return 0
