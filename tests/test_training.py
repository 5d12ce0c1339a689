from copy import deepcopy

import numpy as np
import pytest
import torch
from PIL import Image

from hydrofleet.data.sonar import read_sonar
from hydrofleet.errors import UserError
from hydrofleet.features.spectra import dct_matrix
from hydrofleet.models.calibration import best_scale
from hydrofleet.models.network import BandScaler, Network
from hydrofleet.recipe import load_recipe
from hydrofleet.settings import Architecture, Recipe, Schedule, Training
from hydrofleet.simulation.side_scan import side_scan
from hydrofleet.training.losses import class_balance, distillation
from hydrofleet.training.mean_teacher import Examples, MeanTeacher, follow
from hydrofleet.training.pretrain import SonarPretraining
from hydrofleet.training.schedules import cosine_decay, steadiness

SMALL = Architecture(stem=4, widths=(4, 4, 8, 16), undo_dct=False)


def taught(unlabelled_scale=1.0, steps=3, **settings):
    """A mean teacher after training on maps whose class is the sign of their first channel."""
    torch.manual_seed(0)
    labels = torch.arange(24) % 2
    maps = torch.randn(24, 3, 128, 32)
    maps[:, 0] += 2 * labels.view(-1, 1, 1) - 1
    maps[8:16] *= unlabelled_scale
    examples = Examples(maps.__getitem__, labels, *torch.arange(24).split(8))
    training = Training(**{"batch": 4, "unlabelled_batch": 4, "learning_rate": 3e-3} | settings)
    learner = MeanTeacher(Network(SMALL, 2), examples, training, steps=steps, seed=0)
    learner.fit(Recipe(device="cpu"), lambda point: None)
    return learner


def test_the_papers_dart_has_the_papers_size():
    with torch.device("meta"):
        network = Network(load_recipe("paper").model, 4)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(116e6, rel=0.01)
    assert network.backbone.resnext(torch.empty(1, 3, 128, 216, device="meta")).shape == (
        1,
        1024,
        4,
        7,
    )


def test_every_weight_gets_a_gradient():
    torch.manual_seed(0)
    network = Network(Architecture(), 3)
    network(torch.randn(4, 3, 128, 216))[1].square().sum().backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


def test_the_scaler_standardises_bands_and_undoes_the_dct():
    mel = 3 * torch.randn(16, 3, 128, 50) + torch.arange(128.0)[:, None]
    maps = mel.clone()
    maps[:, 1] = dct_matrix(128) @ mel[:, 1]
    scaler = BandScaler(Architecture(undo_dct=True))
    scaler.fit(maps.split(5))
    spread, mean = torch.std_mean(mel, (0, 3), keepdim=True, correction=0)
    torch.testing.assert_close(scaler(maps), (mel - mean) / spread, atol=1e-2, rtol=0)


def test_distillation_is_the_kl_divergence_and_spares_the_teacher():
    student, teacher = (torch.randn(5, 4, requires_grad=True) for _ in range(2))
    p, q = student.softmax(1), teacher.softmax(1)
    loss = distillation(student, teacher, temperature=1)
    torch.testing.assert_close(loss, (p * (p / q).log()).sum(1).mean())
    loss.backward()
    assert teacher.grad is None
    assert distillation(student, teacher, temperature=20) > loss / 4


def test_class_balance_lifts_rare_classes():
    counts = torch.tensor([90, 10])
    assert class_balance(counts, beta=0).tolist() == [1, 1]
    assert (class_balance(counts, beta=0.999999) * counts).tolist() == pytest.approx(
        [50, 50], rel=1e-3
    )


def test_the_learning_rate_warms_up_and_decays_to_nothing():
    assert cosine_decay(0) < cosine_decay(0.05) > cosine_decay(0.5) == pytest.approx(0.5)
    assert cosine_decay(1) == 0


def test_a_steady_epoch_beats_a_lucky_one():
    assert steadiness([0.8, 0.8, 0.8]) > steadiness([0.7, 0.75, 1.0])


def test_the_teacher_averages_weights_and_batch_statistics():
    teacher = torch.nn.BatchNorm1d(1)
    student = deepcopy(teacher)
    student.weight.data.fill_(11)
    student.running_mean.fill_(10)
    follow(teacher, student, decay=0.9)
    assert (teacher.weight.item(), teacher.running_mean.item()) == pytest.approx((2, 1))


def test_the_mean_teacher_learns():
    learner = taught(steps=60)
    assert learner.curve[-1]["val_accuracy"] == 1
    assert learner.curve[-1]["supervised_loss"] < learner.curve[0]["supervised_loss"] / 2


@pytest.mark.parametrize("term", ["alpha", "beta"])
def test_unlabelled_clips_get_a_gradient_through_each_distillation_term(term):
    def pull(**weights):
        learner = taught(steps=1, **{"alpha": 0, "beta": 0} | weights)
        outputs = []
        # Past the last batch norm, which alone would tie unlabelled clips to the loss.
        learner.student.backbone.register_forward_hook(lambda _, __, hidden: outputs.append(hidden))
        loss = learner.losses(1, torch.Generator().manual_seed(0))["loss"]
        return torch.autograd.grad(loss, outputs)[0][4:].abs().sum()

    assert pull(**{term: 0.3}) > 0
    assert pull() == 0


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(UserError, match="no longer finite"):
        taught(unlabelled_scale=float("nan"))


def test_calibration_recovers_a_known_scale():
    torch.manual_seed(0)
    logits = torch.randn(4_000, 3)
    labels = (2 * logits).softmax(1).multinomial(1)[:, 0]
    assert best_scale(logits, labels, groups=4_000) == pytest.approx(2, rel=0.1)
    assert best_scale(logits, logits.argmax(1), groups=4) < 5


def write_sonar(root, count):
    for number, kind in enumerate(("ship", "aircraft")):
        (root / kind).mkdir(parents=True)
        for index in range(count):
            side_scan(kind, np.random.default_rng([number, index])).save(
                root / kind / f"{index}.png"
            )


def test_copies_of_a_sonar_image_stay_on_one_side(tmp_path):
    write_sonar(tmp_path, 10)
    for path in list(tmp_path.glob("*/*.png")):
        Image.open(path).resize((200, 200)).save(path.with_suffix(".jpg"), quality=80)
    (tmp_path / "ship/broken.png").write_text("no image")
    images, skipped = read_sonar(tmp_path)
    assert images.held_out.sum() == 8
    assert (images.held_out[::2] == images.held_out[1::2]).all()
    assert [item.path for item in skipped] == [str(tmp_path / "ship/broken.png")]


def test_pretraining_learns_and_keeps_a_trained_backbone():
    labels = torch.arange(20) % 2
    pixels = torch.randint(100, (20, 32, 32), generator=torch.Generator().manual_seed(0))
    pixels[labels == 1, 8:24] += 150
    recipe = Recipe(
        device="cpu", model=SMALL, pretrain=Schedule(epochs=20, batch=8, learning_rate=3e-3)
    )
    learner = SonarPretraining(pixels.byte(), labels, torch.arange(20) >= 16, recipe)
    start = learner.result().norm.weight.clone()
    learner.fit(recipe, lambda point: None)
    assert max(point["steadiness"] for point in learner.curve) == 1
    assert not torch.equal(learner.result().norm.weight, start)
