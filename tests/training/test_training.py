from copy import deepcopy
from itertools import cycle

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from hydrofleet.config.settings import Architecture, FrontEnd, Recipe, Schedule, TrainingSettings
from hydrofleet.data.sonar import read_sonar
from hydrofleet.errors import UserError
from hydrofleet.features import Features
from hydrofleet.models.backbone import channels_last, make_backbone
from hydrofleet.models.calibration import best_scale
from hydrofleet.models.network import Network
from hydrofleet.simulation.side_scan import side_scan
from hydrofleet.training.examples import Examples
from hydrofleet.training.loss_terms import class_balance, distillation
from hydrofleet.training.losses import cross_entropy, focal
from hydrofleet.training.mean_teacher import MeanTeacher, update_ema
from hydrofleet.training.objectives import FixMatchObjective, Outputs
from hydrofleet.training.pretrain import SonarPretraining
from hydrofleet.training.schedules import cosine_decay, steadiness

SMALL = Architecture(stem=4, widths=(4, 4, 8, 16), undo_dct=False)
CPU = Recipe(device="cpu", checkpoint_seconds=0)


def make_trainer(unlabelled_scale=1.0, steps=3, stage="semi-supervised", **settings):
    """A trainer for maps whose class is the sign of their first channel."""
    torch.manual_seed(0)
    labels = torch.arange(24) % 2
    maps = torch.randn(24, 3, 128, 32)
    maps[:, 0] += 2 * labels.view(-1, 1, 1) - 1
    maps[8:16] *= unlabelled_scale
    examples = Examples(
        lambda clips: Features(maps[clips], torch.zeros(len(clips), 240)),
        labels,
        *torch.arange(24).split(8),
    )
    training = TrainingSettings(
        **{"batch": 4, "unlabelled_batch": 4, "learning_rate": 3e-3} | settings
    )
    network = Network(FrontEnd(), SMALL, 2)
    return MeanTeacher(network, examples, training, stage=stage, steps=steps, seed=0)


def trained(**options):
    trainer = make_trainer(**options)
    trainer.fit(CPU, lambda point: None)
    return trainer


def test_distillation_is_the_kl_divergence_and_gives_the_teacher_no_gradient():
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
    update_ema(teacher, student, decay=0.9)
    assert (teacher.weight.item(), teacher.running_mean.item()) == pytest.approx((2, 1))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "fixmatch", "loss": "focal"},
        {"stage": "supervised", "loss": "cross-entropy"},
    ],
)
def test_each_objective_learns(options):
    curve = trained(steps=60, **options).curve
    assert curve[-1]["val_accuracy"] == 1
    first, last = (point.get("supervised_loss", point["loss"]) for point in (curve[0], curve[-1]))
    assert last < first / 2


def test_a_short_stage_ends_with_the_batch_statistics_of_its_final_weights():
    trainer = trained(steps=3)
    network, (maps, _) = trainer.result(), trainer.examples.features(torch.arange(16))
    convolution, norm = network.backbone.resnext[0][:2]
    measured = convolution(network.scaler(maps)).var((0, 2, 3))
    torch.testing.assert_close(norm.running_var, measured, rtol=0.1, atol=0)
    assert not any(module.training for module in network.modules())


@pytest.mark.parametrize("width", [2, 4, 6, 12])
def test_narrow_networks_get_the_right_gradients(width):
    """`make test-avx2` runs this where oneDNN would overrun its buffer."""
    torch.manual_seed(0)
    settings = Architecture(stem=width, widths=(width, width, width, 16))
    images, gradients = channels_last(torch.randn(4, 3, 128, 108)), []
    backbone = make_backbone(settings, FrontEnd()).eval()
    for network, dtype in (backbone, torch.float32), (deepcopy(backbone).double(), torch.float64):
        network(images.to(dtype))[:, 0].sum().backward()
        gradients.append(network.resnext[2][0].skip[0].weight.grad.float())
    assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[1].norm()
    skip, maps = backbone.resnext[2][0].skip[0], torch.randn(1, width, 7, 9)
    torch.testing.assert_close(skip(maps), torch.conv2d(maps, skip.weight, stride=2))


def test_the_supervised_stage_reads_no_unlabelled_clip():
    assert trained(unlabelled_scale=float("nan"), stage="supervised").curve[-1]["loss"] > 0


@pytest.mark.parametrize("stage", ["self-supervised", "self-distillation"])
def test_the_stages_without_labels_learn_the_same_from_wrong_ones(stage):
    right, wrong = make_trainer(stage=stage), make_trainer(stage=stage)
    start = right.student.backbone.norm.weight.clone()
    wrong.examples.labels[:8] = 0
    for trainer in right, wrong:
        trainer.fit(CPU, lambda point: None)
    torch.testing.assert_close(right.result().state_dict(), wrong.result().state_dict())
    assert not torch.equal(right.result().backbone.norm.weight, start)


