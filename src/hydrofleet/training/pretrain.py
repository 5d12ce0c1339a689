"""Pre-training on sonar images (DART-MT, section 4.4.1)."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate

from hydrofleet.config.settings import Recipe
from hydrofleet.models.backbone import channels_last
from hydrofleet.models.backbones import Backbone
from hydrofleet.training.augment import crop_and_flip
from hydrofleet.training.examples import CurvePoint
from hydrofleet.training.loop import GradientTrainer
from hydrofleet.training.schedules import steadiness

_FLIPS = (), (2,), (3,), (2, 3)


class SonarPretraining(GradientTrainer):
    """Trains a classifier on class-balanced batches. `kept` is its copy from the best epoch."""

    def __init__(
        self, backbone: Backbone, pixels: Tensor, labels: Tensor, held_out: Tensor, recipe: Recipe
    ) -> None:
        classifier = nn.Sequential(backbone, nn.Linear(backbone.width, int(labels.max()) + 1))
        training_images = int((~held_out).sum())
        steps = recipe.pretrain.steps(training_images)
        epochs = max(1, round(steps * recipe.pretrain.batch / training_images))
        super().__init__(classifier, recipe.pretrain, steps=steps, checks=epochs, seed=recipe.seed)
        self.pixels, self.labels, self.held_out = pixels, labels, held_out
        self.front_end = recipe.front_end
        self.sampling_weights = ~held_out / labels[~held_out].bincount()[labels]
        self.kept = deepcopy(classifier).eval()

    def losses(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        batch = self.sampling_weights.multinomial(self.schedule.batch, True, generator=generator)
        logits = self._logits(self.student, crop_and_flip(self._images(batch), generator))
        return {"loss": cross_entropy(logits, self.labels[batch].to(self.device))}

    def validate(self, *, last: bool) -> CurvePoint:
        score = self.balanced_accuracy(self.student, self.held_out.nonzero().flatten())
        rating = steadiness([*(point["val_balanced_accuracy"] for point in self.curve), score])
        if rating >= max((point["steadiness"] for point in self.curve), default=-math.inf):
            self.kept.load_state_dict(self.student.state_dict())
        return {"val_balanced_accuracy": score, "steadiness": rating}

    def result(self) -> nn.Module:
        return self.kept[0]

    @torch.no_grad()
    def balanced_accuracy(self, classifier: nn.Module, images: Tensor) -> float:
        """Balanced accuracy, with each image's logits averaged over its four flips."""
        logits = [
            torch.stack([self._logits(classifier, grey.flip(axes)) for axes in _FLIPS]).mean(0)
            for grey in map(self._images, images.split(32))
        ]
        labels = self.labels[images]
        correct = (torch.cat(logits).argmax(1).cpu() == labels).float()
        recalls = [correct[labels == label].mean() for label in labels.unique()]
        return torch.stack(recalls).mean().item()

    def _images(self, batch: Tensor) -> Tensor:
        grey = self.pixels[batch, None].to(self.device).float()
        grey = interpolate(grey, self.front_end.size, mode="area")
        spread, mean = torch.std_mean(grey, (2, 3), keepdim=True)
        return (grey - mean) / spread.clamp_min(1)

    def _logits(self, classifier: nn.Module, grey: Tensor) -> Tensor:
        return classifier(channels_last(grey.expand(-1, self.front_end.channels, -1, -1))).float()
