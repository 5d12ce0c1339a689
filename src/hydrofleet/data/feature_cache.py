"""The feature cache: one half-precision file for each shard and set of front-end settings."""

from collections.abc import Iterator

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from hydrofleet.data.dataset import Clips, Indices
from hydrofleet.data.shards import SHARD_CLIPS, read_shard
from hydrofleet.features.trifusion import REVISION, TriFusion
from hydrofleet.formats import FORMAT, digest
from hydrofleet.progress import counted
from hydrofleet.settings import BANDS, FRAMES, FrontEnd
from hydrofleet.store import Store


class FeatureCache:
    """The TriFusion maps of a data set's clips, read from disk as they are needed."""

    def __init__(self, store: Store, clips: Clips, front_end: FrontEnd) -> None:
        self.store, self.clips, self.front_end = store, clips, front_end
        self.name = f"features/{digest(REVISION, front_end.model_dump())}"

    def fill(self, device: torch.device) -> int:
        """Featurise the shards that are not cached yet, and return how many clips that took."""
        shards = dict.fromkeys(self.clips.shard.tolist())
        missing = [shard for shard in shards if not self.store.has(self._entry(shard))]
        if not missing:
            return 0
        trifusion = TriFusion(self.front_end).to(device)
        computed = 0
        for batch in self._shard_batches(missing):
            with torch.inference_mode():
                maps = trifusion(torch.cat(list(batch.values())).to(device)).half().cpu()
            for shard, own in zip(batch, maps.split([len(c) for c in batch.values()]), strict=True):
                with self.store.writing(self._entry(shard)) as partial:
                    save_file({"maps": own}, partial, {"format": str(FORMAT)})
            computed += len(maps)
        return computed

    def __getitem__(self, clips: Indices) -> Tensor:
        maps = torch.empty(len(clips), 3, BANDS, FRAMES, dtype=torch.float16)
        for place, clip in enumerate(clips):
            with safe_open(self.store.path(self._entry(self.clips.shard[clip])), "pt") as file:
                maps[place] = file.get_slice("maps")[int(self.clips.row[clip])]
        return maps

    def batches(self, clips: Indices, size: int = 32) -> Iterator[Tensor]:
        return (self[clips[start : start + size]] for start in range(0, len(clips), size))

    def _entry(self, shard: str) -> str:
        return f"{self.name}/{shard}.safetensors"

    def _shard_batches(self, shards: list[str]) -> Iterator[dict[str, Tensor]]:
        """Short recordings make small shards, which would leave a GPU idle one at a time."""
        batch = {}
        for shard in counted(shards, len(shards), "shards featurised"):
            batch[shard] = torch.from_numpy(read_shard(self.store, shard))
            if sum(map(len, batch.values())) >= SHARD_CLIPS or shard == shards[-1]:
                yield batch
                batch = {}
