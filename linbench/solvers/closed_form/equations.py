"""The factored normal equations, with the data that they came from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.factor import Factor, cholesky_factor, penalized, stable_factor
from linbench.solvers.columns import Columns, MeasuredData

LARGEST_PENALTY = 1e250  # past which a coefficient is zero anyway


@dataclass(frozen=True)
class Equations:
    ops: Backend
    table: MeasuredData
    columns: Columns  # the table's, with any penalty
    penalty: Host | None  # on each feature
    intercept: bool
    factor: Factor

    def solutions(self) -> Host:
        """For each target, a row of its coefficients and its intercept."""
        columns = self.columns
        with self.ops.host_factoring(len(columns.means)):
            coefs = (self.factor.inverse @ self.factor.target).T
        biases = columns.means[columns.targets] - coefs @ columns.means[columns.features]
        return np.concatenate([coefs, biases[:, None]], axis=1)


def factor_equations(
    ops: Backend, table: MeasuredData, objective: Objective, only_cholesky: bool = False
) -> Equations | None:
    penalty = None
    if objective.l2:
        units = table.units[table.columns.features]
        penalty = np.minimum(objective.l2 * table.columns.mass / units / units, LARGEST_PENALTY)
    columns = penalized(table.columns, penalty)
    with ops.host_factoring(len(table.units)):
        factor = cholesky_factor(ops, columns)
    if factor is None and only_cholesky:
        return None
    factor = factor or stable_factor(ops, table, objective.intercept, penalty)
    return Equations(ops, table, columns, penalty, objective.intercept, factor)
