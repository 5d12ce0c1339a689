"""Ridge regression that is solved once and then fitted to any targets."""

import torch
from torch import Tensor

from hydrofleet.models.sums import add_gram

_ROWS_AT_ONCE = 1_000


class Ridge:
    """Weighted least squares on `nodes` (rows, columns), which it overwrites to save memory."""

    def __init__(self, nodes: Tensor, weights: Tensor, *, penalty: float) -> None:
        self.roots = weights.sqrt()[:, None]
        gram = penalty * torch.eye(nodes.shape[1], dtype=torch.float64, device=nodes.device)
        parts = nodes.mul_(self.roots).split(_ROWS_AT_ONCE)
        for part in parts:
            add_gram(gram, part)
        self.upper = torch.linalg.cholesky(gram).T.float()
        for part in parts:
            part.copy_(torch.linalg.solve_triangular(self.upper, part, upper=True, left=False))
        # The fitted values are basis @ basis.T @ targets.
        self.basis = nodes
        self._blocks: list[tuple[Tensor, Tensor]] = []

    def readout(self, targets: Tensor) -> Tensor:
        projected = self.basis.T @ (self.roots * targets)
        return torch.linalg.solve_triangular(self.upper, projected, upper=True)

    def hold_out(self, groups: list[Tensor]) -> None:
        """Prepare `unseen` for these groups of rows. A very large one is taken in runs."""
        for rows in (run for group in groups for run in group.split(_ROWS_AT_ONCE)):
            own = self.basis[rows]
            identity = torch.eye(len(rows), device=own.device)
            self._blocks.append((rows, torch.linalg.inv(identity - own @ own.T)))

    def unseen(self, targets: Tensor) -> Tensor:
        """For each held-out group, exactly what a fit without that group would predict for it."""
        weighted = self.roots * targets
        residuals = weighted - self.basis @ (self.basis.T @ weighted)
        for rows, inverse in self._blocks:
            residuals[rows] = inverse @ residuals[rows]
        return targets - residuals / self.roots
