"""ShipsEar (Santos-Domínguez et al. 2016), whose file names begin with the recording's id."""

import re

from hydrofleet.config.settings import DataSettings
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import Tree
from hydrofleet.util.names import BACKGROUND, is_blank

_NAME = re.compile(r"(\d+)__(\d\d_\d\d_\d\d|[A-E])_.*")

# The twelve types, each with its class in the five-class scheme and its ids. Papers disagree on the
# classes' letters, so the classes have names. ShipsEar's A to E are Workboat to Background.
_TYPES = {
    "Dredger": ("Workboat", (80, 93, 94, 95, 96)),
    "Fishing boat": ("Workboat", (73, 74, 75, 76)),
    "Mussel boat": ("Workboat", (46, 47, 48, 49, 66)),
    "Trawler": ("Workboat", (28,)),
    "Tug": ("Workboat", (15, 31)),
    "Motorboat": ("Small craft", (21, 26, 27, 33, 39, 45, 50, 51, 52, 70, 72, 77, 79)),
    "Pilot boat": ("Small craft", (29, 30)),
    "Sailboat": ("Small craft", (37, 56, 57, 68)),
    "Ferry": (
        "Ferry",
        (*range(6, 15), 17, 32, 34, 35, 36, 38, *range(40, 44), 53, 54, 55, *range(59, 66), 67),
    ),
    "Ocean liner": ("Liner or ro-ro", (16, 22, 23, 24, 25, 69, 71)),
    "Ro-ro": ("Liner or ro-ro", (18, 19, 20, 58, 78)),
    BACKGROUND: (BACKGROUND, range(81, 93)),
}
# The file names spell one vessel in several ways. The pilot boats, and the dredgers, may each be
# one vessel, and are kept together in case they are.
_VESSELS = {
    "Adricristuy": (80, 93, 94, 95, 96),
    "Adventure of the Seas": (22, 23, 24, 25),
    "Arroios": (32, 38),
    "Autopride": (18, 19, 20),
    "Costa Voyager": (69,),
    "Discovery": (71,),
    "Eimskip reefer": (58,),
    "Mar de Cangas": (6, 7, 40, 60, 61, 62),
    "Mar de Mouro": (59,),
    "Mar de Onza": (8, 9, 10, 34, 35, 63, 64),
    "Mari Carmen": (73,),
    "Marisol": (68,),
    "Minho Uno": (11, 12, 36, 41, 65),
    "MSC Opera": (16,),
    "Nuevo Ria Aldan": (28,),
    "Pirata de Cies": (13, 14, 42, 43, 67),
    "Pirata de Salvora": (53, 54, 55),
    "Practico": (29, 30),
    "Rada Uno": (15,),
    "Saladino Primero": (74,),
    "Viking Chance": (78,),
    "Vision Sub": (17,),
}


def fits(tree: Tree) -> bool:
    matching = sum(bool(_NAME.fullmatch(path.stem)) for path in tree.audio.values())
    return 2 * matching > len(tree.audio)


def read(tree: Tree, settings: DataSettings) -> Listing:
    twelve = settings.shipsear_classes == 12
    labels = {
        number: kind if twelve else broad_class
        for kind, (broad_class, ids) in _TYPES.items()
        for number in ids
    }
    vessels = {number: vessel for vessel, ids in _VESSELS.items() for number in ids}
    listing = Listing("shipsear", tree.root)
    for parts, path in tree.audio.items():
        match = _NAME.fullmatch(path.stem)
        number = int(match[1]) if match else 0
        if any(map(is_blank, parts[:-1])):
            listing.recordings.append(Recording(path, "", vessels.get(number, "")))
        elif number in labels:
            listing.recordings.append(Recording(path, labels[number], vessels.get(number, "")))
        else:
            reason = "not one of ShipsEar's recordings, by its name"
            listing.skipped.append(Remark(str(path), reason))
    return listing
