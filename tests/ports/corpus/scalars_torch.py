"""Scalar parameters and a bounded gradient, run until the residuals are only rounding."""

import torch
from options import o

a, b = (torch.randn((), requires_grad=True) for _ in range(2))
for _ in range(o.epochs):
    x = torch.randn(32)
    torch.nn.functional.huber_loss(a * x + b, 40 * x - 70).backward()
    for parameter in (a, b):
        parameter.data -= 0.5 * parameter.grad
        parameter.grad = None
