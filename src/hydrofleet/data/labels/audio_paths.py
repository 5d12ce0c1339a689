"""Finding a folder's audio by the paths that it had on the machine where it was labelled."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from hydrofleet.data.labels.selection import Selection
from hydrofleet.data.tree import Parts, Tree, duration
from hydrofleet.storage.locations import address_of
from hydrofleet.util.names import normalise_name


class AudioPaths:
    def __init__(self, tree: Tree) -> None:
        self._audio, self._order = tree.audio, list(tree.audio)
        self._folders = set(
            map(normalise_name, {folder for parts in tree.files for folder in parts[:-1]})
        )
        self._beside: defaultdict[Parts, list[Parts]] = defaultdict(list)
        self._ending: defaultdict[Parts, set[Parts]] = defaultdict(set)
        for parts, path in tree.audio.items():
            *folders, _ = normalise_name(address_of(path)).split("/")
            for name in {normalise_name(path.stem), normalise_name(path.name)}:
                self._beside[*parts[:-1], name].append(parts)
                for first in range(len(folders) + 1):
                    self._ending[*folders[first:], name].add(parts)

    def find(self, paths: Collection[str], table_folder: Parts) -> dict[str, list[Parts]]:
        """The files that each of one table's paths means. None where that is in doubt."""
        found = {path: self._nearest(path, table_folder, only=len(paths) == 1) for path in paths}
        claims: defaultdict[Parts, dict[str, int]] = defaultdict(dict)
        for path, (shared, files) in found.items():
            for file in files if shared else ():
                claims[file][normalise_name(path)] = shared
        # Of two paths that end alike, at most one is the file's.
        return {
            path: [
                file
                for file in files
                if not shared or sum(rival >= shared for rival in claims[file].values()) == 1
            ]
            for path, (shared, files) in found.items()
        }

    def by_file(self, selection: Selection, first: Parts) -> dict[Parts, Selection]:
        """Its part in each file from `first` to its last, if their lengths bear that order out."""
        lasts = self._beside[*first[:-1], normalise_name(selection.end_file)]
        if not lasts or first in lasts:
            return {first: selection}
        since, until = (bisect_left(self._order, file) for file in (first, lasts[0]))
        parts, start, end = {}, selection.start, selection.end
        for file in self._order[since : until + 1]:
            if end <= 0 or not (seconds := duration(self._audio[file])):
                break
            parts[file] = replace(selection, start=start, end=min(end, seconds))
            start, end = 0, round(end - seconds, 6)
        # Raven rounds its times.
        return parts if lasts[0] in parts and end < 0.01 else {first: selection}

    def _nearest(self, path: str, table_folder: Parts, *, only: bool) -> tuple[int, list[Parts]]:
        """How many parts at the end of `path` are theirs too, or 0 if it is only a name."""
        parts = tuple(normalise_name(path).split("/"))
        endings = (parts[first:] for first in range(len(parts)))
        ending = next((ending for ending in endings if ending in self._ending), ())
        files, shared = self._ending.get(ending, set()), len(ending) if len(parts) > 1 else 0
        beside = [file for file in self._beside[*table_folder, parts[-1]] if file in files]
        # Its folder is here without it: it is missing, unless it was moved along with its table.
        if shared == 1 and parts[-2] in self._folders:
            return shared, beside if only else []
        # Tables are often kept in a folder of their own, where only the name can tell.
        return shared, beside or (list(files) if len(files) == 1 else [])
