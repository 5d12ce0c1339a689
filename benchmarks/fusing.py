"""Times fitting the fusion head, against the paper's per-sample consensus and pseudo-inverse."""

import numpy as np
import torch

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad import BroadFit
from hydrofleet.fusion.fitting import fit_head
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.network_outputs import MultiViewSamples
from hydrofleet.util.topology import edges_of, links_of
from measuring import best_seconds, process_peak_mb

CLASSES, USVS = 5, 3
SETTINGS, LINKS = FusionSettings(method="consensus"), links_of(edges_of("ring", USVS), USVS)


def as_published(vectors, labels):
    laplacian, agreed = np.diag(LINKS.sum(1)) - LINKS, []
    for states in vectors:
        for _ in range(SETTINGS.rounds):
            states = states - SETTINGS.step * laplacian @ states
        agreed.append(states[0])
    features = np.array(agreed)
    weights = np.random.default_rng(0).standard_normal((features.shape[1], SETTINGS.nodes))
    nodes = np.hstack([features, np.tanh(features @ weights)])
    return np.linalg.pinv(nodes) @ np.eye(CLASSES)[labels]


def same_job(vectors, labels):
    """Fits our head on the whole fleet's views only, which is the work that the paper does."""
    fuser = Fuser(CLASSES, LINKS, SETTINGS)
    present = torch.ones(vectors.shape[:2], dtype=torch.bool)
    fit = BroadFit(fuser.inputs, CLASSES, ridge=SETTINGS.ridge)
    fit.add_nodes(SETTINGS.nodes)
    pooled = fuser.pooled(vectors, present, fuser.shares(present))
    fit.add_samples(pooled, labels, torch.ones(len(labels)))
    return fit.head()


def compare(samples):
    labels = torch.arange(samples) % CLASSES
    vectors = torch.randn(samples, USVS, CLASSES + SETTINGS.width) + labels[:, None, None]
    views = torch.arange(samples)[:, None].expand(-1, USVS)
    multiview = MultiViewSamples(list(vectors.unbind(1)), views, labels)
    full = best_seconds(
        lambda: fit_head(Fuser(CLASSES, LINKS, SETTINGS), [multiview], torch.manual_seed(0)), 3
    )
    same = best_seconds(lambda: same_job(vectors, labels), 3)
    peak = process_peak_mb()
    paper = best_seconds(lambda: as_published(vectors.numpy(), labels.numpy()), 1)
    print(
        f"Fusion head, {samples:,} samples: as published {paper:.1f} s "
        f"({process_peak_mb():.0f} MB), ours {same:.2f} s ({paper / same:.0f}x), and with four "
        f"random sets of participants each {full:.2f} s ({paper / full:.0f}x, {peak:.0f} MB)"
    )


if __name__ == "__main__":
    for count in 1_000, 30_000:
        compare(count)
