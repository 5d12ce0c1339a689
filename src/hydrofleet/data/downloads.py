"""Downloading the public parts of the benchmarks from their authors' repositories on GitHub.

pooch cannot resume or check git's hashes, and it overwrites a file that differs. huggingface_hub
resumes only from its own hub.
"""

import hashlib
import re
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import requests

from hydrofleet.errors import UserError
from hydrofleet.storage.atomic import atomic, partial_of
from hydrofleet.util.progress import log, with_progress

MAX_FILE_BYTES = 4 << 30
MAX_UNPACKED_BYTES = 16 << 30
MAX_MEMBERS = 100_000
_ATTEMPTS = 5
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PublicDataset:
    repository: str
    commit: str
    pattern: str  # a regular expression for the files to download
    terms: str


SOURCES = {
    "deepship": PublicDataset(
        "irfankamboh/DeepShip",
        "77725726a33d6aef4ce1d0fe70f67c0bbee4b5b6",
        r".*\.wav|.*-metafile|README\.txt",
        "DeepShip is by Irfan et al. (2021). Its repository states no licence: cite their paper, "
        "and ask them before you pass it on. This is a small part; README.txt says how to ask for "
        "the rest.",
    ),
    "sctd": PublicDataset(
        "MingqiangNing/SCTD",
        "927bf17bbc0f1c1f0da5bccbfead83d17448daf3",
        r"SCTD\.zip|README\.md",
        "SCTD 1.0 is by Zhang et al. (2022). Its repository states no licence: cite their paper "
        "(doi 10.1109/TGRS.2021.3096011), and ask them before you pass it on.",
    ),
}


def fetch(source: PublicDataset, folder: Path, mirror: str | None = None) -> int:
    """Download `source` into `folder`, resuming any earlier attempt. Returns the number of files.

    A `mirror` stands in for both of GitHub's hosts, with the same paths.
    """
    api, raw = (mirror or "https://api.github.com"), (mirror or "https://raw.githubusercontent.com")
    with requests.Session() as session:
        tree_url = f"{api}/repos/{source.repository}/git/trees/{source.commit}?recursive=1"
        tree = _retry(tree_url, lambda: _get(session, tree_url).json()["tree"])
        blobs = (item for item in tree if item["type"] == "blob")
        files = [item for item in blobs if re.fullmatch(source.pattern, item["path"])]
        for item in with_progress(files, len(files), "files"):
            target = _inside(folder, item["path"])
            url = f"{raw}/{source.repository}/{source.commit}/{quote(item['path'])}"
            _download(session, url, target, int(item["size"]), item["sha"])
            if target.suffix == ".zip" and not target.with_suffix("").exists():
                unpack(target, target.with_suffix(""))
    return len(files)


def unpack(archive: Path, folder: Path) -> None:
    """Unpack the whole archive or none of it, and write nothing outside `folder`."""
    try:
        with zipfile.ZipFile(archive) as packed, atomic(folder, partial_of(folder)) as partial:
            members = packed.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
                raise UserError(
                    f"{archive} unpacks to {len(members):,} files and {size:,} bytes. "
                    f"The limits are {MAX_MEMBERS:,} and {MAX_UNPACKED_BYTES:,}."
                )
            for member in members:
                _inside(partial, member.filename)
            partial.mkdir(exist_ok=True)
            packed.extractall(partial)
    except zipfile.BadZipFile as error:
        raise UserError(f"{archive} cannot be unpacked ({error}).") from None


def _inside(folder: Path, name: str) -> Path:
    path = folder / name.replace("\\", "/")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"The download names {name!r}, which is outside its folder. It is refused.")
    return path


def _download(session: requests.Session, url: str, target: Path, size: int, git_hash: str) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{url} has {size:,} bytes. The limit is {MAX_FILE_BYTES:,}.")
    if target.exists():
        if _git_hash(target) != git_hash:
            raise UserError(f"{target} is not the published file, and is left alone. Move it away.")
        return
    with atomic(target, partial_of(target), resumable=True) as partial:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            partial.touch()
        except OSError as error:
            raise UserError(f"Cannot write in {target.parent}: {error.strerror}.") from None
        _retry(url, lambda: _resume(session, url, partial, size))
        if _git_hash(partial) != git_hash:
            partial.unlink()
            raise UserError(f"{url} arrived damaged. Run the command again.")


def _resume(session: requests.Session, url: str, partial: Path, size: int) -> None:
    if (received := partial.stat().st_size) >= size:
        return
    # With compression, the range would count compressed bytes.
    headers = {"Range": f"bytes={received}-", "Accept-Encoding": "identity"}
    with (
        _get(session, url, headers) as response,
        partial.open("ab" if response.status_code == 206 else "wb") as file,
    ):
        for block in response.iter_content(1 << 16):
            file.write(block)
            if file.tell() > size:
                break


def _get(
    session: requests.Session, url: str, headers: dict[str, str] | None = None
) -> requests.Response:
    response = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    if 400 <= response.status_code < 500:
        raise UserError(
            f"{url} answered {response.status_code} {response.reason}. Try again later."
        )
    response.raise_for_status()
    return response


def _retry[T](url: str, attempt: Callable[[], T]) -> T:
    """urllib3's Retry repeats a request, but not one whose body breaks off."""
    for number in range(_ATTEMPTS):
        try:
            return attempt()
        except requests.RequestException as error:
            cause = type(error).__name__
            log.info("%s: %s", url, cause)
            if number + 1 < _ATTEMPTS:
                time.sleep(0.25 * 2**number)
    raise UserError(f"Cannot download {url} ({cause}). Run the command again to resume.")


def _git_hash(path: Path) -> str:
    sha1 = hashlib.sha1(f"blob {path.stat().st_size}\0".encode(), usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: sha1).hexdigest()
