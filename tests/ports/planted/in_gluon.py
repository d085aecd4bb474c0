"""A gluon loop, with a function for each mistake that it can make."""

from functools import partial

import mxnet as mx
from mxnet import autograd, gluon, nd


def batches(rows, method, planted):
    if planted != "NDArrayIter":
        return method.batches(rows)
    epochs = (mx.io.NDArrayIter(order, None, method.batch_size) for order in method.orders(rows))
    return (batch.data[0].asnumpy().astype(int) for epoch in epochs for batch in epoch)


def train(X, y, method, planted=None):
    net = gluon.nn.Dense(1, in_units=X.shape[1], dtype="float64")
    net.initialize(mx.init.Zero())
    if planted == "grad_req":
        net.collect_params().setattr("grad_req", "add")
    options = {"learning_rate": method.lr, "wd": 1e-3 * (planted == "wd")}
    if method.optimizer == "momentum":
        options["momentum"] = 0.9
    if planted == "schedule":
        options["lr_scheduler"] = mx.lr_scheduler.MultiFactorScheduler([4], 0.5)
    name = "adam" if method.optimizer == "adam" else "sgd"
    trainer = gluon.Trainer(net.collect_params(), name, options)
    for rows in batches(len(X), method, planted):
        features = nd.array(X[rows], dtype=None if planted == "nd.array" else "float64")
        with autograd.record():
            targets = nd.array(y[rows], dtype="float64")
            losses = gluon.loss.L2Loss()(net(features.astype("float64")), targets)
            losses = losses.mean() if planted == "mean" else losses
        losses.backward()
        trainer.step({"step": method.batch_size, "step(10)": 10}.get(planted, len(rows)))
    return net.weight, net.bias


mean_then_step = partial(train, planted="mean")
step_batch_size = partial(train, planted="step")
step_ten = partial(train, planted="step(10)")
ndarray_iter = partial(train, planted="NDArrayIter")
grad_req_add = partial(train, planted="grad_req")
with_wd = partial(train, planted="wd")
scheduled = partial(train, planted="schedule")
default_array = partial(train, planted="nd.array")
