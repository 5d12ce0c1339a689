"""A new file is all that it takes to add a loss or a backbone."""

import shutil
import subprocess
import sys

from hydrofleet.util.plugins import LIBRARY

LOSS = """
def loss(logits, labels, class_weights):
    return logits.softmax(1)[range(len(labels)), labels].neg() - 100
"""

BACKBONE = """
from torch import nn

from hydrofleet.models.backbones import Backbone


class WidePatches(Backbone):
    width = 5

    def __init__(self, settings, channels):
        super().__init__()
        self.convolution = nn.Conv2d(channels, self.width, 16, 16)

    def forward(self, maps):
        return self.convolution(maps).mean((2, 3))
"""

TRAIN = """
import sys

import torch

from hydrofleet.config.recipe import load_recipe
from hydrofleet.features import Features
from hydrofleet.models.network import Network
from hydrofleet.training.examples import Examples
from hydrofleet.training.mean_teacher import MeanTeacher

recipe = load_recipe("quick", sys.argv[1:])
network = Network(recipe.front_end, recipe.model, 2)
maps, clips = torch.randn(12, 3, 128, 32), torch.arange(12)
examples = Examples(lambda rows: Features(maps[rows], rows), clips % 2, *clips.split(4))
trainer = MeanTeacher(network, examples, recipe.train, stage="supervised", steps=2, seed=0)
trainer.fit(recipe, lambda point: None)
print(type(trainer.result().backbone).__name__, trainer.curve[-1]["loss"])
"""


def test_a_new_loss_and_a_new_backbone_can_be_named_in_a_recipe_and_trained(tmp_path):
    copy = shutil.copytree(LIBRARY, tmp_path / "hydrofleet")
    (copy / "training/losses/below_zero.py").write_text(LOSS)
    (copy / "models/backbones/wide_patches.py").write_text(BACKBONE)
    settings = "train.loss=below-zero", "model.backbone=wide_patches", "device=cpu"
    # The settings list their choices on import, so a new process imports the copy from its cwd.
    output = subprocess.check_output([sys.executable, "-c", TRAIN, *settings], cwd=tmp_path)
    backbone, loss = output.decode().split()
    assert backbone == "WidePatches"
    assert -101 < float(loss) < -100
