"""What networks make of stored clips. A frozen backbone hears a clip once for all of a run."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from hydrofleet.data.dataset import Indices
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.errors import NotExportable
from hydrofleet.fusion.network_outputs import NetworkOutputs, run_networks
from hydrofleet.models.export_stages import EmbeddingStage
from hydrofleet.models.network import Network
from hydrofleet.models.onnx_runtime import GPU_BATCH, InferenceStage, OnnxGraph
from hydrofleet.storage.arrays import read_arrays, write_arrays
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest
from hydrofleet.util.parallel import ordered_map
from hydrofleet.util.progress import with_progress

_PAGE_CLIPS = 1_024


@torch.no_grad()
def infer_clips(
    networks: Sequence[Network], features: FeatureCache, clips: Indices, device: torch.device
) -> NetworkOutputs:
    heard = {}
    if whole := [own for own in dict.fromkeys(networks) if own.broad is None]:
        hearing = run_networks(whole, features.batches(clips), device)
        heard = dict(zip(whole, zip(hearing.hidden, hearing.logits, strict=True), strict=True))
    for network in set(networks) - heard.keys():
        parts = np.array_split(clips, 1 + len(clips) // (8 * _PAGE_CLIPS))
        described = (embed_clips(network, features, part, device) for part in parts)
        hidden = torch.cat([network.cpu().hidden_features(own) for own in described])
        heard[network] = hidden, network.head(hidden)
    return NetworkOutputs([heard[own][0] for own in networks], [heard[own][1] for own in networks])


def embed_clips(
    network: Network, features: FeatureCache, clips: Indices, device: torch.device
) -> Tensor:
    """`Network.describe` of the clips. The store keeps them in pages, which add up in any order."""
    assert network.broad is not None
    store, table = features.store, features.clips
    code = code_hash("inference.embeddings", libraries=("timm",))
    folder = f"described/{digest(code, _frozen(network), features.name, device.type)}"
    names = (f"{table.shard[clip]}:{table.row[clip]}".encode() for clip in clips)
    keys = np.frombuffer(b"".join(hashlib.sha256(own).digest()[:8] for own in names), np.int64)
    rows = np.empty((len(clips), sum(network.broad.parts)), np.float32)
    missing = np.ones(len(clips), bool)
    for page in store.names(folder):
        theirs = read_arrays(store.path(page), ["keys"])["keys"]
        if (found := missing & np.isin(keys, theirs)).any():
            rows[found] = read_arrays(store.path(page))["rows"][theirs.searchsorted(keys[found])]
            missing &= ~found
    if missing.any():
        places = np.flatnonzero(missing)
        run, size = _runner(network, features, device)

        def describe_some(some: Indices) -> None:
            maps, profile = (own.float().numpy() for own in features[clips[some]])
            rows[some] = run({"maps": maps, "profile": profile})["description"]

        pages = _parts(places, _PAGE_CLIPS)
        for some in with_progress(pages, len(pages), "thousand clips through the backbone"):
            list((ordered_map if size == 1 else map)(describe_some, _parts(some, size)))
            ours, first = np.unique(keys[some], return_index=True)
            with store.writing(f"{folder}/{digest(ours.tolist())}.safetensors") as path:
                write_arrays(path, {"keys": ours, "rows": rows[some[first]]})
    return torch.from_numpy(rows)


def _parts(indices: Indices, size: int) -> list[Indices]:
    return np.split(indices, range(size, len(indices), size))


def _runner(
    network: Network, features: FeatureCache, device: torch.device
) -> tuple[InferenceStage, int]:
    """And the clips that it should take at once."""
    part = EmbeddingStage(features.front_end, network)
    if device.type == "cpu":
        with suppress(NotExportable):  # which the bundle goes on to record
            return OnnxGraph(part.onnx()), 1
    return part.on(device), GPU_BATCH


def _frozen(network: Network) -> str:
    content = hashlib.sha256(repr(network.backbone).encode())
    for module in network.scaler, network.backbone:
        for value in (*module.parameters(), *module.buffers()):
            content.update(value.detach().cpu().numpy().tobytes())
    return content.hexdigest()
