"""On a GPU: checks results against the CPU's, measures clips a second, and runs the pipeline.

    python benchmarks/gpu.py [KEY=VALUE]...

The settings apply to both runs of the pipeline. Without KFP or MLflow, those runs are left out.
The rest needs only the numerical core, so the pipeline's imports are inside its function.
"""

import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import torch

from hydrofleet.config.clip import SAMPLES
from hydrofleet.config.recipe import load_recipe
from hydrofleet.features import Extractor, TriFusion
from hydrofleet.models.network import Network
from measuring import REPOSITORY
from training import compare

BATCH = 256
# `paper` has its whole network and all four stages, for a few hundred steps.
RUNS = {"default": [], "paper": ["pretrain.max_steps=100", "train.max_steps=200"]}


@torch.no_grad()
def clips_per_second(work, clips):
    seconds = []
    for _ in range(6):
        started = time.perf_counter()
        work(clips)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return len(clips) / min(seconds)


def time_the_core():
    clips = torch.randn(BATCH, SAMPLES, device="cuda")
    print(f"TriFusion: {clips_per_second(TriFusion().cuda(), clips):,.0f}")
    for name in RUNS:
        recipe = load_recipe(name)
        extractor = Extractor(recipe.front_end).cuda()
        network = Network(recipe.front_end, recipe.model, 4).cuda().eval()
        whole = torch.nn.Sequential(extractor, network)
        print(f"{name}, waveform to scores: {clips_per_second(whole, clips):,.0f}")
    for batch in 4, 128:
        compare("paper", batch, steps=100)


def scores_of(predictor, paths):
    for path in paths:
        with path.open("rb") as file:
            yield from (window.scores.tolist() for window in predictor.predict_windows(file))


def run_the_pipeline(work, settings):
    """Trains on simulated ships, then predicts on the GPU and, as a boat would, on the CPU."""
    from hydrofleet.inference.predictor import Predictor
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.simulation.survey import Survey, simulate
    from hydrofleet.storage.store import Store
    from hydrofleet_pipelines.local import run_locally

    data = simulate(work / "data", Survey(usvs=2)).parent
    for name, budget in RUNS.items():
        store, started = Store(work / name), time.perf_counter()
        inputs = {"data": str(data), "sonar": str(data / "sonar"), "recipe": name}
        overrides = ["device=cuda", *budget, *settings]
        outcome = run_locally("training", store, lambda *_: None, **inputs, overrides=overrides)
        seconds, bundle = time.perf_counter() - started, find_bundle(store, "latest")
        paths = sorted(data.rglob("*.wav"))[::40]
        scores = [list(scores_of(Predictor(bundle, cpu=cpu), paths)) for cpu in (False, True)]
        print(
            f"{name}, the whole pipeline: {seconds:.0f} s, "
            f"{outcome['metrics']['fleet']['accuracy']:.1%} on the simulated test split; "
            f"scores within {torch.tensor(scores).diff(dim=0).abs().max():.5f} of the CPU's"
        )


if __name__ == "__main__" and not torch.cuda.is_available():
    print("No GPU, so nothing is measured on one.")
elif __name__ == "__main__":
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    checks = [sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"]
    subprocess.run(checks, cwd=REPOSITORY, check=True)
    time_the_core()
    if missing := [name for name in ("kfp", "mlflow") if not find_spec(name)]:
        print(f"The pipeline is not run, for lack of {' and '.join(missing)}.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            run_the_pipeline(Path(folder), sys.argv[1:])
