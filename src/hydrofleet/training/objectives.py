"""What the student minimises in each stage. An objective is a class with a row in `OBJECTIVES`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from hydrofleet.config.settings import TrainingSettings
from hydrofleet.training.loss_terms import class_balance, distillation
from hydrofleet.training.schedules import ramp_up
from hydrofleet.util.plugins import load_plugin

Terms = dict[str, Tensor]


class Outputs(NamedTuple):
    """A network's outputs for a batch, in which the labelled clips come first."""

    hidden: Tensor
    logits: Tensor


class SupervisedObjective(nn.Module):
    """The loss on labelled clips alone, and the base of the other objectives."""

    reads_labels = True
    reads_unlabelled = False
    updates_teacher = True

    def __init__(self, settings: TrainingSettings, counts: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.balance = nn.Buffer(class_balance(counts, beta=settings.balance))

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        """The `loss`, and any of its terms that are worth plotting."""
        return {"loss": self.supervised(student, labels)}

    def supervised(self, student: Outputs, labels: Tensor) -> Tensor:
        loss = load_plugin("training.losses", self.settings.loss).loss
        return loss(student.logits[: len(labels)], labels, self.balance).mean()

    def distilled(self, student: Outputs, teacher: Outputs) -> Terms:
        temperature = self.settings.temperature
        return {
            "response_loss": distillation(student.logits, teacher.logits, temperature=temperature),
            "feature_loss": distillation(student.hidden, teacher.hidden, temperature=1),
        }


class MeanTeacherObjective(SupervisedObjective):
    """DART-MT's equation 11. Both distillation terms cover labelled and unlabelled clips."""

    reads_unlabelled = True

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        alpha, beta = self.settings.alpha, self.settings.beta
        terms, supervised = self.distilled(student, teacher), self.supervised(student, labels)
        consistency = alpha * terms["response_loss"] + beta * terms["feature_loss"]
        loss = ramp_up(progress) * consistency + (1 - alpha - beta) * supervised
        return {"loss": loss, "supervised_loss": supervised, **terms}


class FixMatchObjective(SupervisedObjective):
    """Uses the teacher's confident predictions as labels (Sohn et al. 2020).

    As in AdaMatch (Berthelot et al. 2022), the predictions are aligned to the labelled classes'
    shares, and the threshold is relative to the teacher's confidence on the labelled clips.
    """

    reads_unlabelled = True

    def __init__(self, settings: TrainingSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.shares = nn.Buffer(counts / counts.sum())
        self.answered = nn.Buffer(self.shares.clone())  # the running mean prediction

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        supervised, labelled = self.supervised(student, labels), len(labels)
        if labelled == len(student.logits):
            return {"loss": supervised}
        labelled_scores, scores = teacher.logits.softmax(1).tensor_split([labelled])
        self.answered.lerp_(scores.mean(0), 0.02)
        confidence, predicted = normalize(scores * self.shares / self.answered, p=1).max(1)
        confident = (
            confidence >= self.settings.confidence * labelled_scores.amax(1).mean()
        ).float()
        losses = cross_entropy(student.logits[labelled:], predicted, reduction="none")
        pseudo = (confident * losses).mean()
        return {
            "loss": supervised + ramp_up(progress) * pseudo,
            "supervised_loss": supervised,
            "pseudo_label_loss": pseudo,
            "confident_share": confident.mean(),
        }


class SelfSupervisedObjective(SupervisedObjective):
    """InfoNCE, which matches each clip's student and teacher features (Chen et al. 2021)."""

    reads_labels = False
    reads_unlabelled = True

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        similarity = normalize(student.hidden) @ normalize(teacher.hidden).T
        positives = torch.arange(len(similarity), device=similarity.device)
        return {"loss": cross_entropy(similarity / 0.2, positives)}


class SelfDistillationObjective(SupervisedObjective):
    """Both distillation terms, with the previous stage's network as a frozen teacher."""

    reads_labels = False
    reads_unlabelled = True
    updates_teacher = False

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        terms = self.distilled(student, teacher)
        return {"loss": terms["response_loss"] + terms["feature_loss"], **terms}


OBJECTIVES: dict[str, type[SupervisedObjective]] = {
    "self-supervised": SelfSupervisedObjective,
    "supervised": SupervisedObjective,
    "mean-teacher": MeanTeacherObjective,
    "fixmatch": FixMatchObjective,
    "self-distillation": SelfDistillationObjective,
}
