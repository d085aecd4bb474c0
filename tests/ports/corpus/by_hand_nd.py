"""MXNet's `nd`, as the textbook writes it from scratch."""

import random

from mxnet import autograd, nd
from options import OUTPUTS, load, o

X, y = (nd.array(each) for each in load())
sizes = [X.shape[1], *[o.hidden] * bool(o.hidden), OUTPUTS]
params = []
for inputs, outputs in zip(sizes, sizes[1:], strict=False):
    params += [nd.random.normal(scale=0.3, shape=(inputs, outputs)), nd.zeros(outputs)]
for parameter in params:
    parameter.attach_grad()


def net(x):
    if o.hidden:
        x = nd.relu(nd.dot(x, params[0]) + params[1])
    if o.dropout:
        x = x * (nd.random.uniform(0, 1, x.shape) < 1 - o.dropout) / (1 - o.dropout)
    return nd.dot(x, params[-2]) + params[-1]


for _ in range(o.epochs):
    order = list(range(len(X)))
    random.shuffle(order)
    for start in range(0, len(X), o.batch):
        rows = nd.array(order[start : start + o.batch])
        with autograd.record():
            outputs = net(X.take(rows))
            if o.task == "values":
                loss = (outputs - y.take(rows).reshape(outputs.shape)) ** 2 / 2
            else:
                loss = -nd.pick(outputs.softmax(), y.take(rows)).log()
        loss.backward()
        for parameter in params:
            parameter[:] = parameter - o.lr * parameter.grad / o.batch
