"""Averages the rows of a tensor by group."""

from torch import Tensor


def group_means(rows: Tensor, groups: Tensor) -> Tensor:
    """The mean row of each group. Groups must be numbered from 0 without gaps."""
    sums = rows.new_zeros(int(groups.max()) + 1, rows.shape[1]).index_add_(0, groups, rows)
    return sums / groups.bincount()[:, None]
