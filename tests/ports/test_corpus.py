"""Pairs of scripts, right and wrong, each run for real. `make test-slow` runs them."""

from pathlib import Path

import pytest

import linbench

pytestmark = pytest.mark.slow
CORPUS = Path(__file__).parent / "corpus"
SCRIPTS = {
    "gluon": ("in_gluon.py", "mxnet"),
    "nd": ("by_hand_nd.py", "mxnet"),
    "torch": ("in_torch.py", "torch"),
    "tensors": ("by_hand_torch.py", "torch"),
    "gluon-lstm": ("lstm_gluon.py", "mxnet"),
    "torch-lstm": ("lstm_torch.py", "torch"),
    "torch-scalars": ("scalars_torch.py", "torch"),
    "jax-scalars": ("scalars_jax.py", "jax"),
    "tokens": ("tokens_torch.py", "torch"),
    "flax": ("in_flax.py", "jax"),
    "jax": ("by_hand_jax.py", "jax"),
}
LINE = "task=values hidden=0"
ADAM = "optimizer=adam lr=0.01"

# The old script and its arguments, the new one and its own, and arguments for both.
RIGHT = [
    ("gluon", "torch lr=0.05", LINE),
    ("gluon", "torch", "rows=100 momentum=0.9 decay=0.01"),
    ("gluon", "torch", f"{ADAM} decay=0.001 rows=100"),
    ("gluon", "torch", f"{ADAM} task=images norm=True dropout=0.3"),
    ("gluon", "torch", f"{ADAM} hidden=20000 activation=tanh"),
    ("gluon", "torch", "rows=800 epochs=20 momentum=0.9 lr=0.05 hidden=256"),
    ("gluon quirk=NDArrayIter", "torch", "task=binary clip=value limit=0.05"),
    ("gluon decay=0.01", "torch penalty=0.01 quirk=peek", "momentum=0.9"),
    ("gluon", "torch", "optimizer=nesterov momentum=0.9"),
    ("gluon", "torch bias=False", "norm=True"),
    ("gluon", "torch", f"{ADAM} task=images norm=True rows=12000 batch=2000"),
    ("gluon-lstm", "torch-lstm", ""),
    ("torch-scalars", "jax-scalars", "epochs=600"),
    ("gluon", "torch quirk='in halves'", ADAM),
    ("nd", "torch", "dropout=0.4"),
    ("nd", "tensors factor=0.5", LINE),
    ("nd", "jax", ""),
    ("torch", "flax", "task=images norm=True dropout=0.3 momentum=0.9 schedule=epoch clip=norm"),
    ("torch", "flax", "optimizer=adamw lr=0.01 decay=0.1 activation=tanh"),
    ("gluon", "jax", ADAM),
    ("flax", "jax", "momentum=0.9"),
    ("tokens", "tokens quirk=traced", ""),
    ("torch norm_share=0", "gluon norm_share=0", "norm=True"),
]
# Then the first step that differs, its stage, the cause's name, and some of its text.
WRONG = [
    ("gluon", "torch inputs=scaled", "", 1, "data", "scaling", "times 0.3922"),
    ("gluon", "torch inputs=centred", "", 1, "data", "centring", "by column"),
    ("gluon", "flax inputs=reshaped", "task=images", 1, "data", "layout", "reshaped"),
    ("gluon", "torch shuffle=False", "", 1, "data", "shuffling", "it does not"),
    ("nd", "jax quirk='shuffled once'", "", 7, "data", "shuffling", "anew"),
    ("gluon", "torch batch=32", "", 1, "data", "batch size", "is 32, where"),
    ("gluon", "torch last=drop", "rows=100", 7, "data", "last batch dropped", "4 rows"),
    ("gluon", "gluon last=drop", "rows=100 epochs=1", 7, "data", "last batch dropped", "4 rows"),
    ("gluon", "gluon last=pad", "rows=100 shuffle=False", 7, "data", "last batch padded", "16"),
    ("nd", "tensors quirk=apart", "", 1, "data", "targets", "other targets"),
    ("gluon", "nd epochs=1", "", 7, "data", "number of steps", "after 6 steps"),
    ("gluon", "torch inputs=squashed", "", 1, "data", "unknown", "Its batch"),
    ("gluon", "torch activation=tanh", "", 1, "model", "activation", "applies tanh"),
    ("torch", "flax", "activation=gelu", 1, "model", "activation", "approximation"),
    ("gluon", "torch bias=False", "", 1, "model", "bias", "no bias"),
    ("gluon", "torch padding=0", "task=images", 1, "model", "padding", "padding 0"),
    ("gluon", "flax padding=wrap", "task=images", 1, "model", "padding", "wrapping"),
    ("gluon", "gluon pool=average", "task=images", 1, "model", "pooling", "average"),
    (
        "gluon",
        "torch norm_eps=1e-3",
        "norm=True",
        1,
        "model",
        "batch normalization epsilon",
        "0.001",
    ),
    (
        "gluon",
        "torch norm_share=0.9",
        "norm=True",
        1,
        "model",
        "batch normalization momentum",
        "0.9",
    ),
    (
        "gluon",
        "flax norm_share=0.01",
        "norm=True",
        1,
        "model",
        "batch normalization momentum",
        "0.01",
    ),
    ("gluon", "flax quirk=stale", "norm=True", 1, "model", "running statistics", "drops them"),
    ("gluon", "torch norm_share=0", "norm=True", 1, "model", "running statistics", "keeps no"),
    ("tokens", "tokens inputs=scaled", "", 1, "data", "scaling", "times 0.3922"),
    ("tokens", "tokens quirk=tanh", "", 1, "model", "activation", "tanh approximation"),
    ("gluon dropout=0.2", "torch dropout=0.8", "", 1, "model", "dropout", "rate of 0.8"),
    ("gluon", "flax quirk='one key'", "dropout=0.5", 2, "model", "dropout", "same dropout mask"),
    ("gluon", "torch training=False", "dropout=0.5", 1, "model", "eval mode", "eval mode"),
    ("gluon", "flax training=False", "norm=True", 1, "model", "eval mode", "running statistics"),
    ("gluon", "torch", LINE, 1, "loss", "mse", "factor of 2"),
    ("nd", "jax", LINE, 1, "loss", "mse", "factor of 2"),
    ("gluon", "torch factor=0.3", "", 1, "loss", "loss factor", "0.3"),
    ("gluon", "torch loss=sum", "lr=0.01", 1, "loss", "summed loss", "16 times"),
    ("nd", "gluon loss=mean", "", 1, "loss", "divided twice", "twice"),
    (
        "gluon quirk=nominal",
        "torch",
        "rows=100 momentum=0.9",
        7,
        "loss",
        "nominal batch size",
        "16",
    ),
    ("gluon", "torch loss=broadcast factor=0.5", LINE, 1, "loss", "broadcast", "(n, 1)"),
    ("gluon", "torch loss=twice", "", 1, "loss", "softmax twice", "twice"),
    ("gluon", "torch loss=twice", "task=binary", 1, "loss", "sigmoid twice", "twice"),
    ("jax", "torch smoothing=0.1", "", 1, "loss", "label smoothing", "is 0.1,"),
    ("gluon", "torch loss=l1", "task=values", 1, "loss", "another loss", "L1"),
    ("gluon", "torch loss=huber", LINE, 1, "loss", "another loss", "Huber"),
    ("gluon", "torch loss=rmse", LINE, 1, "loss", "another loss", "RMSE"),
    ("gluon", "torch quirk='not zeroed'", "", 2, "gradient", "gradients not zeroed", "never"),
    ("gluon", "torch quirk=frozen", "", 1, "gradient", "frozen parameters", "0.weight"),
    (
        "gluon",
        "torch quirk='left out'",
        "",
        1,
        "gradient",
        "frozen parameters",
        "out of the update",
    ),
    ("gluon", "flax quirk=detached", "", 1, "gradient", "frozen parameters", "detached"),
    ("gluon clip=value", "torch clip=norm", "", 1, "gradient", "clipping", "whole norm at 0.1,"),
    ("gluon", "torch clip=tensor", "momentum=0.9", 1, "gradient", "clipping", "each tensor's"),
    ("gluon", "torch lr=0.01", "", 1, "update", "rate factor", "factor of 0.1"),
    ("gluon", "torch quirk=groups", "", 1, "update", "rate factor", "0.1 for 0.weight"),
    ("torch loss=sum", "jax", "lr=0.01", 1, "loss", "summed loss", "is a mean where"),
    ("gluon", "torch quirk='no step'", "", 1, "update", "no update", "never move"),
    ("gluon schedule=epoch", "torch schedule=batch", "", 2, "update", "schedule", "every step"),
    ("gluon schedule=epoch", "torch", f"{ADAM} rows=320", 21, "update", "schedule", "at step 21"),
    (
        "gluon",
        "torch",
        "momentum=0.9 schedule=epoch",
        7,
        "update",
        "momentum convention",
        "velocity",
    ),
    ("gluon", "jax quirk=average", "momentum=0.9", 1, "update", "momentum convention", "average"),
    ("gluon momentum=0.9", "torch momentum=0.8", "", 2, "update", "momentum", "of 0.8,"),
    ("gluon", "torch optimizer=nesterov", "momentum=0.9", 1, "update", "nesterov", "Nesterov"),
    ("gluon decay=0.01", "torch", "", 1, "update", "weight decay", "of 0.01 to every"),
    (
        "gluon",
        "torch optimizer=adamw",
        f"{ADAM} decay=0.1",
        1,
        "update",
        "weight decay",
        "decoupled",
    ),
    (
        "gluon",
        "torch quirk='weights only'",
        "decay=0.01",
        1,
        "update",
        "weight decay",
        "weights only",
    ),
    ("gluon", "torch betas=0.9,0.99", ADAM, 2, "update", "betas", "0.9 and 0.99,"),
    ("gluon", "torch eps=1e-3", ADAM, 1, "update", "epsilon", "of 0.001"),
    ("torch", "flax", "optimizer=rmsprop lr=0.01 eps=1e-6", 1, "update", "epsilon", "inside"),
    ("gluon", "jax quirk=uncorrected", ADAM, 1, "update", "bias correction", "leaves out"),
    ("gluon", "torch optimizer=rmsprop", ADAM, 1, "update", "optimizer", "RMSProp"),
    ("gluon", "torch quirk=rebuilt", ADAM, 7, "update", "rebuilt optimizer", "every 6 steps"),
]
# Mistakes that have no replay: the stage is right, and no cause is made up.
UNNAMED = [
    ("tokens", "tokens quirk=zeroed", "", "gradient", "zeroed between them"),
    ("tokens", "tokens quirk=ignores", "", "loss", "The outputs agree"),
]
UNALIGNED = [
    ("gluon", "nd hidden=8", "", "cannot all be paired"),
    ("nd", "tensors quirk=noise", "", "PyTorch's poisson"),
]


