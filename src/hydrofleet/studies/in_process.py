"""A run's steps in one process, for studies and benchmarks."""

from hydrofleet.errors import UserError
from hydrofleet.models.network import Network
from hydrofleet.runs.job import Job
from hydrofleet.runs.trainers import load_network
from hydrofleet.steps.featurise import featurise
from hydrofleet.steps.fuse import fuse
from hydrofleet.steps.pretrain import pretrain
from hydrofleet.steps.train import train_federated, train_shared, train_usv


def build_model(job: Job) -> tuple[str, str]:
    """Returns the entries of the starting backbone and of the bundle."""
    featurise(job)
    backbone = pretrain(job)
    shared = train_shared(job, backbone)
    return backbone, fuse(job, {usv: train_usv(job, shared, usv) for usv in job.data.usvs})


def federated_network(job: Job) -> Network:
    if job.recipe.model.head == "broad" or job.backbones:
        raise UserError("Federated averaging needs one backbone, and model.head set to linear.")
    featurise(job)
    return load_network(job, train_federated(job, pretrain(job)))
