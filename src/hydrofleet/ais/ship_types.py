"""AIS ship types, by number or by the words that exports use, as class names."""

from hydrofleet.data.recording import fold

_TYPES = {
    "Fishing": ((30,), ("fishing",)),
    "Tug": ((31, 32, 52), ("tug", "towing")),
    "Dredger": ((33,), ("dredg",)),
    "Military": ((35,), ("military",)),
    "Sailing": ((36,), ("sailing",)),
    "Pleasure": ((37,), ("pleasure",)),
    "High-speed craft": (range(40, 50), ("hsc", "high speed", "high-speed")),
    "Pilot": ((50,), ("pilot",)),
    "Passenger": (range(60, 70), ("passenger",)),
    "Cargo": (range(70, 80), ("cargo",)),
    "Tanker": (range(80, 90), ("tanker",)),
}


def class_of(ship_type: str) -> str:
    """Empty for a type that says nothing of the ship, such as 0 or "other"."""
    text = fold(ship_type)
    for name, (numbers, words) in _TYPES.items():
        if text in map(str, numbers) or text.startswith(words):
            return name
    return ""
