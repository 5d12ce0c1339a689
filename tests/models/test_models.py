import pytest
import torch

from hydrofleet.config.recipe import load_recipe
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.errors import UserError
from hydrofleet.features import Features
from hydrofleet.features.spectra import dct_matrix
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.scalers import BandScaler


def features(clips, channels=3, device="cpu"):
    maps = torch.randn(clips, channels, 128, 216, device=device)
    return Features(maps, torch.randn(clips, 240, device=device))


def parameter_count(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_papers_dart_has_the_papers_size():
    with torch.device("meta"):
        network = Network(FrontEnd(), load_recipe("paper").model, 4)
    assert parameter_count(network) == pytest.approx(116e6, rel=0.01)
    assert network.backbone.resnext(features(1, device="meta").maps).shape == (1, 1024, 4, 7)


@pytest.mark.parametrize("without", [{}, {"resnext": False}, {"cbam": False}, {"depth": 0}])
def test_every_weight_of_each_dart_gets_a_gradient(without):
    torch.manual_seed(0)
    network = Network(FrontEnd(), Architecture(**without), 3)
    network(features(4))[1].square().sum().backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []
    assert (
        parameter_count(network) == parameter_count(Network(FrontEnd(), Architecture(), 3))
    ) == (not without)


@pytest.mark.parametrize(
    ("backbone", "millions"), [("resnet", 11), ("vit", 85), ("densenet", 7), ("efficientnet", 4)]
)
@pytest.mark.parametrize("head", ["linear", "broad"])
def test_the_papers_baselines_take_either_head(backbone, millions, head):
    with torch.device("meta"):
        network = Network(FrontEnd(kind="cqt"), Architecture(backbone=backbone, head=head), 3)
        hidden, logits = network(features(2, channels=1, device="meta"))
    assert (hidden.shape, logits.shape) == ((2, network.width), (2, 3))
    assert parameter_count(network.backbone) / 1e6 == pytest.approx(millions, abs=0.6)


def test_a_misspelt_backbone_is_named():
    with pytest.raises(UserError, match="Did you mean resnet18"):
        Network(FrontEnd(), Architecture(backbone="resnett18"), 3)


def test_the_scaler_standardises_bands_and_undoes_the_dct():
    mel = 3 * torch.randn(16, 3, 128, 50) + torch.arange(128.0)[:, None]
    maps = mel.clone()
    maps[:, 1] = dct_matrix(128) @ mel[:, 1]
    scaler = BandScaler(FrontEnd(), Architecture(undo_dct=True))
    scaler.fit(maps.split(5))
    spread, mean = torch.std_mean(mel, (0, 3), keepdim=True, correction=0)
    torch.testing.assert_close(scaler(maps), (mel - mean) / spread, atol=1e-2, rtol=0)


@pytest.mark.parametrize("keep", [0.8, 0.95, 1])
def test_the_novelty_limit_keeps_its_share_of_held_out_groups(keep):
    torch.manual_seed(0)
    # A group's five clips are nearly the same, and their distances must not set the limit.
    known = torch.randn(200, 240).repeat_interleave(5, 0) + 0.05 * torch.randn(1_000, 240)
    novelty = Novelty.fit(known, torch.arange(1_000) // 5, torch.randn(200, 240), keep=keep)
    assert (novelty(torch.randn(1_000, 240)) <= 1).float().mean() == pytest.approx(keep, abs=0.05)
    assert (novelty(2 * torch.randn(100, 240)) > 1).all() == (keep < 1)
