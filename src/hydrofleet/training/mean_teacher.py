"""Trains a student, with its moving average as the teacher (DART-MT, section 3.3)."""

from copy import deepcopy
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import get_ema_multi_avg_fn, update_bn

from hydrofleet.config.settings import StageName, TrainingSettings
from hydrofleet.models.backbone import channels_last
from hydrofleet.models.network import Network
from hydrofleet.training.augment import STRONG_AUGMENTATION, WEAK_AUGMENTATION
from hydrofleet.training.examples import CurvePoint, Examples, subsample
from hydrofleet.training.loop import GradientTrainer
from hydrofleet.training.objectives import OBJECTIVES, Outputs, Terms
from hydrofleet.training.schedules import ema_decay

_CHECKS = 10
_CLIPS_PER_CHECK = 512
_BATCH_NORM_CLIPS = 256


class MeanTeacher(GradientTrainer):
    """Trains `student` for one stage."""

    student: Network

    def __init__(
        self,
        student: Network,
        examples: Examples,
        settings: TrainingSettings,
        *,
        stage: StageName,
        steps: int,
        seed: int,
    ) -> None:
        super().__init__(student, settings, steps=steps, checks=_CHECKS, seed=seed)
        self.teacher = deepcopy(student).requires_grad_(False).eval()
        self.examples, self.settings = examples, settings
        counts = examples.labels[examples.labelled].bincount(minlength=student.head.out_features)
        name = settings.objective if stage == "semi-supervised" else stage
        self.objective = OBJECTIVES[name](settings, counts)

    def losses(self, step: int, generator: torch.Generator) -> Terms:
        labelled, unlabelled = self._batch(generator)
        clips, augmented = torch.cat([labelled, unlabelled]), self.examples.changed
        plain = self.examples.features(clips).to(self.device)
        scaler, modality = self.student.scaler, self.student.modality
        scaled = scaler(plain.maps)
        maps, profile = augmented(clips, generator) if augmented else plain
        maps = scaler(maps) if augmented else scaled
        maps = STRONG_AUGMENTATION[modality](maps, generator, strength=self.settings.augment)
        student = teacher = Outputs(*self.student.classify(maps, profile))
        if self.objective.reads_unlabelled:
            with torch.no_grad():
                maps = WEAK_AUGMENTATION[modality](scaled, generator)
                teacher = Outputs(*self.teacher.classify(maps, plain.profile))
        labels = self.examples.labels[labelled].to(self.device)
        return self.objective(student, teacher, labels, step / self.steps)

    def result(self) -> Network:
        return self.teacher if self.objective.updates_teacher else self.student

    def after_update(self, step: int) -> None:
        if self.objective.updates_teacher:
            decay = ema_decay(step, limit=self.settings.ema_decay)
            update_ema(self.teacher, self.student, decay=decay)

    def after_last_update(self) -> None:
        """Measure the batch norms' statistics under the final weights.

        Their running averages lag behind the weights. After a short stage, that can leave a network
        at chance on validation clips even though it fits its training clips.
        """
        network, generator = self.result(), torch.Generator().manual_seed(self.seed)
        drawn = chain.from_iterable(self._batch(generator) for _ in range(_BATCH_NORM_CLIPS))
        batches = torch.cat(list(drawn))[:_BATCH_NORM_CLIPS].split(32)
        maps = (self.examples.features(batch).maps.to(self.device) for batch in batches)
        update_bn(map(channels_last, map(network.scaler, maps)), network.backbone)

    def validate(self, *, last: bool) -> CurvePoint:
        clips = self.examples.validation
        clips = clips if last else subsample(clips, _CLIPS_PER_CHECK)
        batches = (self.examples.features(batch).to(self.device) for batch in clips.split(32))
        logits = torch.cat([self.result()(features)[1] for features in batches]).cpu()
        labels = self.examples.labels[clips]
        return {
            "val_loss": cross_entropy(logits, labels).item(),
            "val_accuracy": (logits.argmax(1) == labels).float().mean().item(),
        }

    def _batch(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        settings, labelled = self.settings, self.examples.labelled
        unlabelled = self.examples.unlabelled if self.objective.reads_unlabelled else labelled[:0]
        if not self.objective.reads_labels:
            size = settings.batch + settings.unlabelled_batch
            return labelled[:0], _draw(torch.cat([labelled, unlabelled]), size, generator)
        return (
            _draw(labelled, settings.batch, generator),
            _draw(unlabelled, settings.unlabelled_batch, generator),
        )


def update_ema(teacher: nn.Module, student: nn.Module, *, decay: float) -> None:
    """Average the student's weights and batch norms into the teacher (DART-MT, equation 12)."""

    def float_tensors(module: nn.Module) -> list[Tensor]:
        return [value for value in module.state_dict().values() if value.is_floating_point()]

    get_ema_multi_avg_fn(decay)(float_tensors(teacher), float_tensors(student), None)


def _draw(pool: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return pool[torch.randint(len(pool), (count,), generator=generator)] if len(pool) else pool
