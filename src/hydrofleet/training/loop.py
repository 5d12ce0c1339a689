"""What pre-training and training share: Lion, cosine decay, checkpoints and Lightning's loop."""

import json
import logging
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import lightning
import torch
from timm.optim.lion import Lion
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from hydrofleet.config.settings import Recipe, Schedule
from hydrofleet.errors import Diverged
from hydrofleet.models.hardware import choose_device, trains_in_bfloat16
from hydrofleet.training.examples import Checkpoints, CurveCallback, CurvePoint
from hydrofleet.training.process_group import rank_and_world_size
from hydrofleet.training.schedules import cosine_decay
from hydrofleet.util.progress import log

# Reading a loss makes a GPU wait, so it is not read at every step.
_STEPS_BETWEEN_LOOKS = 25


class GradientTrainer(lightning.LightningModule):
    """Minimises `losses` over `steps` batches, stopping `checks` times to validate.

    A batch depends only on the seed and the step, never on what was drawn before it, so a run
    that resumes ends with the weights of one that never stopped.
    """

    def __init__(
        self, student: nn.Module, schedule: Schedule, *, steps: int, checks: int, seed: int
    ) -> None:
        super().__init__()
        self.student = student.train()
        self.schedule, self.steps, self.seed = schedule, steps, seed
        self.check_every = math.ceil(steps / checks)
        self.curve: list[CurvePoint] = []
        self._recent: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._first = 0
        self._momenta: dict[str, Tensor] = {}

    def losses(self, step: int, generator: torch.Generator) -> Mapping[str, Tensor]:
        """The batch's `loss`, and any of its terms that are worth plotting."""
        raise NotImplementedError

    def validate(self, *, last: bool) -> CurvePoint:
        raise NotImplementedError

    def result(self) -> nn.Module:
        raise NotImplementedError

    def after_update(self, step: int) -> None:
        """Called once the optimiser has taken `step`."""

    def after_last_update(self) -> None:
        """Called before the last validation."""

    def fit(
        self, recipe: Recipe, report: CurveCallback, checkpoints: Checkpoints | None = None
    ) -> None:
        self._report, self._checkpoints = report, checkpoints
        self._rank, processes = rank_and_world_size()
        # The self-supervised stage leaves the last layer unused.
        strategy = "ddp_find_unused_parameters_true" if processes > 1 else "auto"
        self._interval = recipe.checkpoint_seconds
        self._due = time.monotonic() + self._interval
        if checkpoints and (state := checkpoints.load()):
            self._restore(state)
        for name in "lightning.pytorch", "lightning.fabric":
            logging.getLogger(name).setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            warnings.filterwarnings("ignore", "Grad strides")  # of one-channel convolutions
            lightning.Trainer(
                accelerator=choose_device(recipe).type,
                devices=processes,
                strategy=strategy,
                use_distributed_sampler=False,
                precision="bf16-mixed" if trains_in_bfloat16(recipe) else "32-true",
                max_epochs=1,
                barebones=True,
            ).fit(self, range(self._first, self.steps))

    def configure_optimizers(self) -> Any:
        parameters = dict(self.student.named_parameters())
        groups = [
            {
                "params": [p for p in parameters.values() if p.ndim > 1],
                "weight_decay": self.schedule.weight_decay,
            },
            {"params": [p for p in parameters.values() if p.ndim <= 1], "weight_decay": 0},
        ]
        # A large network stays in a CPU's cache only one tensor at a time.
        together = self.device.type != "cpu" or sum(map(Tensor.numel, parameters.values())) < 2e6
        self._lion = Lion(groups, self.schedule.learning_rate, foreach=together)
        for name, momentum in self._momenta.items():
            own = parameters[name]
            self._lion.state[own] = {"exp_avg": torch.empty_like(own).copy_(momentum)}
        decay = LambdaLR(self._lion, lambda step: cosine_decay((self._first + step) / self.steps))
        return [self._lion], [{"scheduler": decay, "interval": "step"}]

    def training_step(self, step: int) -> Tensor:
        # The CPU's generator reads only 32 bits of its seed.
        seed = self.seed * 2_654_435_761 + self._rank * 40_503_001 + step
        generator = torch.Generator().manual_seed(seed % 2**32)
        losses = self.losses(step, generator)
        for name, value in losses.items():
            self._recent[name].append(value.detach())
        return losses["loss"]

    def on_train_batch_end(self, outputs: Any, batch: int, batch_idx: int) -> None:
        self.after_update(batch)
        if self._rank:  # the leader validates and saves for all
            self._recent.clear()
            return
        done = batch + 1
        if done == self.steps:
            self.after_last_update()
        checks = done % self.check_every == 0 or done == self.steps
        saves = done < self.steps and time.monotonic() >= self._due
        if checks or saves or done % _STEPS_BETWEEN_LOOKS == 0:
            _require_finite(self._recent["loss"][-1].item(), done)
        if checks:
            self._check(done)
        if saves and self._checkpoints:
            started = time.monotonic()
            self._checkpoints.save(self._state(done))
            # However large the network or slow the store, saving takes a twentieth of the time.
            now = time.monotonic()
            self._due = now + (self._interval and max(self._interval, 20 * (now - started)))

    def _check(self, done: int) -> None:
        point = {name: torch.stack(values).mean().item() for name, values in self._recent.items()}
        self._recent.clear()
        self.student.eval()
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            point = {"step": done, **point, **self.validate(last=done == self.steps)}
        self.student.train()
        _require_finite(sum(point.values()), done)
        self.curve.append(point)
        self._report(point)

    def _state(self, done: int) -> dict[str, Tensor]:
        momenta = {
            f"momentum.{name}": self._lion.state[own]["exp_avg"]
            for name, own in self.student.named_parameters()
            if own in self._lion.state
        }
        progress = json.dumps({"done": done, "curve": self.curve}).encode()
        text = torch.frombuffer(bytearray(progress), dtype=torch.uint8)
        return {**self.state_dict(), **momenta, "progress": text}

    def _restore(self, state: dict[str, Tensor]) -> None:
        progress = json.loads(state.pop("progress").numpy().tobytes())
        self._first, self.curve = progress["done"], progress["curve"]
        saved = [name for name in state if name.startswith("momentum.")]
        self._momenta = {name.removeprefix("momentum."): state.pop(name) for name in saved}
        self.load_state_dict(state)
        log.info("resuming from the checkpoint at step %d of %d", self._first, self.steps)
        for point in self.curve:
            self._report(point)


def _require_finite(value: float, step: int) -> None:
    if not math.isfinite(value):
        raise Diverged(f"The loss was NaN or infinite by step {step}. Lower the learning_rate.")
