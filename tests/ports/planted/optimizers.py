"""A PyTorch port whose loss, clipping and optimizer can each be changed."""

import torch


def train(X, y, method, loss="mse_loss", half=2, clip="", schedule=1, rebuilds=False, **settings):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    w, b = (torch.zeros(size, dtype=X.dtype, requires_grad=True) for size in (X.shape[1], 1))
    kind = settings.pop("kind", "Adam" if method.optimizer == "adam" else "SGD")
    if method.optimizer == "momentum":
        settings.setdefault("momentum", 0.9)
    for step, rows in enumerate(method.batches(len(X))):
        epoch, position = divmod(step, -(-len(X) // method.batch_size))
        if step == 0 or (rebuilds and position == 0):
            optimizer = getattr(torch.optim, kind)([w, b], **settings)
        optimizer.param_groups[0]["lr"] = method.lr * schedule**epoch
        optimizer.zero_grad()
        value = getattr(torch.nn.functional, loss)(X[rows] @ w + b, y[rows])
        (value / half if loss == "mse_loss" else value).backward()
        if clip:
            getattr(torch.nn.utils, clip)([w, b], 2)
        optimizer.step()
    return w, b
