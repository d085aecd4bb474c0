"""JAX with nothing on top: a row at a time under vmap, and updates written out."""

import jax
import jax.numpy as jnp
import numpy as np
from options import OUTPUTS, load, o

X, y = load()
sizes = [X.shape[1], *[o.hidden] * bool(o.hidden), OUTPUTS]
params = [
    (0.3 * np.random.randn(outputs, inputs).astype("float32"), jnp.zeros(outputs))
    for inputs, outputs in zip(sizes, sizes[1:], strict=False)
]


def predict(params, row):
    for weight, bias in params[:-1]:
        row = jnp.maximum(jnp.dot(weight, row) + bias, 0)
    return jnp.dot(params[-1][0], row) + params[-1][1]


def loss(params, inputs, targets):
    outputs = jax.vmap(predict, (None, 0))(params, inputs)
    if o.task == "values":
        return jnp.mean((outputs - targets) ** 2)
    logs = outputs - jax.nn.logsumexp(outputs, axis=1, keepdims=True)
    return -jnp.mean(jnp.sum(logs * jax.nn.one_hot(targets, OUTPUTS), axis=1))


first = second = jax.tree.map(jnp.zeros_like, params)
order, steps = np.arange(len(X)), 0
for epoch in range(o.epochs):
    if o.quirk != "shuffled once" or not epoch:
        np.random.shuffle(order)
    for start in range(0, len(X), o.batch):
        rows, steps = order[start : start + o.batch], steps + 1
        direction = jax.jit(jax.grad(loss))(params, X[rows], y[rows])
        if o.optimizer == "adam":
            first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, direction)
            second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g**2, second, direction)
            a, b = (1, 1) if o.quirk == "uncorrected" else (1 - 0.9**steps, 1 - 0.999**steps)
            direction = jax.tree.map(
                lambda m, v, a=a, b=b: m / a / (jnp.sqrt(v / b) + o.eps), first, second
            )
        elif o.momentum:
            share = 1 - o.momentum if o.quirk == "average" else 1
            direction = first = jax.tree.map(
                lambda v, g, share=share: o.momentum * v + share * g, first, direction
            )
        params = jax.tree.map(lambda p, d: p - o.lr * d, params, direction)
