"""A JAX port that makes the mistakes it is asked to."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(w, b, X, y, penalty):
    return jnp.mean((X @ w + b - y) ** 2) / 2 + penalty / 2 * w @ w


gradients = jax.jit(jax.grad(loss, (0, 1)))


def batches(rows, method, planted):
    size = method.batch_size
    for order in method.orders(rows):
        for start in range(0, rows, size):
            if "dynamic_slice" in planted:
                yield np.asarray(jax.lax.dynamic_slice(order, (start,), (size,)))
            elif "clamped index" in planted:
                yield np.asarray(jnp.asarray(order)[start + np.arange(size)])
            else:
                yield order[start : start + size]


def train(X, y, method, planted=()):
    lr = method.lr * (0.3 if "0.3 lr" in planted else 1)
    penalty = 0.01 * ("penalty" in planted)
    with jax.enable_x64("no x64" not in planted):
        w, b = jnp.zeros(X.shape[1]), jnp.zeros(())
        if "random start" in planted:
            w = 0.01 * jax.random.normal(jax.random.key(0), w.shape)
        for rows in batches(len(X), method, planted):
            for_w, for_b = gradients(w, b, X[rows], y[rows], penalty)
            w = w - lr * for_w
            if "b after w" in planted:
                _, for_b = gradients(w, b, X[rows], y[rows], penalty)
            b = b - lr * for_b
        return w, b
