"""Helpers for the columns of manifests and of Raven's tables."""

import re
from collections.abc import Iterable

from hydrofleet.data.recording import Remark
from hydrofleet.storage.locations import Location
from hydrofleet.util.names import normalise_name

# Words in a heading that suggest a segment, a class, a vessel, a channel or a split.
_RELEVANT = re.compile(
    r"start|begin|onset|offset|dur(ation)?|length|end|stop|from|to|until|t[01]|[tx]m(in|ax)"
    r"|labels?|class(es|name|ification)?|category|type|annotations?|species|target|tags?|common"
    r"|vessel|ship|boat|mmsi|imo|usv|event|chan(nel)?s?|ch|split|(sub)?set|partition|fold|group"
    r"|(un)?(checked|verified|certain(ty)?|sure)|exclude|ignore"
)


def seems_relevant(heading: str) -> bool:
    words = re.split(r"[\W_]+", normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))
    return any(map(_RELEVANT.fullmatch, words))


def unread_remark(table: Location, headings: Iterable[str]) -> list[Remark]:
    """A remark that names the unread columns, or no remark if there are no `headings`."""
    names = ", ".join(map(repr, headings))
    reason = f"columns that are not read: {names}. Rename any that should be"
    return [Remark(str(table), reason)] if names else []


def is_checked(text: str) -> bool:
    return normalise_name(text) not in ("", "no", "n", "false", "0")
