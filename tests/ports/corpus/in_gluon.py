"""gluon: a hybridized block, a DataLoader or an NDArrayIter, and a Trainer."""

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from options import OUTPUTS, load, o

X, y = (nd.array(each) for each in load())


def batches():
    if o.last != "pad" and o.quirk != "NDArrayIter":
        last = "discard" if o.last == "drop" else "keep"
        dataset = gluon.data.ArrayDataset(X, y)
        return gluon.data.DataLoader(dataset, o.batch, o.shuffle, last_batch=last)
    iterator.reset()
    return ((batch.data[0], batch.label[0]) for batch in iterator)


if o.last == "pad" or o.quirk == "NDArrayIter":
    iterator = mx.io.NDArrayIter(X, y, o.batch, o.shuffle)
net = nn.HybridSequential()
if o.task == "images":
    net.add(nn.Conv2D(4, 3, padding=int(o.padding), use_bias=o.bias))
elif o.hidden:
    net.add(nn.Dense(o.hidden, use_bias=o.bias))
if o.norm:
    net.add(nn.BatchNorm(momentum=1 - o.norm_share, epsilon=o.norm_eps))
if o.hidden:
    net.add(nn.Activation(o.activation))
    if o.task == "images":
        net.add(nn.MaxPool2D(2) if o.pool == "max" else nn.AvgPool2D(2))
    net.add(nn.Dropout(o.dropout))
net.add(nn.Dense(OUTPUTS))
net.initialize(mx.init.Xavier())
net.hybridize()

criterion = {"values": gluon.loss.L2Loss(), "binary": gluon.loss.SigmoidBCELoss()}.get(
    o.task, gluon.loss.SoftmaxCrossEntropyLoss()
)
settings = {"learning_rate": o.lr, "wd": o.decay}
if o.optimizer == "adam":
    settings |= {"beta1": o.betas[0], "beta2": o.betas[1], "epsilon": o.eps}
elif o.optimizer != "rmsprop":
    settings["momentum"] = o.momentum
if o.clip == "value":
    settings["clip_gradient"] = o.limit
name = "nag" if o.optimizer == "nesterov" else o.optimizer
trainer = gluon.Trainer(net.collect_params(), name, settings)
for _ in range(o.epochs):
    for inputs, targets in batches():
        with autograd.record(train_mode=o.training):
            loss = criterion(net(inputs), targets)
            loss = loss.mean() if o.loss == "mean" else loss
        loss.backward(train_mode=o.training)
        trainer.step({"nominal": o.batch, "step(1)": 1}.get(o.quirk, len(inputs)))
    if o.schedule:
        trainer.set_learning_rate(trainer.learning_rate / 2)
    print(criterion(net(X), y).mean().asscalar())
