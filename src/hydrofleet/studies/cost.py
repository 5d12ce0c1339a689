"""A network's size and speed."""

import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from hydrofleet.features import Features
from hydrofleet.models.network import Network

_PASSES = 3


@torch.no_grad()
def cost_of(network: Network, batch: Features, device: torch.device) -> dict[str, float]:
    """Measure the forward pass from features to scores, in float32."""
    network, batch = network.to(device).eval(), batch.to(device)
    with FlopCounterMode(display=False) as counter:
        network(batch)
    seconds = []
    for _ in range(_PASSES):
        started = time.perf_counter()
        network(batch)[1].cpu()
        seconds.append(time.perf_counter() - started)
    return {
        "parameters_m": sum(weights.numel() for weights in network.parameters()) / 1e6,
        "multiply_adds_g": counter.get_total_flops() / 2 / len(batch.maps) / 1e9,
        "clips_per_s": len(batch.maps) / min(seconds),
    }
