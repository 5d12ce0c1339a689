"""Ridge regression on any device: W solves (A'A + penalty I) W = A'Y (DMTC, equation 2)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn.functional import pad

ROWS_AT_ONCE = 1_000
_COLUMNS_AT_ONCE = 192


@dataclass(frozen=True)
class Cholesky:
    """The upper triangular U for which U'U = A'A + penalty I."""

    upper: Tensor

    def whiten(self, rows: Tensor) -> Tensor:
        return solve_triangular(self.upper, rows, upper=True, left=False)

    def solve_whitened(self, sums: Tensor) -> Tensor:
        """Solve for W, given the A'Y of whitened rows."""
        return solve_triangular(self.upper, sums, upper=True)

    def solve(self, sums: Tensor) -> Tensor:
        """Solve for W, given A'Y."""
        return self.solve_whitened(self.whiten(sums.T).T)


class NormalEquations:
    """Accumulates A'A + penalty I. Only the lower triangle is summed, which halves the work."""

    def __init__(self, columns: int, *, penalty: float, device: torch.device | None = None) -> None:
        self._gram = torch.zeros(0, 0, dtype=torch.float64, device=device)
        self._penalty = penalty
        self.add_columns(columns)

    def add_columns(self, count: int) -> None:
        """Widen A. The caller must then add all earlier rows again, with `first_column`."""
        first = len(self._gram)
        self._gram = pad(self._gram, (0, count, 0, count))
        self._gram.diagonal()[first:] = self._penalty

    def add_rows(self, rows: Tensor, *, first_column: int = 0) -> None:
        for top in range(first_column, len(self._gram), _COLUMNS_AT_ONCE):
            bottom = top + _COLUMNS_AT_ONCE
            self._gram[top:bottom, :bottom] += rows[:, top:bottom].T @ rows[:, :bottom]

    def factorise(self, dtype: torch.dtype) -> Cholesky:
        return Cholesky(torch.linalg.cholesky(self._gram).T.to(dtype))


class Ridge:
    """Fits any targets to weighted `nodes` (rows, columns), which it overwrites to save memory."""

    def __init__(self, nodes: Tensor, weights: Tensor, *, penalty: float) -> None:
        self.root_weights = weights.sqrt()[:, None]
        equations = NormalEquations(nodes.shape[1], penalty=penalty, device=nodes.device)
        parts = nodes.mul_(self.root_weights).split(ROWS_AT_ONCE)
        for part in parts:
            equations.add_rows(part)
        self.factor = equations.factorise(nodes.dtype)
        for part in parts:
            part.copy_(self.factor.whiten(part))
        # The fitted values are basis @ basis.T @ targets.
        self.basis = nodes
        self._blocks: list[tuple[Tensor, Tensor]] = []

    def readout(self, targets: Tensor) -> Tensor:
        return self.factor.solve_whitened(self.basis.T @ (self.root_weights * targets))

    def hold_out(self, groups: list[Tensor]) -> None:
        """Prepare `predict_held_out` for these groups of rows. Large groups are cut into blocks."""
        for rows in (chunk for group in groups for chunk in group.split(ROWS_AT_ONCE)):
            block = self.basis[rows]
            identity = torch.eye(len(rows), device=block.device)
            self._blocks.append((rows, torch.linalg.inv(identity - block @ block.T)))

    def predict_held_out(self, targets: Tensor) -> Tensor:
        """Predict each held-out group exactly as a fit without that group would."""
        weighted = self.root_weights * targets
        residuals = weighted - self.basis @ (self.basis.T @ weighted)
        for rows, inverse in self._blocks:
            residuals[rows] = inverse @ residuals[rows]
        return targets - residuals / self.root_weights
