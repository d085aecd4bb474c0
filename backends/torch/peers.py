"""What a user of PyTorch would call instead of linbench, as its own documentation shows it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, TensorDataset

from linbench.solvers.inputs import to_host
from linbench.solvers.methods import SGD
from linbench.solvers.result import Fit
from linbench.workers.jobs import Call, Job

from ..peers import with_ones


def lstsq(job: Job) -> Call:
    return with_ones(lambda A, y: torch.linalg.lstsq(A, y[:, None]).solution, job)


def gels(job: Job) -> Call:
    """The fastest driver, which assumes full rank."""
    return with_ones(lambda A, y: torch.linalg.lstsq(A, y[:, None], driver="gels").solution, job)


def by_qr(job: Job) -> Call:
    """For a GPU, where `lstsq` fails on ten million rows: cuSOLVER cannot size its workspace."""

    def solve(A: torch.Tensor, y: torch.Tensor) -> Any:
        triangle = torch.linalg.qr(torch.column_stack([A, y]), mode="r").R[: A.shape[1]]
        return torch.linalg.solve_triangular(triangle[:, :-1], triangle[:, -1:], upper=True)

    return with_ones(solve, job)


def normal_equations(job: Job) -> Call:
    return with_ones(lambda A, y: torch.linalg.solve(A.T @ A, y @ A), job)


def data_loader(job: Job) -> Call:
    method = job.method
    assert isinstance(method, SGD) and isinstance(method.lr, float)
    rate = method.lr / 2

    def fit() -> Fit:
        data = TensorDataset(job.ops.array(np.asarray(job.X)), job.ops.array(job.y)[:, None])
        model = torch.nn.Linear(job.X.shape[1], 1).to(data.tensors[0])
        for parameter in model.parameters():
            torch.nn.init.zeros_(parameter)
        optimizer = torch.optim.SGD(model.parameters(), lr=rate)
        criterion = torch.nn.MSELoss()
        for order in method.orders(len(data)):
            # Whole batches are indexed at once, and not collated from single rows.
            batches = BatchSampler(order.tolist(), method.rows_per_batch(len(data)), False)
            for X, y in DataLoader(data, batch_size=None, sampler=batches):
                optimizer.zero_grad()
                criterion(model(X), y).backward()
                optimizer.step()
        return Fit.linear(to_host(model.weight)[0], model.bias.item())

    return Call(fit, fit)
