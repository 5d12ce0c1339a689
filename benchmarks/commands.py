"""Commands and the Python interface, each from a new process, with the default model.

    python benchmarks/commands.py [startup] [predict] [pipeline]

It needs about 6 GB of space.
"""

import shutil
import sys

from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.store import Store
from measuring import DATA, HYDROFLEET, REPOSITORY, WORK, home_of, measured, real_audio


def afresh(*command):
    """Without the answers that an earlier `predict` kept."""
    shutil.rmtree((home := home_of("default")) / "predictions", ignore_errors=True)
    return measured(*command, home=home)


def plain(file):
    folder = find_bundle(Store(home_of("default")), "champion")
    return measured(sys.executable, REPOSITORY / "benchmarks/plain.py", folder, file)


def startup():
    clip = real_audio(WORK / "clip.wav", 5)
    torch = min(measured(sys.executable, "-c", "import torch") for _ in range(5))[0]
    print(f"import torch: {torch:.2f} s")
    for name, command in {
        "--help": (*HYDROFLEET, "--help"),
        "predict, one clip": (*HYDROFLEET, "predict", clip),
        "Python, one clip": (
            sys.executable,
            "-c",
            f"import hydrofleet; hydrofleet.load_model().predict({str(clip)!r})",
        ),
        "export": (*HYDROFLEET, "export", WORK / "model.onnx"),
    }.items():
        seconds = min(afresh(*command) for _ in range(5))[0]
        print(f"  {name}: {seconds:.2f} s ({seconds / torch:.2f} of that)")


def predict():
    file, out = real_audio(WORK / "long.wav", 3_600), ("--passages", "--out", WORK / "out.csv")
    plain(real_audio(WORK / "clip.wav", 5))  # librosa compiles once
    seconds, peak = plain(file)
    baseline = 3_600 / seconds
    print(f"librosa and eager torch, 1 hour: {baseline:.0f} times real time, {peak:.0f} MB")

    def report(name, audio_seconds, seconds, peak):
        speed = audio_seconds / seconds
        print(f"  {name}: {speed:.0f} times real time ({speed / baseline:.1f}x), {peak:.0f} MB")

    report("predict, 1 hour", 3_600, *afresh(*HYDROFLEET, "predict", file, *out))
    again = measured(
        *HYDROFLEET, "predict", file, *out, "--plot", WORK / "out.png", home=home_of("default")
    )
    report("the same again, with --plot", 3_600, *again)
    report(
        "Python, 1 hour",
        3_600,
        *afresh(
            sys.executable,
            "-c",
            f"import hydrofleet; hydrofleet.load_model().predict({str(file)!r})",
        ),
    )
    report(
        "predict, 400 OGG files of 5 s",
        2_000,
        *afresh(*HYDROFLEET, "predict", DATA / "esc10", *out),
    )
    report(
        "predict, 10 hours", 36_000, *afresh(*HYDROFLEET, "predict", real_audio(file, 36_000), *out)
    )
    file.unlink()


def pipeline():
    shutil.rmtree(work := WORK / "pipeline", ignore_errors=True)
    survey, logs = (
        work / "survey",
        ("--ais", work / "survey/ais.nmea", "--track", work / "survey/tracks.csv"),
    )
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
        (first, peak), (again, _) = (
            measured(*HYDROFLEET, "run", *arguments, home=home) for _ in "ab"
        )
        print(
            f"run, {name}: {first:.0f} s, {peak:.0f} MB; "
            f"cached {again:.1f} s ({again / first:.2f} of that)"
        )
    for name, more in {
        "review": [],
        "review --like": ["--like", next(survey.glob("audio/*/*"))],
    }.items():
        result = measured(*HYDROFLEET, "review", survey, "--model", "latest", *more, home=home)
        print("{}, that survey: {:.1f} s, {:.0f} MB".format(name, *result))
    shutil.rmtree(work)


if __name__ == "__main__":
    parts = {own.__name__: own for own in (startup, predict, pipeline)}
    for part in sys.argv[1:] or parts:
        parts[part]()
