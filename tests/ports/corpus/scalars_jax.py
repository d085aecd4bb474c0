"""scalars_torch.py under lax.scan, with its arithmetic in another order."""

import jax
import optax
from options import o


def step(params, key):
    x = jax.random.normal(key, (32,))
    grads = jax.grad(lambda p: optax.huber_loss((p[0] * x - (40 * x - 70)) + p[1]).mean())(params)
    return jax.tree.map(lambda p, g: p - 0.5 * g, params, grads), None


jax.lax.scan(step, (1.0, 0.0), jax.random.split(jax.random.key(0), o.epochs))