def test_fixmatch_learns_only_from_confident_predictions():
    objective = FixMatchObjective(TrainingSettings(), torch.tensor([5, 5]))
    teacher = torch.tensor([[5.0, 0], [0, 5], [0.1, 0], [5, 0]])  # the first is labelled
    logits = torch.zeros(4, 2, requires_grad=True)
    terms = objective(Outputs(logits, logits), Outputs(teacher, teacher), torch.tensor([0]), 1)
    terms["pseudo_label_loss"].backward()
    assert logits.grad[:, 0].sign().tolist() == [0, 1, 0, -1]


def test_focal_loss_discounts_correct_predictions():
    arguments = torch.tensor([[0.9, 0.1], [0.2, 0.8]]).log(), torch.tensor([0, 0]), torch.ones(2)
    ratio = focal.loss(*arguments) / cross_entropy.loss(*arguments)
    assert ratio.tolist() == pytest.approx([0.1**2, 0.8**2], rel=1e-4)


class Killed(Exception):
    pass


class KillingCheckpoints:
    """Keeps checkpoints in memory, and stops training after the seventh."""

    def __init__(self):
        self.state, self.saved = None, 0

    def load(self):
        return self.state

    def save(self, state):
        self.state, self.saved = deepcopy(state), self.saved + 1
        if self.saved == 7:
            raise Killed


@pytest.mark.parametrize("objective", ["mean-teacher", "fixmatch"])
def test_a_resumed_trainer_ends_as_one_that_never_stopped(objective):
    checkpoints, points = KillingCheckpoints(), []
    with pytest.raises(Killed):
        make_trainer(steps=10, objective=objective).fit(CPU, lambda point: None, checkpoints)
    resumed = make_trainer(steps=10, objective=objective)
    uninterrupted = trained(steps=10, objective=objective)
    resumed.fit(CPU, points.append, checkpoints)
    assert checkpoints.saved == 9
    assert points == uninterrupted.curve
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("term", ["alpha", "beta"])
def test_unlabelled_clips_get_a_gradient_through_each_distillation_term(term):
    def gradient_size(**weights):
        trainer = trained(steps=1, **{"alpha": 0, "beta": 0} | weights)
        outputs = []
        # Past the last batch norm, which alone would tie unlabelled clips to the loss.
        trainer.student.backbone.register_forward_hook(lambda _, __, hidden: outputs.append(hidden))
        loss = trainer.losses(1, torch.Generator().manual_seed(0))["loss"]
        return torch.autograd.grad(loss, outputs)[0][4:].abs().sum()

    assert gradient_size(**{term: 0.3}) > 0
    assert gradient_size() == 0


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(UserError, match="NaN or infinite by step 25"):
        make_trainer(unlabelled_scale=float("nan"), steps=10_000).fit(Recipe(), lambda point: None)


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


def test_copies_of_a_sonar_image_stay_in_one_split(tmp_path):
    write_sonar(tmp_path, 10)
    edits = [
        lambda image: image.resize((200, 200)),
        ImageOps.mirror,
        lambda image: ImageOps.crop(image, min(image.size) // 20),
    ]
    for path, edit in zip(sorted(tmp_path.glob("*/*.png")), cycle(edits), strict=False):
        edit(Image.open(path)).save(path.with_suffix(".jpg"), quality=80)
    (tmp_path / "ship/broken.png").write_text("no image")
    images, skipped = read_sonar(tmp_path)
    assert images.held_out.sum() == 8
    assert images.groups.tolist() == [index // 2 for index in range(40)]
    assert (images.held_out[::2] == images.held_out[1::2]).all()
    assert [item.path for item in skipped] == [str(tmp_path / "ship/broken.png")]


def test_pretraining_learns_and_keeps_a_trained_backbone():
    labels = torch.arange(20) % 2
    pixels = torch.randint(100, (20, 32, 32), generator=torch.Generator().manual_seed(0))
    pixels[labels == 1, 8:24] += 150
    recipe = Recipe(
        device="cpu", model=SMALL, pretrain=Schedule(epochs=20, batch=8, learning_rate=3e-3)
    )
    trainer = SonarPretraining(
        make_backbone(SMALL, FrontEnd()), pixels.byte(), labels, torch.arange(20) >= 16, recipe
    )
    start = trainer.result().norm.weight.clone()
    trainer.fit(recipe, lambda point: None)
    assert max(point["steadiness"] for point in trainer.curve) == 1
    assert not torch.equal(trainer.result().norm.weight, start)
