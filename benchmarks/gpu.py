"""Clips a second on a GPU. It needs only the numerical core, with `src` on the path."""

import time

import torch

from hydrofleet.clip import SAMPLES
from hydrofleet.features import Extractor, Features, TriFusion
from hydrofleet.models.network import Network
from hydrofleet.recipe import load_recipe
from hydrofleet.training.examples import Examples
from hydrofleet.training.teaching import Teaching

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


def training_rate(recipe, features):
    """Between the curve's first point and its last, with the features in the host's memory."""
    maps, profile = features.maps.half().cpu(), features.profile.cpu()
    clips, settings, times = torch.arange(BATCH), recipe.train, []
    examples = Examples(
        lambda own: Features(maps[own], profile[own]), clips % 4, clips, clips, clips[:4]
    )
    network = Network(recipe.front_end, recipe.model, 4)
    learner = Teaching(network, examples, settings, stage="semi-supervised", steps=100, seed=0)
    learner.fit(recipe, lambda point: times.append(time.perf_counter()))
    return 90 * (settings.batch + settings.unlabelled_batch) / (times[-1] - times[0])


if __name__ == "__main__":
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
        recipe = load_recipe("paper", [f"train.batch={batch}", f"train.unlabelled_batch={batch}"])
        print(
            f"paper, training on {batch} + {batch}: {training_rate(recipe, extractor(clips)):,.0f}"
        )
