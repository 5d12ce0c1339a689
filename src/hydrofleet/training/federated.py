"""Federated averaging (McMahan et al. 2017), which `study fusion` compares DMTC with."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hydrofleet.models.network import Network
from hydrofleet.training.examples import CurvePoint
from hydrofleet.training.loop import GradientTrainer
from hydrofleet.training.mean_teacher import MeanTeacher

_ROUNDS = 20


class FederatedTrainer(GradientTrainer):
    """Each USV trains a copy on its clips, and the copies are averaged after every round."""

    def __init__(self, usvs: Sequence[MeanTeacher]) -> None:
        first, students = usvs[0], nn.ModuleList(usv.student for usv in usvs)
        super().__init__(
            students, first.schedule, steps=first.steps, checks=_ROUNDS, seed=first.seed
        )
        self.usvs = list(usvs)
        self._registered = nn.ModuleList(usvs)  # so that they are moved and checkpointed
        sizes = [len(usv.examples.labelled) for usv in usvs]
        self.shares = [size / sum(sizes) for size in sizes]

    def losses(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        # The copies share no weights, so minimising their summed loss trains each separately.
        losses = [usv.losses(step, generator)["loss"] for usv in self.usvs]
        return {"loss": torch.stack(losses).sum()}

    def after_update(self, step: int) -> None:
        for usv in self.usvs:
            usv.after_update(step)
        if (step + 1) % self.check_every == 0 or step + 1 == self.steps:
            self._average([usv.student for usv in self.usvs])
            self._average([usv.teacher for usv in self.usvs])

    def after_last_update(self) -> None:
        for usv in self.usvs:
            usv.after_last_update()
        self._average([usv.result() for usv in self.usvs])

    def validate(self, *, last: bool) -> CurvePoint:
        return self.usvs[0].validate(last=last)

    def result(self) -> Network:
        return self.usvs[0].result()

    @torch.no_grad()
    def _average(self, copies: Sequence[Network]) -> None:
        for tensors in zip(*(copy.state_dict().values() for copy in copies), strict=True):
            if tensors[0].is_floating_point():
                mean = sum(map(torch.mul, tensors, self.shares))
                for tensor in tensors:
                    tensor.copy_(mean)
