from pathlib import Path

import pytest

from hydrofleet.data.labels.class_names import require_no_typos
from hydrofleet.data.recording import Recording
from hydrofleet.errors import UserError


def labelled(counts):
    return [Recording(Path(f"{name}{n}.wav"), name) for name in counts for n in range(counts[name])]


@pytest.mark.parametrize(
    ("name", "slip", "times"),
    [
        ("Tanker", "Tankre", 1),
        ("Tanker", "Tankers", 9),
        ("Tug", "Tugg", 5),
        ("Tug", "Tugboat", 9),
        ("Ferry", "Ferries", 9),
        ("Oil tanker", "Oil tnaker", 1),
        ("Passenger", "Pasanger", 1),
        ("Ro-Ro", "RoRo", 9),
        ("Fishing boat", "fishing_boat", 9),
    ],
)
def test_a_slip_is_refused_unless_the_classes_are_listed(name, slip, times):
    recordings = labelled({name: 10, "Cargo": 10, slip: times})
    with pytest.raises(UserError, match=f"{slip} .* such as {slip}0.wav.* slip for {name}"):
        require_no_typos(recordings, ())
    require_no_typos(recordings, (name, slip, "cargo"))
    with pytest.raises(UserError, match=f"is labelled {slip}, which is not in data.classes"):
        require_no_typos(recordings, (name, "Cargo"))


@pytest.mark.parametrize(
    "counts",
    [
        {"Class A": 30, "Class B": 1},
        {"type1": 30, "type2": 1, "type12": 1},
        {"Vessel": 30, "No vessel": 1, "Laden tanker": 30, "Unladen tanker": 1},
        {"Type I": 30, "Type II": 1},
        {"LNG tanker": 30, "LPG tanker": 1, "Tug boat": 30, "Tow boat": 1},
        {"vessel": 30, "no_vessel": 1, "散货船": 30, "杂货船": 1},
        {"A": 30, "B": 1},
        {"bear": 30, "pear": 25},
        {"Tanker": 30, "Trawler": 1, "Tug": 1},
    ],
)
def test_classes_that_are_only_alike_pass(counts):
    assert require_no_typos(labelled(counts), ()) is None
