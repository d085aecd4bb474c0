"""What a user of PyTorch would call instead of linbench, as its own documentation shows it."""

from __future__ import annotations

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from linbench.solvers.inputs import to_host
from linbench.solvers.methods import SGD
from linbench.solvers.result import Fit
from linbench.workers.jobs import Call, Job

from ..peers import with_ones


def lstsq(job: Job) -> Call:
    return with_ones(lambda A, y: torch.linalg.lstsq(A, y[:, None]).solution, job)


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
            for X, y in DataLoader(data, method.batch_size, sampler=order.tolist()):
                optimizer.zero_grad()
                criterion(model(X), y).backward()
                optimizer.step()
        return Fit.linear(to_host(model.weight)[0], model.bias.item())

    return Call(fit, fit)
