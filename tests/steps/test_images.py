import io
import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from fleets import evaluated, fetch
from helpers import (
    BROAD,
    hydrofleet,
    remarks,
    request_for,
    run_steps,
    serving,
    summary_of,
    write_tone,
)
from hydrofleet.bundle.export import export
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.features import Features
from hydrofleet.inference.predictor import Predictor
from hydrofleet.media.image_file import read_pixels
from hydrofleet.models.network import Network
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.steps.ingest import ingest

pytestmark = pytest.mark.xdist_group("images")


def make_image(seed, colour=0, size=(60, 40)):
    pixels = np.random.default_rng([seed, colour]).integers(0, 150, (8, 12, 3), np.uint8)
    pixels[..., colour] += 100
    return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)


def saved(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return io.BytesIO(stream.getvalue())


@pytest.fixture
def data(tmp_path):
    for colour, folder in enumerate(["Buoy", "Ship", "unlabelled"]):
        (tmp_path / "data" / folder).mkdir(parents=True)
        for number in range(20):
            suffix = ["png", "JPG", "webp", "tif"][number % 4]
            image = make_image(20 * colour + number, colour if colour < 2 else number % 2)
            image.save(tmp_path / "data" / folder / f"{number}.{suffix}")
    return tmp_path / "data"


def test_images_go_through_run_predict_and_serve(data, home):
    job, outcome = run_steps(data, home, "model.backbone=compact", "train.sharing=own", usvs=2)
    assert (job.recipe.front_end.size, outcome["promoted"]) == ((64, 64), True)
    assert outcome["metrics"]["fleet"]["accuracy"] == 1
    assert "60 images" in job.report.read_text()
    (path, _), (row,) = next(iter(evaluated(job.store.path(job.folder)).items()))
    local = json.loads(hydrofleet("predict", path, "--json", home=home).stdout)
    assert (local.pop("path"), local["label"]) == (path, row["label"])
    with serving(home=home) as (url, _):
        port, target = url.removeprefix("http://127.0.0.1:").split("/", 1)
        assert json.loads(fetch(int(port), f"/{target}", path)[1]) == {"predictions": [local]}
        status, text, _ = fetch(int(port), f"/{target}", write_tone(data / "sound.wav"))
        assert (status, "not readable as an image" in text) == (400, True)


def test_a_broad_head_learns_images_and_a_covered_lens_is_unknown(data, home):
    job, outcome = run_steps(data, home, *BROAD, "front_end.pixels=48")
    predictor = Predictor(find_bundle(job.store, "latest"))
    images = make_image(99, 1, (500, 300)), Image.new("L", (50, 50))
    assert [next(predictor.label(saved(image)))["label"] for image in images] == ["Ship", "unknown"]
    export(predictor.folder, None, file := home / "model.onnx")
    pixels = read_pixels(saved(images[0]), 48)[None].astype(np.float32)
    (scores,) = onnxruntime.InferenceSession(file).run(None, {"maps": pixels})
    expected = list(next(predictor.label(saved(images[0])))["scores"].values())
    np.testing.assert_allclose(scores[0], expected, atol=1e-4)
    assert outcome["gains"]
    assert ingest(request_for(data, home, "start.weights=latest")).recipe.front_end.pixels == 48


@pytest.mark.parametrize(
    ("backbone", "width"), [("vgg16", 512), ("resnet18", 512), ("resnet50", 2_048)]
)
def test_the_papers_backbones_read_small_images(backbone, width):
    network = Network(FrontEnd(kind="image", pixels=32), Architecture(backbone=backbone), 3)
    hidden, logits = network(
        Features(torch.ones(2, 3, 32, 32, dtype=torch.uint8), torch.empty(2, 0))
    )
    assert (hidden.shape, logits.shape) == ((2, width), (2, 3))


def test_bad_images_are_listed_and_a_resized_copy_stays_with_its_original(data):
    before = summary_of(data)
    make_image(0, 0, (120, 80)).save(data / "Buoy/copy.png")
    Image.new("RGB", (9, 9), "blue").save(data / "Ship/plain.png")
    (data / "Ship/cut.jpg").write_bytes(saved(make_image(0), "JPEG").read()[:700])
    (data / "Ship/phone.heic").write_bytes(b"ftyp")
    write_tone(data / "Ship/stray.wav")
    after = summary_of(data)
    assert [reason.split(" ")[:2] for _, reason in sorted(remarks(after, "skipped").items())] == [
        ["not", "readable"],
        ["not", "a"],
        ["one", "colour"],
        ["audio", "among"],
    ]
    groups = [
        sum(split["Buoy"]["groups"] for split in summary["sides"].values())
        for summary in (before, after)
    ]
    assert (after["clips"], groups) == (61, [20, 20])


def test_a_turned_photo_and_a_16_bit_one_read_as_the_plain_one():
    upright, exif = make_image(0), Image.Exif()
    exif[0x0112] = 6
    turned = saved(upright.transpose(Image.Transpose.ROTATE_90), exif=exif)
    assert (read_pixels(turned, 32) == read_pixels(saved(upright), 32)).all()
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    deep, plain = (
        saved(Image.fromarray(pixels)) for pixels in (grey.astype(np.uint16) * 200, grey)
    )
    assert np.abs(read_pixels(deep, 32).astype(int) - read_pixels(plain, 32)).max() <= 1


def test_a_faulty_tag_and_a_clear_background_hide_nothing():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    good = saved(make_image(0), "JPEG", exif=exif).read()
    faulty = good.replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")  # text as a resolution
    assert faulty != good
    assert (read_pixels(io.BytesIO(faulty), 32) == read_pixels(io.BytesIO(good), 32)).all()
    hull = Image.new("RGBA", (32, 32))
    hull.paste("black", (8, 8, 24, 16))
    assert read_pixels(saved(hull), 32)[0, 10, [0, 10]].tolist() == [255, 0]


def test_a_huge_image_is_refused_before_it_is_decoded():
    with pytest.raises(UnusableFile, match="limit of 128,000,000"):
        read_pixels(saved(Image.new("1", (12_000, 12_000))), 32)


@pytest.mark.parametrize("setting", ["noise.test_snr=0", "fleet.channels=true"])
def test_settings_for_sound_are_refused(data, home, setting):
    with pytest.raises(UserError, match=r"data is (for )?images"):
        ingest(request_for(data, home, setting))
