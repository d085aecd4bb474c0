"""What a corpus script is to do: `key=value` arguments, and the data that all of them load."""

import ast
import sys
from types import SimpleNamespace

import numpy as np

DEFAULTS = {
    "task": "classes",  # or values, binary, images
    "rows": 96,
    "batch": 16,
    "epochs": 2,
    "shuffle": True,
    "last": "keep",
    "inputs": "",  # a change to them
    "hidden": 12,
    "activation": "relu",
    "bias": True,
    "dropout": 0.0,
    "norm": False,
    "norm_eps": 1e-5,
    "norm_share": 0.1,
    "padding": "1",
    "pool": "max",
    "training": True,
    "loss": "",
    "factor": 1.0,
    "smoothing": 0.0,
    "penalty": 0.0,
    "optimizer": "sgd",
    "lr": 0.1,
    "momentum": 0.0,
    "decay": 0.0,
    "betas": (0.9, 0.999),
    "eps": 1e-8,
    "clip": "",
    "limit": 0.1,
    "schedule": "",
    "quirk": "",
}


def _value(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


given = dict(argument.split("=") for argument in sys.argv[1:])
assert set(given) <= set(DEFAULTS), given
o = SimpleNamespace(**DEFAULTS | {key: _value(text) for key, text in given.items()})
OUTPUTS = 1 if o.task in ("values", "binary") else 3


def load():
    """Correlated features with offsets. Images have their channels first."""
    random = np.random.default_rng(1)
    width = 2 * 6 * 6 if o.task == "images" else 12
    X = random.normal(size=(o.rows, width)) + 0.5 * random.normal(size=(o.rows, 1)) + 0.3
    scores = X @ random.normal(size=(width, OUTPUTS)) / 3 + random.normal(size=(o.rows, OUTPUTS))
    y = {"values": scores, "binary": scores > 0}.get(o.task, scores.argmax(axis=1))
    if o.task == "images":
        X = X.reshape(-1, 2, 6, 6)
    changes = {
        "scaled": lambda: X / 2.55,
        "centred": lambda: X - X.mean(axis=0),
        "squashed": lambda: np.tanh(X),
        "reshaped": lambda: X.transpose(0, 2, 3, 1).reshape(X.shape),
    }
    X = changes[o.inputs]() if o.inputs else X
    return X.astype("float32"), y.astype("float32" if OUTPUTS == 1 else "int64")
