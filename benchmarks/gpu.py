"""Clips a second on a GPU. It needs only the numerical core, with `src` on the path."""

import time

import torch

from hydrofleet.clip import SAMPLES
from hydrofleet.features import Extractor, TriFusion
from hydrofleet.models.network import Network
from hydrofleet.recipe import load_recipe
from training import compare

BATCH = 256


@torch.no_grad()
def rate(work, clips):
    seconds = []
    for _ in range(6):
        started = time.perf_counter()
        work(clips)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return len(clips) / min(seconds)


if __name__ == "__main__" and not torch.cuda.is_available():
    print("No GPU, so nothing is measured on one.")
elif __name__ == "__main__":
    clips = torch.randn(BATCH, SAMPLES, device="cuda")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    print(f"TriFusion: {rate(TriFusion().cuda(), clips):,.0f}")
    for name in "default", "paper":
        recipe = load_recipe(name)
        extractor = Extractor(recipe.front_end).cuda()
        network = Network(recipe.front_end, recipe.model, 4).cuda().eval()
        whole = torch.nn.Sequential(extractor, network)
        print(f"{name}, waveform to scores: {rate(whole, clips):,.0f}")
    for batch in 4, 128:
        compare("paper", batch, steps=100)
    gaps = (TriFusion().cuda()(clips[:8]).cpu() - TriFusion()(clips[:8].cpu())).abs()
    print(f"CUDA's TriFusion is within {gaps.quantile(0.99):.4f} of the CPU's in 99% of cells")
