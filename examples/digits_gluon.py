"""An ordinary gluon script. digits_torch.py is a port of it, with one mistake.

linbench diff examples/digits_gluon.py examples/digits_torch.py
"""

import numpy as np
from mxnet import autograd, gluon, init, nd

# Ten noisy patterns stand in for digits, so that nothing is downloaded.
random = np.random.default_rng(0)
labels = random.integers(10, size=640)
images = random.normal(size=(10, 64))[labels] + 3 * random.normal(size=(640, 64))
data = gluon.data.ArrayDataset(nd.array(images), nd.array(labels))
loader = gluon.data.DataLoader(data, batch_size=32, shuffle=True)

net = gluon.nn.Sequential()
net.add(gluon.nn.Dense(32, activation="relu"), gluon.nn.Dropout(0.2), gluon.nn.Dense(10))
net.initialize(init.Xavier())
criterion = gluon.loss.SoftmaxCrossEntropyLoss()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.02, "momentum": 0.9})

for epoch in range(3):
    for inputs, targets in loader:
        with autograd.record():
            loss = criterion(net(inputs), targets)
        loss.backward()
        trainer.step(len(inputs))
    trainer.set_learning_rate(trainer.learning_rate / 2)
    print(f"epoch {epoch + 1}: loss {loss.mean().asscalar():.3f}")
    net.save_parameters("digits.params")
