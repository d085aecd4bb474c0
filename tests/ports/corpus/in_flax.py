"""Flax and optax, under jit, with images' channels last."""

import flax.linen as nn
import jax
import optax
from options import OUTPUTS, load, o

X, y = load()
if o.task == "images":
    X = X.transpose(0, 2, 3, 1)


class Net(nn.Module):
    @nn.compact
    def __call__(self, x, training):
        if o.task == "images":
            x = nn.Conv(4, (3, 3), padding="CIRCULAR" if o.padding == "wrap" else "SAME")(x)
        else:
            x = nn.Dense(o.hidden)(x)
        if o.norm:
            x = nn.BatchNorm(not training, momentum=1 - o.norm_share, epsilon=o.norm_eps)(x)
        x = getattr(nn, o.activation)(x)
        if o.task == "images":
            x = nn.max_pool(x, (2, 2), (2, 2))
        x = nn.Dropout(o.dropout, deterministic=not training)(x)
        if o.quirk == "detached":
            x = jax.lax.stop_gradient(x)
        return nn.Dense(OUTPUTS)(x.reshape(len(x), -1))


rate = o.lr
if o.schedule:
    rate = optax.exponential_decay(o.lr, o.rows // o.batch, 0.5, staircase=True)
optimizer = {
    "sgd": lambda: optax.sgd(rate, o.momentum or None),
    "adam": lambda: optax.adam(rate, *o.betas, o.eps),
    "adamw": lambda: optax.adamw(rate, *o.betas, o.eps, weight_decay=o.decay),
    "rmsprop": lambda: optax.rmsprop(rate, o.betas[0], o.eps),
}[o.optimizer]()
if o.clip:
    optimizer = optax.chain(optax.clip_by_global_norm(o.limit), optimizer)


@jax.jit
def step(params, statistics, state, inputs, targets, key):
    def loss(params):
        outputs, updated = Net().apply(
            {"params": params, **statistics},
            inputs,
            o.training,
            rngs={"dropout": key},
            mutable=["batch_stats"],
        )
        if o.task == "values":
            return optax.l2_loss(outputs, targets).mean(), updated
        return optax.softmax_cross_entropy_with_integer_labels(outputs, targets).mean(), updated

    gradients, statistics = jax.grad(loss, has_aux=True)(params)
    updates, state = optimizer.update(gradients, state, params)
    return optax.apply_updates(params, updates), statistics, state


key = jax.random.key(len(o.quirk))
statistics = Net().init(key, X[: o.batch], False)
params = statistics.pop("params")
state = optimizer.init(params)
for _ in range(o.epochs):
    key, order_key = jax.random.split(key)
    for rows in jax.random.permutation(order_key, len(X)).reshape(-1, o.batch):
        key, mask_key = jax.random.split(key)
        mask_key = jax.random.key(0) if o.quirk == "one key" else mask_key
        params, updated, state = step(params, statistics, state, X[rows], y[rows], mask_key)
        statistics = statistics if o.quirk == "stale" else updated
