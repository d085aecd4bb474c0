"""The original: a gluon training loop.

linbench check --solver examples/gluon_loop.py:train --solver-env mxnet
"""

from mxnet import autograd, gluon, init, nd


def train(X, y, method):
    dtype = X.dtype.name  # MXNet makes everything float32 unless told otherwise
    net = gluon.nn.Dense(1, in_units=X.shape[1], dtype=dtype)
    net.initialize(init.Zero())
    loss = gluon.loss.L2Loss()  # half the squared error, for each row
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": method.lr})
    for rows in method.batches(len(X)):
        with autograd.record():
            losses = loss(net(nd.array(X[rows], dtype=dtype)), nd.array(y[rows], dtype=dtype))
        losses.backward()
        trainer.step(len(rows))  # turns the sum into a mean
    return net.weight.data(), net.bias.data()