def run(require, old, new, both):
    files, arguments = [], {}
    for side, text in (("old", old), ("new", new)):
        name, _, own = text.partition(" ")
        file, framework = SCRIPTS[name]
        require(framework)
        files.append(CORPUS / file)
        arguments[f"{side}_args"] = f"{both} {own}"
    return linbench.diff(*files, **arguments)


def names(cases):
    return [" | ".join(case[:3]) for case in cases]


@pytest.mark.parametrize(("old", "new", "both"), RIGHT, ids=names(RIGHT))
def test_a_right_port_agrees_to_its_last_step(require, old, new, both):
    found = run(require, old, new, both)
    counts = {"rows=800": 1000, "rows=100": 14, "epochs=600": 600}
    steps = next((counts[word] for word in both.split() if word in counts), 12)
    assert (found.verdict, found.steps + (new.startswith("tensors"))) == ("agree", steps), found


@pytest.mark.parametrize("case", WRONG, ids=names(WRONG))
def test_a_wrong_port_gets_its_step_stage_and_cause(require, case):
    *scripts, step, stage, name, text = case
    found = run(require, *scripts)
    assert (found.verdict, found.step, found.stage) == ("disagree", step, stage), found
    assert found.cause.startswith(f"{name}: ") and text in found.cause, found


@pytest.mark.parametrize("case", UNNAMED, ids=names(UNNAMED))
def test_an_unknown_mistake_is_located(require, case):
    *scripts, stage, text = case
    found = run(require, *scripts)
    assert (found.verdict, found.stage, found.causes) == ("disagree", stage, []), found
    assert text in found.reason


def test_scripts_without_seeds_give_one_result(require):
    first, second = (str(run(require, "gluon", "torch hidden=12 lr=0.3", "")) for _ in range(2))
    assert "Start" in first and first == second


@pytest.mark.parametrize(("old", "new", "both", "reason"), UNALIGNED, ids=names(UNALIGNED))
def test_what_cannot_be_aligned_is_inconclusive(require, old, new, both, reason):
    found = run(require, old, new, both)
    assert found.verdict == "inconclusive" and reason in found.reason, found
