"""DeepShip, ShipsEar and SCTD as their authors lay them out, around stand-in audio."""

import csv
import re
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from PIL import Image

from helpers import listing_of, summary_of, write_tone
from hydrofleet.data.sonar import read_sonar
from hydrofleet.errors import UserError

pytestmark = pytest.mark.xdist_group("benchmarks")


def stand_in(path, seconds):
    """Six seconds of sound, and then a hole in the file up to its real length."""
    write_tone(path, seconds=min(6, seconds), rate=1_000)
    with soundfile.SoundFile(path, "r+") as sound:
        sound.seek(0, soundfile.SEEK_END)
        sound.write(np.zeros(round(1_000 * seconds) - sound.frames, np.int16))


def vessels_of(listing):
    return {str(item.path.relative_to(listing.root)): item.vessel for item in listing.recordings}


def test_the_public_part_of_deepship_gets_its_vessels(real_data):
    listing = listing_of(real_data / "deepship")
    vessels = vessels_of(listing)
    assert vessels["Tanker/9.wav"] == "SONGA RUBY"
    assert vessels["Tanker/21.wav"] == "ARGENT DAISY"  # row 22
    assert vessels["Tanker/50.wav"] == "CHERRY GALAXY"  # row 52
    assert vessels["Passengership/12.wav"] == vessels["Passengership/16.wav"] == "MALASPINA"
    assert [name for name, vessel in vessels.items() if not vessel] == ["Passengership/30.wav"]
    assert [remark.path for remark in listing.flagged] == [
        str(real_data / "deepship/Passengership/30.wav")
    ]


def test_rows_that_fit_equally_well_lend_no_name(tmp_path):
    rows = [("A", 7), ("B", 7), ("C", 9), ("D", 8), ("E", 9)]
    (tmp_path / "Tug").mkdir()
    (tmp_path / "Tug/tug-metafile").write_text(
        "".join(f"1,52,{name},20170101,120000,{seconds},1-2,\n" for name, seconds in rows)
    )
    for number, seconds in {1: 7, 4: 8, 5: 9, 30: 8}.items():
        stand_in(tmp_path / f"Tug/{number}.wav", seconds)
    assert vessels_of(listing_of(tmp_path)) == {
        "Tug/1.wav": "",
        "Tug/4.wav": "D",
        "Tug/5.wav": "E",
        "Tug/30.wav": "",
    }


@pytest.fixture(scope="module")
def deepship(real_data, tmp_path_factory):
    """All 609 names. Those that a row certainly describes get its length; the rest, none's."""
    root, truth = tmp_path_factory.mktemp("whole") / "DeepShip", {}
    names = [
        name
        for path in real_data.glob("listings/deepship_*.txt")
        for name in path.read_text().split()
    ]
    for metafile in real_data.glob("deepship/*/*metafile"):
        rows = [
            [cell.strip() for cell in line.split(",")]
            for line in metafile.read_text().splitlines()
            if line.strip()
        ]
        folder = root / metafile.parent.name.removesuffix("ship")
        for name in (
            path.split("/", 2)[2] for path in names if f"/{metafile.parent.name}/" in path
        ):
            date, stem = re.fullmatch(r"(\d{8}).*/(\d+)\.wav", name).groups()
            day = [row for row in rows if row[3] == date]
            sure = [row for row in day if row[4] == stem or (len(stem) < 6 and len(day) == 1)]
            stand_in(folder / name, int(sure[0][5]) if sure else 2.5)
            truth[f"{folder.name}/{name}"] = sure[0][2] if sure else ""
        shutil.copyfile(metafile, folder / metafile.name)
    return root, truth


def test_the_whole_of_deepship_gets_its_vessels(deepship):
    root, truth = deepship
    listing = listing_of(root)
    assert vessels_of(listing) == truth
    assert sum(map(bool, truth.values())) > 500
    assert Counter(item.label for item in listing.recordings) == {
        "Cargo": 109,
        "Passenger": 191,
        "Tanker": 240,
        "Tug": 69,
    }
    assert len(listing_of(root.parent).recordings) == 609


def test_the_whole_of_deepship_is_split_by_vessel(deepship):
    summary = summary_of(deepship[0])
    assert (summary["recordings"], summary["split_by"], summary["problem"]) == (609, "vessel", None)
    per_side = sum(cell["vessels"] for side in summary["sides"].values() for cell in side.values())
    assert per_side == summary["vessels"] > 200


def test_deepships_published_lists_are_followed(deepship, real_data):
    lists = [
        f"split.{side}_list={real_data}/listings/deepship_{side}.txt" for side in ("train", "test")
    ]
    listing = listing_of(deepship[0], *lists)
    assert Counter(item.split for item in listing.recordings) == {"train": 398, "test": 211}
    assert Counter(item.split for item in listing_of(deepship[0], lists[1]).recordings) == {
        "train": 398,
        "test": 211,
    }
    public = listing_of(real_data / "deepship", *lists)
    assert (len(public.recordings), "588 of the split's files" in public.flagged[-1].reason) == (
        21,
        True,
    )


