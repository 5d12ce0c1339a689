"""Sums over many rows."""

from torch import Tensor


def group_means(rows: Tensor, groups: Tensor) -> Tensor:
    """A row for each group. Groups count from 0, and none is empty."""
    sums = rows.new_zeros(int(groups.max()) + 1, rows.shape[1]).index_add_(0, groups, rows)
    return sums / groups.bincount()[:, None]
