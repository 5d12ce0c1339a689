"""Everything that uses a GPU: checks against the CPU, clips a second, and the whole pipeline.

    python benchmarks/gpu.py [KEY=VALUE]...

The settings go to both runs of the pipeline. Where KFP or MLflow is missing those are left out,
and the rest needs only the numerical core.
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
def rate(work, clips):
    seconds = []
    for _ in range(6):
        started = time.perf_counter()
        work(clips)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return len(clips) / min(seconds)


def time_the_core():
    clips = torch.randn(BATCH, SAMPLES, device="cuda")
    print(f"TriFusion: {rate(TriFusion().cuda(), clips):,.0f}")
    for name in RUNS:
        recipe = load_recipe(name)
        extractor = Extractor(recipe.front_end).cuda()
        network = Network(recipe.front_end, recipe.model, 4).cuda().eval()
        whole = torch.nn.Sequential(extractor, network)
        print(f"{name}, waveform to scores: {rate(whole, clips):,.0f}")
    for batch in 4, 128:
        compare("paper", batch, steps=100)


def run_the_pipeline(work, settings):
    """On simulated ships. The model then labels them here and on the CPU, as a boat would."""
    from hydrofleet.inference.predictor import Predictor
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.simulation.survey import Survey, simulate
    from hydrofleet.storage.store import Store
    from hydrofleet_pipelines.local import run_locally

    data = simulate(work / "data", Survey(usvs=2)).parent
    for name, budget in RUNS.items():
        store, started = Store(work / name), time.perf_counter()
        asked = {"data": str(data), "sonar": str(data / "sonar"), "recipe": name}
        overrides = ["device=cuda", *budget, *settings]
        outcome = run_locally("training", store, lambda *_: None, **asked, overrides=overrides)
        seconds, bundle = time.perf_counter() - started, find_bundle(store, "latest")
        scores = []
        for predictor in Predictor(bundle), Predictor(bundle, cpu=True):
            scores.append([])
            for path in sorted(data.rglob("*.wav"))[::40]:
                with path.open("rb") as file:
                    scores[-1] += [
                        window.scores.tolist() for window in predictor.predict_windows(file)
                    ]
        print(
            f"{name}, the whole pipeline: {seconds:.0f} s, "
            f"{outcome['metrics']['fleet']['accuracy']:.1%} on the simulated test side; "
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
