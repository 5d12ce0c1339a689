"""Arrays on disk, as safetensors with a format number and checksums. Nothing is pickled."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hydrofleet.errors import Damaged
from hydrofleet.storage.formats import FORMAT, require_known_format

Arrays = dict[str, NDArray[Any]]
_CHECKS = "crc32."  # and an array's name


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]], *, by_row: bool = False) -> None:
    """`by_row` lets `read_row` check one row without reading the rest."""
    whole = {name: np.asarray(own, order="C") for name, own in arrays.items()}
    checks = {_CHECKS + name: _checks(own, by_row=by_row) for name, own in whole.items()}
    path.write_bytes(save(whole | checks, {"format": str(FORMAT)}))


def read_arrays(path: Path, names: Sequence[str] = ()) -> Arrays:
    """Those named, or all."""
    with _opened(path) as file:
        names = names or [own for own in file.offset_keys() if not own.startswith(_CHECKS)]
        arrays = {name: file.get_tensor(name) for name in names}
        for name, own in arrays.items():
            checks = file.get_tensor(_CHECKS + name)
            if not np.array_equal(checks, _checks(own, by_row=checks.ndim > 0)):
                raise Damaged(path)
    return arrays


def read_row(path: Path, names: Sequence[str], row: int) -> Arrays:
    with _opened(path) as file:
        arrays = {name: file.get_slice(name)[row] for name in names}
        if any(file.get_tensor(_CHECKS + name)[row] != zlib.crc32(arrays[name]) for name in names):
            raise Damaged(path)
    return arrays


def _checks(array: NDArray[Any], *, by_row: bool) -> NDArray[np.uint32]:
    crc = [zlib.crc32(row.data) for row in array] if by_row else zlib.crc32(array.data)
    return np.array(crc, np.uint32)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            require_known_format(int(file.metadata()["format"]), path)
            yield file
    except (SafetensorError, FileNotFoundError, LookupError, TypeError, ValueError):
        raise Damaged(path) from None
