"""A PyTorch port of gluon_loop.py with a planted mistake. It runs, and its loss goes down.

linbench check --solver examples/torch_first_try.py:train
"""

import torch


def train(X, y, method):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    net = torch.nn.Linear(X.shape[1], 1, dtype=X.dtype)
    torch.nn.init.zeros_(net.weight)
    torch.nn.init.zeros_(net.bias)
    optimizer = torch.optim.SGD(net.parameters(), lr=method.lr)
    for rows in method.batches(len(X)):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(net(X[rows]).squeeze(-1), y[rows])
        loss.backward()
        optimizer.step()
    return net.weight, net.bias
