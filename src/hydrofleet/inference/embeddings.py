"""Running networks on stored clips. A frozen backbone's embeddings are cached in the store."""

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
    hidden, logits = {}, {}
    if uncached := [network for network in dict.fromkeys(networks) if network.broad is None]:
        outputs = run_networks(uncached, features.batches(clips), device)
        hidden = dict(zip(uncached, outputs.hidden, strict=True))
        logits = dict(zip(uncached, outputs.logits, strict=True))
    for network in set(networks) - hidden.keys():
        chunks = np.array_split(clips, 1 + len(clips) // (8 * _PAGE_CLIPS))
        embeddings = (embed_clips(network, features, chunk, device) for chunk in chunks)
        hidden[network] = torch.cat([network.cpu().hidden_features(rows) for rows in embeddings])
        logits[network] = network.head(hidden[network])
    return NetworkOutputs([hidden[net] for net in networks], [logits[net] for net in networks])


def embed_clips(
    network: Network, features: FeatureCache, clips: Indices, device: torch.device
) -> Tensor:
    """Return `Network.embed` of the clips. The cache is a set of pages, written in any order."""
    assert network.broad is not None
    store, table = features.store, features.clips
    code = code_hash("inference.embeddings", libraries=("timm",))
    folder = f"described/{digest(code, _backbone_hash(network), features.name, device.type)}"
    names = (f"{table.shard[clip]}:{table.row[clip]}".encode() for clip in clips)
    keys = np.frombuffer(b"".join(hashlib.sha256(name).digest()[:8] for name in names), np.int64)
    rows = np.empty((len(clips), sum(network.broad.parts)), np.float32)
    missing = np.ones(len(clips), bool)
    for page in store.names(folder):
        page_keys = read_arrays(store.path(page), ["keys"])["keys"]
        if (hits := missing & np.isin(keys, page_keys)).any():
            rows[hits] = read_arrays(store.path(page))["rows"][page_keys.searchsorted(keys[hits])]
            missing &= ~hits
    if missing.any():
        embed, batch_size = _embedder(network, features, device)

        def embed_batch(batch: Indices) -> None:
            maps, profile = (tensor.float().numpy() for tensor in features[clips[batch]])
            rows[batch] = embed({"maps": maps, "profile": profile})["description"]

        pages = _chunks(np.flatnonzero(missing), _PAGE_CLIPS)
        for indices in with_progress(pages, len(pages), "thousand clips through the backbone"):
            map_batches = ordered_map if batch_size == 1 else map
            list(map_batches(embed_batch, _chunks(indices, batch_size)))
            new_keys, first = np.unique(keys[indices], return_index=True)
            with store.writing(f"{folder}/{digest(new_keys.tolist())}.safetensors") as path:
                write_arrays(path, {"keys": new_keys, "rows": rows[indices[first]]})
    return torch.from_numpy(rows)


def _chunks(indices: Indices, size: int) -> list[Indices]:
    return np.split(indices, range(size, len(indices), size))


def _embedder(
    network: Network, features: FeatureCache, device: torch.device
) -> tuple[InferenceStage, int]:
    """Return a function that embeds clips, and its batch size."""
    stage = EmbeddingStage(features.front_end, network)
    if device.type == "cpu":
        with suppress(NotExportable):  # `pack` records this failure in the bundle
            return OnnxGraph(stage.onnx()), 1
    return stage.on(device), GPU_BATCH


def _backbone_hash(network: Network) -> str:
    hasher = hashlib.sha256(repr(network.backbone).encode())
    for module in network.scaler, network.backbone:
        for value in (*module.parameters(), *module.buffers()):
            hasher.update(value.detach().cpu().numpy().tobytes())
    return hasher.hexdigest()
