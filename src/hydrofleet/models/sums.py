"""Sums over many rows."""

from torch import Tensor

_COLUMNS = 192


def add_gram(gram: Tensor, rows: Tensor, *, first: int = 0) -> None:
    """Add rows' x rows to the lower triangle of `gram`, from row `first` down.

    That halves the work, and leaves the cells above the diagonal with no meaning.
    """
    for top in range(first, len(gram), _COLUMNS):
        bottom = top + _COLUMNS
        gram[top:bottom, :bottom] += rows[:, top:bottom].T @ rows[:, :bottom]


def group_means(rows: Tensor, groups: Tensor) -> Tensor:
    """A row for each group. Groups count from 0, and none is empty."""
    sums = rows.new_zeros(int(groups.max()) + 1, rows.shape[1]).index_add_(0, groups, rows)
    return sums / groups.bincount()[:, None]
