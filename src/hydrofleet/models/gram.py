"""The sums of squares and products that ridge regression needs."""

from torch import Tensor

_COLUMNS = 192


def add_gram(gram: Tensor, rows: Tensor, *, first: int = 0) -> None:
    """Add rows' x rows to the lower triangle of `gram`, from row `first` down.

    That halves the work, and leaves the cells above the diagonal with no meaning.
    """
    for top in range(first, len(gram), _COLUMNS):
        bottom = top + _COLUMNS
        gram[top:bottom, :bottom] += rows[:, top:bottom].T @ rows[:, :bottom]
