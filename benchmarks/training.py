"""Times mean-teacher training against a plain float32 loop, on the same network and features."""

import time
from copy import deepcopy

import torch
from timm.optim.lion import Lion
from torch.nn.functional import cross_entropy, kl_div

from hydrofleet.config.recipe import load_recipe
from hydrofleet.features import Features
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.training.augment import augment_spectrograms, shift_in_time
from hydrofleet.training.examples import Examples
from hydrofleet.training.mean_teacher import MeanTeacher
from measuring import process_peak_mb

CLIPS, CLASSES = 256, 4


def plain_seconds(recipe, maps, labels, steps):
    """Returns the seconds of one optimiser step, leaving out the first tenth of the steps."""
    settings, device, generator = recipe.train, choose_device(recipe), torch.manual_seed(0)
    student = Network(recipe.front_end, recipe.model, CLASSES).to(
        device, memory_format=torch.contiguous_format
    )
    teacher, optimiser, times = deepcopy(student).eval(), Lion(student.parameters(), 1e-4), []
    for _ in range(steps):
        chosen = torch.randint(CLIPS, (settings.batch + settings.unlabelled_batch,))
        scaled = student.scaler(maps[chosen].to(device))
        hidden = student.backbone(augment_spectrograms(scaled, generator, strength=1))
        logits = student.head(hidden)
        with torch.no_grad():
            teacher_hidden = teacher.backbone(shift_in_time(scaled, generator))
            targets = teacher.head(teacher_hidden)
        loss = cross_entropy(logits[: settings.batch], labels[chosen[: settings.batch]].to(device))
        for output, target in (logits / 20, targets / 20), (hidden, teacher_hidden):
            divergence = kl_div(output.log_softmax(1), target.softmax(1), reduction="batchmean")
            loss = loss + 0.1 * divergence
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        with torch.no_grad():
            for average, weight in zip(teacher.parameters(), student.parameters(), strict=True):
                average.lerp_(weight, 0.01)
        loss.item()
        times.append(time.perf_counter())
    return (times[-1] - times[steps // 10 - 1]) / (steps - steps // 10)


class Unvalidated(MeanTeacher):
    """Skips validation, as the plain loop does."""

    def validate(self, *, last):
        return {}


def our_seconds(recipe, maps, labels, steps):
    clips, times = torch.arange(CLIPS), []
    examples = Examples(
        lambda rows: Features(maps[rows], torch.empty(len(rows), 0)), labels, clips, clips, clips
    )
    network = Network(recipe.front_end, recipe.model, CLASSES)
    trainer = Unvalidated(
        network, examples, recipe.train, stage="semi-supervised", steps=steps, seed=0
    )
    trainer.fit(recipe, lambda point: times.append(time.perf_counter()))
    return (times[-1] - times[0]) / (steps - steps // 10)


def compare(name, batch, *settings, steps):
    sizes = f"train.batch={batch}", f"train.unlabelled_batch={batch}"
    recipe = load_recipe(name, [*sizes, *settings])
    maps = torch.randn(CLIPS, recipe.front_end.channels, 128, 216).half()
    labels = torch.arange(CLIPS) % CLASSES
    plain = 2 * batch / plain_seconds(recipe, maps, labels, steps)
    rate = 2 * batch / our_seconds(recipe, maps, labels, steps)
    print(
        f"Training {' '.join((name, *settings))} on {batch} + {batch} clips: "
        f"plain {plain:,.1f} a second, "
        f"ours {rate:,.1f} ({rate / plain:.1f}x); peak of both so far {process_peak_mb():.0f} MB"
    )


if __name__ == "__main__":
    compare("quick", 12, "device=cpu", steps=60)
    compare("quick", 12, "device=cpu", "model.backbone=resnet18", steps=20)
    compare("paper", 4, "device=cpu", steps=10)
