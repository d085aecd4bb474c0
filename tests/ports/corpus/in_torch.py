"""torch.nn, a DataLoader and torch.optim."""

import torch
from options import OUTPUTS, load, o
from torch import nn
from torch.nn import functional as F

X, y = map(torch.from_numpy, load())
loader = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(X, y), o.batch, o.shuffle, drop_last=o.last == "drop"
)
activation = {"relu": nn.ReLU(inplace=True), "tanh": nn.Tanh(), "gelu": nn.GELU()}[o.activation]
layers, width = [], X[0].numel()
if o.task == "images":
    layers += [nn.Conv2d(2, 4, 3, padding=int(o.padding), bias=o.bias)]
    layers += [nn.BatchNorm2d(4, o.norm_eps, o.norm_share)] * o.norm
    pool = nn.MaxPool2d(2) if o.pool == "max" else nn.AvgPool2d(2)
    layers += [activation, pool, nn.Dropout(o.dropout), nn.Flatten()]
    width = 4 * (2 + int(o.padding)) ** 2
elif o.hidden:
    layers += [nn.Linear(width, o.hidden, bias=o.bias)]
    layers += [nn.BatchNorm1d(o.hidden, o.norm_eps, o.norm_share)] * o.norm
    layers += [activation, nn.Dropout(o.dropout)]
    width = o.hidden
net = nn.Sequential(*layers, nn.Linear(width, OUTPUTS))
if o.quirk == "frozen":
    net[0].requires_grad_(False)


def make_optimizer():
    parameters = list(net.parameters())[2 * (o.quirk == "left out") :]
    options = {"lr": o.lr, "weight_decay": o.decay}
    if o.quirk == "weights only":
        parameters = [
            {"params": [p for p in parameters if p.ndim > 1]},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
        ]
    if o.quirk == "groups":
        parameters = [{"params": parameters[:2], "lr": o.lr / 10}, {"params": parameters[2:]}]
    if o.optimizer in ("sgd", "nesterov"):
        return torch.optim.SGD(
            parameters, momentum=o.momentum, nesterov=o.optimizer == "nesterov", **options
        )
    if o.optimizer == "rmsprop":
        return torch.optim.RMSprop(parameters, alpha=o.betas[0], eps=o.eps, **options)
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[o.optimizer]
    return kind(parameters, betas=o.betas, eps=o.eps, **options)


def criterion(outputs, targets):
    reduction = "sum" if o.loss == "sum" else "mean"
    if o.task == "binary":
        outputs = outputs.sigmoid() if o.loss == "twice" else outputs
        return F.binary_cross_entropy_with_logits(outputs, targets)
    if o.task != "values":
        outputs = outputs.softmax(1) if o.loss == "twice" else outputs
        return F.cross_entropy(outputs, targets, reduction=reduction, label_smoothing=o.smoothing)
    if o.loss in ("l1", "huber"):
        return {"l1": F.l1_loss, "huber": F.huber_loss}[o.loss](outputs, targets)
    targets = targets[:, 0] if o.loss == "broadcast" else targets
    squared = F.mse_loss(outputs, targets, reduction=reduction)
    return squared.sqrt() if o.loss == "rmse" else squared


optimizer = make_optimizer()
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
if o.quirk == "peek":
    print(next(iter(loader)))
for _ in range(o.epochs):
    if o.quirk == "rebuilt":
        optimizer = make_optimizer()
    net.train(o.training)
    for inputs, targets in loader:
        if o.quirk != "not zeroed":
            optimizer.zero_grad()
        parts = 2 if o.quirk == "in halves" else 1
        for part, wanted in zip(inputs.chunk(parts), targets.chunk(parts), strict=True):
            loss = o.factor * criterion(net(part), wanted) / parts
            if o.penalty:
                loss = loss + o.penalty / 2 * sum(p.square().sum() for p in net.parameters())
            loss.backward()
        if o.clip == "norm":
            nn.utils.clip_grad_norm_(net.parameters(), o.limit)
        elif o.clip == "value":
            nn.utils.clip_grad_value_(net.parameters(), o.limit)
        elif o.clip == "tensor":
            for parameter in net.parameters():
                nn.utils.clip_grad_norm_(parameter, o.limit)
        if o.quirk != "no step":
            optimizer.step()
        if o.schedule == "batch":
            scheduler.step()
    if o.schedule == "epoch":
        scheduler.step()
    net.eval()
    print(criterion(net(X), y).item())
