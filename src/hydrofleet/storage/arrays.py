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
_CHECKSUM_PREFIX = "crc32."  # followed by the array's name


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]], *, by_row: bool = False) -> None:
    """`by_row` lets `read_row` check one row without reading the rest."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    checksums = {_CHECKSUM_PREFIX + name: _checksums(contiguous[name], by_row) for name in arrays}
    path.write_bytes(save(contiguous | checksums, {"format": str(FORMAT)}))


def read_arrays(path: Path, names: Sequence[str] = ()) -> Arrays:
    """Read and verify the arrays in `names`, or all arrays if it is empty."""
    with _open_arrays(path) as file:
        names = names or [key for key in file.offset_keys() if not key.startswith(_CHECKSUM_PREFIX)]
        arrays = {name: file.get_tensor(name) for name in names}
        for name, array in arrays.items():
            checksums = file.get_tensor(_CHECKSUM_PREFIX + name)
            if not np.array_equal(checksums, _checksums(array, by_row=checksums.ndim > 0)):
                raise Damaged(path)
    return arrays


def read_row(path: Path, names: Sequence[str], row: int) -> Arrays:
    with _open_arrays(path) as file:
        arrays = {name: file.get_slice(name)[row] for name in names}
        for name, array in arrays.items():
            if file.get_tensor(_CHECKSUM_PREFIX + name)[row] != zlib.crc32(array):
                raise Damaged(path)
    return arrays


def _checksums(array: NDArray[Any], by_row: bool) -> NDArray[np.uint32]:
    crc = [zlib.crc32(row.data) for row in array] if by_row else zlib.crc32(array.data)
    return np.array(crc, np.uint32)


@contextmanager
def _open_arrays(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            require_known_format(int(file.metadata()["format"]), path)
            yield file
    except (SafetensorError, FileNotFoundError, LookupError, TypeError, ValueError):
        raise Damaged(path) from None
