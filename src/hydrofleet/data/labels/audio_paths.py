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
        self._folders = {normalise_name(name) for parts in tree.files for name in parts[:-1]}
        self._beside: defaultdict[Parts, list[Parts]] = defaultdict(list)
        self._ending: defaultdict[Parts, set[Parts]] = defaultdict(set)
        for parts, path in tree.audio.items():
            *folders, _ = normalise_name(address_of(path)).split("/")
            for name in {normalise_name(path.stem), normalise_name(path.name)}:
                self._beside[*parts[:-1], name].append(parts)
                for first in range(len(folders) + 1):
                    self._ending[*folders[first:], name].add(parts)

    def find(self, paths: Collection[str], table_folder: Parts) -> dict[str, list[Parts]]:
        """The files that each of one table's paths refers to. An ambiguous path gets no files."""
        matches = {path: self._nearest(path, table_folder, only=len(paths) == 1) for path in paths}
        claims: defaultdict[Parts, dict[str, int]] = defaultdict(dict)
        for path, (shared, files) in matches.items():
            for file in files if shared else ():
                claims[file][normalise_name(path)] = shared
        # If two paths end alike, only the one with the longer match refers to the file.
        return {
            path: [
                file
                for file in files
                if not shared or sum(length >= shared for length in claims[file].values()) == 1
            ]
            for path, (shared, files) in matches.items()
        }

    def by_file(self, selection: Selection, first: Parts) -> dict[Parts, Selection]:
        """Cut a selection into a part for each file that it spans, if the files' lengths fit."""
        lasts = self._beside[*first[:-1], normalise_name(selection.end_file)]
        if not lasts or first in lasts:
            return {first: selection}
        first_index, last_index = (bisect_left(self._order, file) for file in (first, lasts[0]))
        parts, start, end = {}, selection.start, selection.end
        for file in self._order[first_index : last_index + 1]:
            if end <= 0 or not (seconds := duration(self._audio[file])):
                break
            parts[file] = replace(selection, start=start, end=min(end, seconds))
            start, end = 0, round(end - seconds, 6)
        # Raven rounds its times.
        return parts if lasts[0] in parts and end < 0.01 else {first: selection}

    def _nearest(self, path: str, table_folder: Parts, *, only: bool) -> tuple[int, list[Parts]]:
        """How many trailing parts of `path` match (0 for a bare name), and the files that match."""
        parts = tuple(normalise_name(path).split("/"))
        endings = (parts[first:] for first in range(len(parts)))
        ending = next((ending for ending in endings if ending in self._ending), ())
        files, shared = self._ending.get(ending, set()), len(ending) if len(parts) > 1 else 0
        beside = [file for file in self._beside[*table_folder, parts[-1]] if file in files]
        # If the folder is here without the file, the file is missing or moved with its table.
        if shared == 1 and parts[-2] in self._folders:
            return shared, beside if only else []
        # Tables are often kept in a separate folder, and then only the name identifies the file.
        return shared, beside or (list(files) if len(files) == 1 else [])
