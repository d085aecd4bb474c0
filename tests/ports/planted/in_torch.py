"""A PyTorch port that makes the mistakes it is asked to."""

import torch
from torch.nn.functional import mse_loss
from torch.utils.data import BatchSampler, DataLoader


def batches(rows, method, planted):
    if "DataLoader" in planted:
        loader = DataLoader(range(rows), method.batch_size, shuffle=True)
        return (batch for _ in range(method.epochs) for batch in loader)
    if "randint" in planted:
        return (torch.randint(rows, batch.shape) for batch in method.batches(rows))
    if "outer loop" in planted:
        return (batch for _ in range(method.epochs) for batch in method.batches(rows))
    orders = (order.tolist() for order in method.orders(rows))
    size, drop = method.batch_size or rows, "drop_last" in planted
    return (batch for order in orders for batch in BatchSampler(order, size, drop))


def train(X, y, method, planted=()):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    if "float" in planted:
        X, y = X.float(), y.float()
    net = torch.nn.Linear(X.shape[1], 1, bias="no bias" not in planted, dtype=X.dtype)
    if "default init" not in planted:
        for parameter in net.parameters():
            torch.nn.init.zeros_(parameter)
    options = {"lr": 0.01 if "lr=0.01" in planted else method.lr}
    options["weight_decay"] = 1e-4 * ("weight_decay" in planted)
    if method.optimizer == "momentum" or "momentum" in planted:
        options["momentum"] = 0.9
    kind = torch.optim.Adam if method.optimizer == "adam" else torch.optim.SGD
    optimizer = kind(net.parameters(), **options)
    for rows in batches(len(X), method, planted):
        if "no zero_grad" not in planted:
            optimizer.zero_grad()
        predictions = net(X[rows]) if "no squeeze" in planted else net(X[rows]).squeeze(-1)
        loss = mse_loss(predictions, y[rows], reduction="sum" if "sum" in planted else "mean")
        (loss if "no half" in planted else loss / 2).backward()
        if method.clip:
            torch.nn.utils.clip_grad_norm_(net.parameters(), method.clip)
        if "no step" not in planted:
            optimizer.step()
    return net.weight, net.bias
