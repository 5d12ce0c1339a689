"""What a student minimises in each stage of training. Add one as a class and a row at the end."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from hydrofleet.config.settings import StageName, TrainingSettings
from hydrofleet.training.loss_terms import class_balance, distillation
from hydrofleet.training.schedules import ramp_up
from hydrofleet.util.plugins import load_plugin

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Outputs:
    """A network's, for a batch whose labelled clips come first."""

    hidden: Tensor
    logits: Tensor


class SupervisedObjective(nn.Module):
    """The labels alone, and what the other objectives have in common."""

    reads_labels = True
    reads_unlabelled = False
    moves_teacher = True
    balance: Tensor

    def __init__(self, settings: TrainingSettings, counts: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("balance", class_balance(counts, beta=settings.balance))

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
    """Equation 11. Both distillation terms cover the labelled and the unlabelled clips."""

    reads_unlabelled = True

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        alpha, beta = self.settings.alpha, self.settings.beta
        terms, supervised = self.distilled(student, teacher), self.supervised(student, labels)
        taught = alpha * terms["response_loss"] + beta * terms["feature_loss"]
        loss = ramp_up(progress) * taught + (1 - alpha - beta) * supervised
        return {"loss": loss, "supervised_loss": supervised, **terms}


class FixMatchObjective(SupervisedObjective):
    """The teacher's confident answers as labels (Sohn et al. 2020).

    As in AdaMatch (Berthelot et al. 2022), the answers are aligned to the labelled classes'
    shares, and the threshold is relative to the teacher's confidence on the labelled clips.
    """

    reads_unlabelled = True
    shares: Tensor
    answered: Tensor

    def __init__(self, settings: TrainingSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.register_buffer("shares", counts / counts.sum())
        self.register_buffer("answered", self.shares.clone())

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        supervised, labelled = self.supervised(student, labels), len(labels)
        if labelled == len(student.logits):
            return {"loss": supervised}
        known, scores = teacher.logits.softmax(1).tensor_split([labelled])
        self.answered.lerp_(scores.mean(0), 0.02)
        sureness, answers = normalize(scores * self.shares / self.answered, p=1).max(1)
        sure = (sureness >= self.settings.confidence * known.amax(1).mean()).float()
        pseudo = (sure * cross_entropy(student.logits[labelled:], answers, reduction="none")).mean()
        return {
            "loss": supervised + ramp_up(progress) * pseudo,
            "supervised_loss": supervised,
            "pseudo_label_loss": pseudo,
            "confident_share": sure.mean(),
        }


class SelfSupervisedObjective(SupervisedObjective):
    """Tell which of the teacher's hidden features are the same clip's (Chen et al. 2021)."""

    reads_labels = False
    reads_unlabelled = True

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor, progress: float) -> Terms:
        likeness = normalize(student.hidden) @ normalize(teacher.hidden).T
        same = torch.arange(len(likeness), device=likeness.device)
        return {"loss": cross_entropy(likeness / 0.2, same)}


class SelfDistillationObjective(SupervisedObjective):
    """Both distillation terms, from the network as the stage before left it."""

    reads_labels = False
    reads_unlabelled = True
    moves_teacher = False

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


def objective_of(stage: StageName, settings: TrainingSettings) -> type[SupervisedObjective]:
    return OBJECTIVES[settings.objective if stage == "semi-supervised" else stage]
