"""The gradient training loop, on Lightning, with Lion, cosine decay and checkpoints."""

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

# Reading a loss makes a GPU wait, so divergence is not checked at every optimiser step.
_DIVERGENCE_CHECK_STEPS = 25


class GradientTrainer(lightning.LightningModule):
    """Minimises `losses` over `steps` optimiser steps, and validates `checks` times.

    A batch depends only on the seed and the step, never on earlier draws, so a resumed run ends
    with the same weights as an uninterrupted run.
    """

    def __init__(
        self, student: nn.Module, schedule: Schedule, *, steps: int, checks: int, seed: int
    ) -> None:
        super().__init__()
        self.student = student.train()
        self.schedule, self.steps, self.seed = schedule, steps, seed
        self.check_every = math.ceil(steps / checks)
        self.curve: list[CurvePoint] = []
        self._terms: defaultdict[str, list[Tensor]] = defaultdict(list)  # since the last validation
        self._start = 0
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
        self._next_save = time.monotonic() + self._interval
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
            ).fit(self, range(self._start, self.steps))

    def configure_optimizers(self) -> Any:
        parameters = dict(self.student.named_parameters())
        matrices = [weight for weight in parameters.values() if weight.ndim > 1]
        vectors = [weight for weight in parameters.values() if weight.ndim <= 1]
        groups = [
            {"params": matrices, "weight_decay": self.schedule.weight_decay},
            {"params": vectors, "weight_decay": 0},
        ]
        # On a CPU, a large network fits in the cache only if it is updated a tensor at a time.
        foreach = self.device.type != "cpu" or sum(map(Tensor.numel, parameters.values())) < 2e6
        self._lion = Lion(groups, self.schedule.learning_rate, foreach=foreach)
        for name, momentum in self._momenta.items():
            weight = parameters[name]
            self._lion.state[weight] = {"exp_avg": torch.empty_like(weight).copy_(momentum)}
        decay = LambdaLR(self._lion, lambda step: cosine_decay((self._start + step) / self.steps))
        return [self._lion], [{"scheduler": decay, "interval": "step"}]

    def training_step(self, step: int) -> Tensor:
        # The CPU's generator reads only 32 bits of its seed.
        seed = self.seed * 2_654_435_761 + self._rank * 40_503_001 + step
        generator = torch.Generator().manual_seed(seed % 2**32)
        losses = self.losses(step, generator)
        for name, value in losses.items():
            self._terms[name].append(value.detach())
        return losses["loss"]

    def on_train_batch_end(self, outputs: Any, batch: int, batch_idx: int) -> None:
        self.after_update(batch)
        if self._rank:  # rank 0 validates and saves for the whole process group
            self._terms.clear()
            return
        done = batch + 1
        if done == self.steps:
            self.after_last_update()
        validates = done % self.check_every == 0 or done == self.steps
        saves = done < self.steps and time.monotonic() >= self._next_save
        if validates or saves or done % _DIVERGENCE_CHECK_STEPS == 0:
            _require_finite(self._terms["loss"][-1].item(), done)
        if validates:
            self._record_validation(done)
        if saves and self._checkpoints:
            started = time.monotonic()
            self._checkpoints.save(self._state(done))
            # Saving takes at most a twentieth of the time. An interval of 0 saves at every step.
            now = time.monotonic()
            pause = max(self._interval, 20 * (now - started)) if self._interval else 0
            self._next_save = now + pause

    def _record_validation(self, done: int) -> None:
        losses = {name: torch.stack(values).mean().item() for name, values in self._terms.items()}
        self._terms.clear()
        self.student.eval()
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            point = {"step": done, **losses, **self.validate(last=done == self.steps)}
        self.student.train()
        _require_finite(sum(point.values()), done)
        self.curve.append(point)
        self._report(point)

    def _state(self, done: int) -> dict[str, Tensor]:
        momenta = {
            f"momentum.{name}": self._lion.state[weight]["exp_avg"]
            for name, weight in self.student.named_parameters()
            if weight in self._lion.state
        }
        progress = json.dumps({"done": done, "curve": self.curve}).encode()
        encoded = torch.frombuffer(bytearray(progress), dtype=torch.uint8)
        return {**self.state_dict(), **momenta, "progress": encoded}

    def _restore(self, state: dict[str, Tensor]) -> None:
        progress = json.loads(state.pop("progress").numpy().tobytes())
        self._start, self.curve = progress["done"], progress["curve"]
        keys = [name for name in state if name.startswith("momentum.")]
        self._momenta = {name.removeprefix("momentum."): state.pop(name) for name in keys}
        self.load_state_dict(state)
        log.info("resuming from the checkpoint at optimiser step %d of %d", self._start, self.steps)
        for point in self.curve:
            self._report(point)


def _require_finite(value: float, step: int) -> None:
    if not math.isfinite(value):
        raise Diverged(f"The loss was NaN or infinite by step {step}. Lower the learning_rate.")
