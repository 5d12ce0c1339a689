"""Times commands and the Python interface, each in a new process, with the default model.

    python benchmarks/commands.py [startup] [predict] [pipeline]

It needs about 6 GB of space.
"""

import shutil
import sys

from huggingface_hub.constants import HF_HOME

from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.store import Store
from measuring import DATA, HYDROFLEET, REPOSITORY, WORK, home_of, measured, real_audio


def uncached(*command):
    """Measures a command without the predictions that an earlier `predict` saved."""
    shutil.rmtree((home := home_of("default")) / "predictions", ignore_errors=True)
    return measured(*command, home=home)


def plain(file):
    folder = find_bundle(Store(home_of("default")), "champion")
    return measured(sys.executable, REPOSITORY / "benchmarks/plain.py", folder, file)


def in_python(file):
    code = f"import hydrofleet; hydrofleet.load_model().predict({str(file)!r})"
    return sys.executable, "-c", code


def startup():
    clip = real_audio(WORK / "clip.wav", 5)
    torch = min(measured(sys.executable, "-c", "import torch") for _ in range(5))[0]
    print(f"import torch: {torch:.2f} s")
    for name, command in {
        "--help": (*HYDROFLEET, "--help"),
        "predict, one clip": (*HYDROFLEET, "predict", clip),
        "Python, one clip": in_python(clip),
        "export": (*HYDROFLEET, "export", WORK / "model.onnx"),
    }.items():
        seconds = min(uncached(*command) for _ in range(5))[0]
        print(f"  {name}: {seconds:.2f} s ({seconds / torch:.2f} of that)")


def predict():
    file = real_audio(WORK / "long.wav", 3_600)
    command = *HYDROFLEET, "predict", "--passages", "--out", WORK / "out.csv"
    plain(real_audio(WORK / "clip.wav", 5))  # The first call compiles librosa's kernels.
    seconds, peak = plain(file)
    baseline = 3_600 / seconds
    print(f"librosa and eager torch, 1 hour: {baseline:.0f} times real time, {peak:.0f} MB")

    def report(name, audio_seconds, seconds, peak):
        speed = audio_seconds / seconds
        print(f"  {name}: {speed:.0f} times real time ({speed / baseline:.1f}x), {peak:.0f} MB")

    report("predict, 1 hour", 3_600, *uncached(*command, file))
    again = measured(*command, file, "--plot", WORK / "out.png", home=home_of("default"))
    report("the same again, with --plot", 3_600, *again)
    report("Python, 1 hour", 3_600, *uncached(*in_python(file)))
    report("predict, 400 OGG files of 5 s", 2_000, *uncached(*command, DATA / "esc10"))
    report("predict, 10 hours", 36_000, *uncached(*command, real_audio(file, 36_000)))
    file.unlink()


def pipeline():
    shutil.rmtree(work := WORK / "pipeline", ignore_errors=True)
    survey = work / "survey"
    logs = "--ais", survey / "ais.nmea", "--track", survey / "tracks.csv"
    for name, command in {
        "simulate, 2.8 hours": ("simulate", survey, "--seed", 7),
        "label, from its AIS": ("label", survey / "audio", *logs, "--out", work / "ais.csv"),
    }.items():
        print("{}: {:.1f} s, {:.0f} MB".format(name, *measured(*HYDROFLEET, *command)))
    for name, arguments in {
        "ESC-10": [DATA / "esc10/manifest.csv"],
        "that survey, quick": [survey, "--recipe", "quick"],
        "that survey": [survey],
    }.items():
        shutil.rmtree(home := work / "home", ignore_errors=True)
        # The first run must export its ONNX graphs, and need not download its weights.
        caches = f"XDG_CACHE_HOME={home}/cache", f"HF_HOME={HF_HOME}"
        first, peak = measured("env", *caches, *HYDROFLEET, "run", *arguments, home=home)
        again, _ = measured(*HYDROFLEET, "run", *arguments, home=home)
        print(
            f"run, {name}: {first:.0f} s, {peak:.0f} MB; "
            f"cached {again:.1f} s ({again / first:.2f} of that)"
        )
    for name, options in {
        "review": [],
        "review --like": ["--like", next(survey.glob("audio/*/*"))],
    }.items():
        result = measured(*HYDROFLEET, "review", survey, "--model", "latest", *options, home=home)
        print("{}, that survey: {:.1f} s, {:.0f} MB".format(name, *result))
    shutil.rmtree(work)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, predict, pipeline)}
    for name in sys.argv[1:] or parts:
        parts[name]()
