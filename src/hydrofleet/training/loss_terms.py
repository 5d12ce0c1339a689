"""The terms of DART-MT's loss (section 3.3)."""

from torch import Tensor
from torch.nn.functional import kl_div


def distillation(student: Tensor, teacher: Tensor, *, temperature: float) -> Tensor:
    """Equations 7 to 9: KL(student || teacher) of softened rows, averaged over the batch.

    Softening shrinks the gradient by temperature squared, which is scaled back. No gradient
    reaches the teacher.
    """
    own = (student / temperature).log_softmax(-1)
    target = (teacher.detach() / temperature).log_softmax(-1)
    return temperature**2 * kl_div(target, own, reduction="batchmean", log_target=True)


def class_balance(counts: Tensor, *, beta: float) -> Tensor:
    """Equation 10's weights: one over each class's effective number of samples (Cui et al. 2019).

    They average 1 over the samples, so balancing does not change the size of the loss.
    """
    weights = (1 - beta) / (1 - beta ** counts.double().clamp_min(1))
    return (weights * counts.sum() / (weights * counts).sum()).float()