@pytest.fixture(scope="module")
def shipsear(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("shipsear")
    rows = list(
        csv.DictReader((real_data / "listings/shipsear_files.csv").read_text().splitlines())
    )
    for row in rows:
        write_tone(root / "shipsEar_AUDIOS" / row["file"], seconds=1, rate=52_734)
    return root, {row["file"]: row for row in rows}


@pytest.mark.parametrize(("classes", "column"), [(5, "cls"), (12, "type")])
def test_shipsear_gets_its_authors_classes(shipsear, classes, column):
    root, rows = shipsear
    recordings = listing_of(root, f"data.shipsear_classes={classes}").recordings
    pairs = {(item.label, rows[item.path.name][column]) for item in recordings}
    assert len(recordings) == 90
    assert len(pairs) == len(dict(pairs)) == classes


@pytest.mark.parametrize(
    "spelling",
    ["mardeonza", "minh?ouno", "pira(ta)?(de)?cies", "autopride", "adventure", "mardecangas"],
)
def test_every_spelling_of_a_shipsear_vessel_is_that_vessel(shipsear, spelling):
    recordings = listing_of(shipsear[0]).recordings
    spelt = {item for item in recordings if re.search(spelling, item.path.name.lower())}
    (vessel,) = {item.vessel for item in spelt}
    assert {item for item in recordings if item.vessel == vessel} == spelt


def test_shipsear_is_split_by_vessel_or_by_a_published_table(shipsear, real_data):
    root, rows = shipsear
    summary = summary_of(root)
    assert (summary["layout"], summary["split_by"], summary["problem"]) == (
        "shipsear",
        "vessel",
        None,
    )
    table = f"split.table={real_data}/listings/shipsear_files.csv"
    nine = listing_of(root, table, "split.column=xie9", "data.shipsear_classes=12")
    assert all(item.split == rows[item.path.name]["xie9"] for item in nine.recordings)
    assert (len({item.label for item in nine.recordings}), len(nine.skipped)) == (9, 5)
    assert "train and test" in listing_of(root, table, "split.column=xie12").flagged[0].reason


def test_a_split_list_must_say_which_file_it_means(tmp_path):
    for name in ("Tug/1.wav", "Cargo/1.wav"):
        write_tone(tmp_path / name, seconds=1)
    (tmp_path / "test.lst").write_text("1.wav\n")
    with pytest.raises(UserError, match=r"row 1: 1\.wav may be"):
        listing_of(tmp_path, f"split.test_list={tmp_path}/test.lst")


def write_voc(root, name, pixels, boxes):
    for folder in ("JPEGImages", "Annotations"):
        (root / folder).mkdir(exist_ok=True)
    Image.fromarray(pixels).save(root / f"JPEGImages/{name}.jpg", quality=95)
    box = "<object><name>{}</name><bndbox>{edges}</bndbox></object>"
    box = box.replace(
        "{edges}", "".join(f"<{e}>{{}}</{e}>" for e in ("xmin", "ymin", "xmax", "ymax"))
    )
    (root / f"Annotations/{name}.xml").write_text(
        f"<annotation>{''.join(box.format(*fields) for fields in boxes)}</annotation>"
    )


def test_pascal_voc_gives_a_crop_per_box_and_keeps_a_picture_in_one_split(tmp_path):
    boxes = [("ship", 0, 0, 40, 40), ("Aircraft ", 60, 60, 120, 100)]
    for number in range(20):
        seabed = np.random.default_rng(number // 2).integers(100, size=(20, 20), dtype=np.uint8)
        pixels = seabed.repeat(5, 0).repeat(5, 1)
        pixels[:20, :40] += 80
        pixels[80:, 60:] += 80
        write_voc(tmp_path, f"{number:02}", pixels, boxes)
    write_voc(tmp_path, "outside", pixels, [("ship", 200, 0, 300, 40)])
    write_voc(tmp_path, "bomb", pixels, boxes)
    (tmp_path / "Annotations/bomb.xml").write_text(
        '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'
    )
    images, skipped = read_sonar(tmp_path)
    assert images.labels.tolist() == [1, 0] * 20
    bright_above = images.pixels[:, :64].mean((1, 2)) > images.pixels[:, 64:].mean((1, 2))
    assert bright_above.tolist() == [True, False] * 20
    assert sorted(images.held_out.reshape(10, 4).sum(1)) == [0] * 8 + [4] * 2
    assert [remark.path.rsplit("/", 1)[1] for remark in skipped] == ["bomb.xml", "outside.jpg"]


def test_sctds_duplicates_stay_in_one_split(real_data):
    images, skipped = read_sonar(real_data / "sctd")
    sides = {}
    for pixels, held_out in zip(images.pixels, images.held_out, strict=True):
        assert sides.setdefault(pixels.tobytes(), held_out) == held_out
    assert len(set(images.groups)) <= 294 < len(sides) < len(images.pixels) == 357
    assert (skipped, set(images.labels[images.held_out])) == ([], {0, 1, 2})


def test_an_image_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "ship").mkdir()
    Image.new("1", (12_000, 12_000)).save(tmp_path / "ship/huge.png")
    with pytest.raises(UserError, match="limit of 128,000,000"):
        read_sonar(tmp_path)
