"""What pre-training and training share: Lion, cosine decay, and Lightning's loop."""

import logging
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import lightning
import torch
from timm.optim.lion import Lion
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from hydrofleet.errors import UserError
from hydrofleet.hardware import choose_device, trains_in_bfloat16
from hydrofleet.models.network import Network
from hydrofleet.settings import Recipe, Schedule
from hydrofleet.training.schedules import cosine_decay

Point = dict[str, float]


class Learner(lightning.LightningModule):
    """Minimises `losses` over `steps` batches, stopping `checks` times to validate.

    A batch depends only on the seed and the step, never on what was drawn before it.
    """

    def __init__(
        self, student: Network, schedule: Schedule, *, steps: int, checks: int, seed: int
    ) -> None:
        super().__init__()
        self.student = student.train()
        self.schedule, self.steps, self.seed = schedule, steps, seed
        self.check_every = math.ceil(steps / checks)
        self.curve: list[Point] = []
        self._recent: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._report: Callable[[Point], None] = lambda _: None

    def losses(self, step: int, generator: torch.Generator) -> Mapping[str, Tensor]:
        """The batch's `loss`, and any of its terms that are worth plotting."""
        raise NotImplementedError

    def validate(self) -> Point:
        raise NotImplementedError

    def result(self) -> nn.Module:
        """What is kept once `fit` returns."""
        raise NotImplementedError

    def after_update(self, step: int) -> None:
        """Called once the optimiser has taken `step`."""

    def fit(self, recipe: Recipe, report: Callable[[Point], None]) -> None:
        self._report = report
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            lightning.Trainer(
                accelerator=choose_device(recipe).type,
                devices=1,
                precision="bf16-mixed" if trains_in_bfloat16(recipe) else "32-true",
                max_epochs=1,
                barebones=True,
            ).fit(self, range(self.steps))

    def configure_optimizers(self) -> Any:
        parameters = list(self.student.parameters())
        groups = [
            {
                "params": [p for p in parameters if p.ndim > 1],
                "weight_decay": self.schedule.weight_decay,
            },
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0},
        ]
        lion = Lion(groups, lr=self.schedule.learning_rate, foreach=True)
        decay = LambdaLR(lion, lambda step: cosine_decay(step / self.steps))
        return [lion], [{"scheduler": decay, "interval": "step"}]

    def training_step(self, step: int) -> Tensor:
        # The CPU's generator reads only 32 bits of its seed.
        generator = torch.Generator().manual_seed((self.seed * 2_654_435_761 + step) % 2**32)
        losses = self.losses(step, generator)
        for name, value in losses.items():
            self._recent[name].append(value.detach())
        return losses["loss"]

    def on_train_batch_end(self, outputs: Any, batch: int, batch_idx: int) -> None:
        self.after_update(batch)
        done = batch + 1
        if done % self.check_every and done < self.steps:
            return
        point = {name: torch.stack(values).mean().item() for name, values in self._recent.items()}
        self._recent.clear()
        if not math.isfinite(point["loss"]):
            raise UserError(
                f"The loss was no longer finite by step {done}. Lower the learning_rate."
            )
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            point = {"step": done, **point, **self.validate()}
        self.curve.append(point)
        self._report(point)
