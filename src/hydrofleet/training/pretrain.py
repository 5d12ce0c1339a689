"""Pre-training on sonar images (DART-MT, section 4.4.1)."""

import math
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hydrofleet.models.dart import Dart
from hydrofleet.models.network import Network
from hydrofleet.settings import Recipe
from hydrofleet.training.augment import crop_and_flip
from hydrofleet.training.loop import Learner, Point
from hydrofleet.training.schedules import steadiness


class SonarPretraining(Learner):
    """Learns the images' classes, drawn evenly. `kept` is the steadiest good epoch's backbone."""

    def __init__(self, pixels: Tensor, labels: Tensor, held_out: Tensor, recipe: Recipe) -> None:
        torch.manual_seed(recipe.seed)
        network = Network(recipe.model, int(labels.max()) + 1)
        training = int((~held_out).sum())
        steps = recipe.pretrain.steps(training)
        epochs = max(1, round(steps * recipe.pretrain.batch / training))
        super().__init__(network, recipe.pretrain, steps=steps, checks=epochs, seed=recipe.seed)
        self.pixels, self.labels, self.held_out = pixels, labels, held_out
        self.chances = ~held_out / labels[~held_out].bincount()[labels]
        self.kept = deepcopy(network.backbone)
        self._best = -math.inf

    def losses(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        batch = self.chances.multinomial(self.schedule.batch, replacement=True, generator=generator)
        logits = self._logits(crop_and_flip(self._images(batch), generator))
        return {"loss": cross_entropy(logits, self.labels[batch].to(self.device))}

    def validate(self) -> Point:
        images = self.held_out.nonzero().flatten()
        self.student.eval()
        guesses = torch.cat([self._logits(self._images(batch)) for batch in images.split(32)])
        self.student.train()
        labels = self.labels[images]
        right = (guesses.argmax(1).cpu() == labels).float()
        score = (
            torch.stack([right[labels == label].mean() for label in labels.unique()]).mean().item()
        )
        steady = steadiness([*(point["val_balanced_accuracy"] for point in self.curve), score])
        if steady >= self._best:
            self._best = steady
            self.kept.load_state_dict(self.student.backbone.state_dict())
        return {"val_balanced_accuracy": score, "steadiness": steady}

    def result(self) -> Dart:
        return self.kept

    def _images(self, batch: Tensor) -> Tensor:
        grey = self.pixels[batch, None].to(self.device).float()
        spread, mean = torch.std_mean(grey, (2, 3), keepdim=True)
        return (grey - mean) / spread.clamp_min(1)

    def _logits(self, grey: Tensor) -> Tensor:
        return self.student.classify(grey.expand(-1, 3, -1, -1))[1]
