"""Two LSTM layers, which gluon runs with time as the first axis."""

from mxnet import autograd, gluon, nd
from options import OUTPUTS, load, o

X, y = (nd.array(each) for each in load())
lstm, head = gluon.rnn.LSTM(5, 2, layout="NTC"), gluon.nn.Dense(OUTPUTS)
parameters = lstm.collect_params()
parameters.update(head.collect_params())
parameters.initialize()
trainer = gluon.Trainer(parameters, "adam", {"learning_rate": 0.01})
for start in list(range(0, o.rows, o.batch)) * o.epochs:
    rows = slice(start, start + o.batch)
    with autograd.record():
        outputs = head(lstm(X[rows].reshape(-1, 4, 3))[:, -1])
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(outputs, y[rows])
    loss.backward()
    trainer.step(o.batch)
