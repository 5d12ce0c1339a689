"""The mean teacher (DART-MT, section 3.3)."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hydrofleet.models.network import Network
from hydrofleet.settings import Training
from hydrofleet.training.augment import disturb, shift_in_time
from hydrofleet.training.loop import Learner, Point
from hydrofleet.training.losses import class_balance, distillation
from hydrofleet.training.schedules import ema_decay, ramp_up

_CHECKS = 10
_MAX_CHECKED_CLIPS = 512


@dataclass(frozen=True)
class Examples:
    """What a network learns from. The index tensors name clips, and may repeat them."""

    maps: Callable[[Tensor], Tensor]
    labels: Tensor  # of every clip
    labelled: Tensor
    unlabelled: Tensor
    validation: Tensor


class MeanTeacher(Learner):
    """Trains `student`. The `teacher`, its moving average, is the result."""

    balance: Tensor

    def __init__(
        self, student: Network, examples: Examples, settings: Training, *, steps: int, seed: int
    ) -> None:
        super().__init__(student, settings, steps=steps, checks=_CHECKS, seed=seed)
        self.teacher = deepcopy(student).requires_grad_(False).eval()
        self.examples, self.settings = examples, settings
        counts = examples.labels[examples.labelled].bincount(minlength=student.head.out_features)
        self.register_buffer("balance", class_balance(counts, beta=settings.balance))

    def losses(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        """Equation 11. Both distillation terms cover the labelled and the unlabelled clips."""
        settings, examples = self.settings, self.examples
        labelled = _draw(examples.labelled, settings.batch, generator)
        unlabelled = _draw(examples.unlabelled, settings.unlabelled_batch, generator)
        maps = self.student.scaler(examples.maps(torch.cat([labelled, unlabelled])).to(self.device))
        hidden, logits = self.student.classify(disturb(maps, generator, strength=settings.augment))
        with torch.no_grad():
            teacher_hidden, teacher_logits = self.teacher.classify(shift_in_time(maps, generator))
        labels = examples.labels[labelled].to(self.device)
        each = cross_entropy(logits[: len(labelled)], labels, self.balance, reduction="none")
        supervised = each.mean()
        response = distillation(logits, teacher_logits, temperature=settings.temperature)
        feature = distillation(hidden, teacher_hidden, temperature=1)
        taught = ramp_up(step / self.steps) * (settings.alpha * response + settings.beta * feature)
        return {
            "loss": taught + (1 - settings.alpha - settings.beta) * supervised,
            "supervised_loss": supervised,
            "response_loss": response,
            "feature_loss": feature,
        }

    def result(self) -> Network:
        return self.teacher

    def after_update(self, step: int) -> None:
        follow(self.teacher, self.student, decay=ema_decay(step, limit=self.settings.ema_decay))

    def validate(self) -> Point:
        clips = self.examples.validation
        clips = clips[:: -(-len(clips) // _MAX_CHECKED_CLIPS)]
        batches = (self.examples.maps(batch).to(self.device) for batch in clips.split(32))
        logits = torch.cat([self.teacher(maps)[1] for maps in batches]).cpu()
        labels = self.examples.labels[clips]
        return {
            "val_loss": cross_entropy(logits, labels).item(),
            "val_accuracy": (logits.argmax(1) == labels).float().mean().item(),
        }


@torch.no_grad()
def follow(teacher: nn.Module, student: nn.Module, *, decay: float) -> None:
    """Equation 12, over the batch-norm statistics as well as the weights."""

    def averaged(module: nn.Module) -> list[Tensor]:
        return [value for value in module.state_dict().values() if value.is_floating_point()]

    torch._foreach_lerp_(averaged(teacher), averaged(student), 1 - decay)


def _draw(pool: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return pool[torch.randint(len(pool), (count,), generator=generator)] if len(pool) else pool
