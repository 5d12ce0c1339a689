"""Times the default pipeline on 47 simulated hours, the size of DeepShip, and on a tenth of that.

    python benchmarks/scale.py WORK

WORK keeps the surveys of benchmarks/learning.py, and needs 20 GB.
"""

import csv
import shutil
import sys
from pathlib import Path

from measuring import HYDROFLEET, WORK, measured

SURVEYS = {3: 320, 4: 320, 5: 320, 6: 60}  # This maps a seed to the vessels of each type.
RECORDINGS = 47 * 360


def rows_of(work):
    for seed, vessels in SURVEYS.items():
        if not (folder := work / f"sim-{seed}").exists():
            options = "--seed", seed, "--vessels", vessels, "--labelled", 1
            measured(*HYDROFLEET, "simulate", folder, *options)
        with (folder / "manifest.csv").open() as stream:
            yield from (
                row | {"path": f"{folder.name}/{row['path']}"} for row in csv.DictReader(stream)
            )


def run(work, rows):
    with (manifest := work / "scale.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    shutil.rmtree(home := work / "scale", ignore_errors=True)
    command = *HYDROFLEET, "run", manifest, "--set", "label_ratio=0.1"
    seconds, peak = measured(*command, home=home)
    lines = (line.split() for line in (WORK / "last.log").read_text().splitlines())
    ends = {row[1]: row[0] for row in lines if row and row[0][:1].isdigit() and ":" in row[0]}
    stored = sum(path.stat().st_size for path in home.rglob("*")) / 1e9
    again = measured(*command, home=home)[0]
    print(
        f"{len(rows) / 360:.1f} hours: {seconds:.0f} s, {peak:.0f} MB, a store of {stored:.1f} GB; "
        f"cached {again:.1f} s ({again / seconds:.2f} of that). Steps ended at {ends}"
    )
    shutil.rmtree(home)


if __name__ == "__main__":
    recordings = list(rows_of(folder := Path(sys.argv[1])))
    for count in RECORDINGS // 10, RECORDINGS:
        run(folder, recordings[:count])
