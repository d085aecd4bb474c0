"""gluon_loop.py in JAX.

linbench check --solver examples/jax_port.py:train
"""

import jax
import jax.numpy as jnp


def loss(params, X, y):
    coef, intercept = params
    return jnp.mean((X @ coef + intercept - y) ** 2) / 2


@jax.jit
def step(params, X, y, lr):
    gradients = jax.grad(loss)(params, X, y)
    return jax.tree.map(lambda value, gradient: value - lr * gradient, params, gradients)


def train(X, y, method):
    with jax.enable_x64(True):  # JAX makes everything float32 unless told otherwise
        params = jnp.zeros(X.shape[1], X.dtype), jnp.zeros((), X.dtype)
        for rows in method.batches(len(X)):
            params = step(params, X[rows], y[rows], method.lr)
        return params
