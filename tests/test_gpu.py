"""Compares CUDA with the CPU. These tests need only the numerical core, for a bare GPU host."""

from copy import deepcopy

import pytest
import torch

from hydrofleet.config.clip import SAMPLES
from hydrofleet.config.settings import (
    Architecture,
    BroadSettings,
    FrontEnd,
    Recipe,
    TrainingSettings,
)
from hydrofleet.features import Extractor, Features
from hydrofleet.features.channels import KINDS
from hydrofleet.fusion.network_outputs import run_networks
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.training.broad import BroadTrainer, EmbeddedClips
from hydrofleet.training.examples import Examples
from hydrofleet.training.mean_teacher import MeanTeacher

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CUDA = torch.device("cuda")


def clips_of_two_classes(count):
    torch.manual_seed(0)
    labels = torch.arange(count) % 2
    maps, profiles = torch.randn(count, 3, 128, 216), torch.randn(count, 240)
    maps[:, 0] += labels.view(-1, 1, 1)
    return Features(maps, profiles + 0.5 * labels[:, None]), labels


@pytest.mark.parametrize("kind", KINDS)
def test_front_ends_agree(kind):
    extractor, clips = Extractor(FrontEnd(kind=kind)), torch.randn(3, SAMPLES)
    for on_cpu, on_gpu in zip(extractor(clips), extractor.to(CUDA)(clips.to(CUDA)), strict=True):
        assert (on_cpu - on_gpu.cpu()).abs().quantile(0.99) < 0.05


def test_a_broad_head_gives_the_same_scores_wherever_it_is_fitted_and_run():
    features, labels = clips_of_two_classes(96)
    start = Network(FrontEnd(), Architecture(backbone="efficientnet", head="broad"), 2)
    embeddings = start.embed(*features)
    labelled = embeddings[:8], labels[:8], torch.arange(8)
    validation = embeddings[64:], labels[64:]
    scores = []
    for device in "cpu", "cuda":
        network = deepcopy(start)
        for unlabelled in 0, 56:
            groups = torch.arange(unlabelled)
            clips = EmbeddedClips(*labelled, embeddings[8 + groups], groups, groups, *validation)
            trainer = BroadTrainer(network, clips, BroadSettings())
            trainer.fit(Recipe(device=device), lambda point: None)
        for scoring_device in torch.device("cpu"), CUDA:
            scores.append(run_networks([network], [features], scoring_device).logits[0])
    assert torch.equal(scores[0].argmax(1), labels)
    for other in scores[1:]:
        torch.testing.assert_close(other, scores[0], atol=0.02, rtol=0)


def test_novelty_agrees():
    known, new = torch.randn(2, 50, 240)
    novelty = Novelty.fit(known, torch.arange(50), known[:0], keep=0.9)
    torch.testing.assert_close(
        novelty(new), novelty.to(CUDA)(new.to(CUDA)).cpu(), atol=1e-3, rtol=0
    )


class StopsOnce:
    state = None

    def load(self):
        return self.state

    def save(self, state):
        if self.state is None:
            self.state = {name: tensor.cpu().clone() for name, tensor in state.items()}
            raise InterruptedError


@pytest.mark.parametrize("objective", ["mean-teacher", "fixmatch"])
def test_training_resumes_and_learns_in_bfloat16(objective):
    (maps, profiles), labels = clips_of_two_classes(48)
    examples = Examples(
        lambda clips: Features(maps[clips], profiles[clips]), labels, *torch.arange(48).split(16)
    )
    checkpoints, recipe = StopsOnce(), Recipe(device="cuda", checkpoint_seconds=0)

    def fit():
        network = Network(FrontEnd(), Architecture(), 2)
        settings = TrainingSettings(objective=objective)
        trainer = MeanTeacher(
            network, examples, settings, stage="semi-supervised", steps=60, seed=0
        )
        trainer.fit(recipe, lambda point: None, checkpoints)
        return trainer.curve[-1]

    with pytest.raises(InterruptedError):
        fit()
    assert fit()["val_accuracy"] == 1
