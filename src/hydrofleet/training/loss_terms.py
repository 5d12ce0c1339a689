"""The terms of DART-MT's loss (section 3.3)."""

from torch import Tensor
from torch.nn.functional import kl_div


def distillation(student: Tensor, teacher: Tensor, *, temperature: float) -> Tensor:
    """KL(student || teacher) of softened rows, as a batch mean (DART-MT, equations 7 to 9).

    Softening shrinks the gradient by the temperature squared, so the loss is multiplied by that.
    No gradient reaches the teacher.
    """
    log_student = (student / temperature).log_softmax(-1)
    log_teacher = (teacher.detach() / temperature).log_softmax(-1)
    return temperature**2 * kl_div(log_teacher, log_student, reduction="batchmean", log_target=True)


def class_balance(counts: Tensor, *, beta: float) -> Tensor:
    """The class weights of DART-MT's equation 10: 1 / effective sample count (Cui et al. 2019).

    The weights average 1 over the samples, so balancing does not change the size of the loss.
    """
    weights = (1 - beta) / (1 - beta ** counts.double().clamp_min(1))
    return (weights * counts.sum() / (weights * counts).sum()).float()
