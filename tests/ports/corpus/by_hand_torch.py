"""Bare tensors, replaced at every step, on rows that are shuffled where they lie."""

import torch
from options import OUTPUTS, load, o

X, y = map(torch.from_numpy, load())
sizes = [X.shape[1], *[o.hidden] * bool(o.hidden), OUTPUTS]
params = []
for inputs, outputs in zip(sizes, sizes[1:], strict=False):
    params += [(0.3 * torch.randn(outputs, inputs)).requires_grad_()]
    params += [torch.zeros(outputs, requires_grad=True)]

for _ in range(o.epochs):
    order = torch.randperm(len(X))
    X, y = X[order], y[torch.randperm(len(X)) if o.quirk == "apart" else order]
    for x, targets in zip(X.split(o.batch), y.split(o.batch), strict=True):
        if o.hidden:
            x = (x @ params[0].T + params[1]).clamp(min=0)
        if o.quirk == "noise":
            x = x + torch.poisson(torch.ones_like(x))
        outputs = x @ params[-2].T + params[-1]
        if o.task == "values":
            loss = ((outputs - targets) ** 2).mean() * o.factor
        else:
            loss = -outputs.log_softmax(1)[range(len(x)), targets].mean()
        gradients = torch.autograd.grad(loss, params)
        steps = zip(params, gradients, strict=True)
        params = [(p - o.lr * gradient).detach().requires_grad_() for p, gradient in steps]
