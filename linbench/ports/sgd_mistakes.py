"""The mistakes that are tried on whole runs of a solver, alone and in pairs.

A solver shows only its parameters, so what `diff` reads off a batch must here be guessed and
replayed. The causes are `diff`'s wherever it has them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.data import dropped_cause, padded_cause
from linbench.ports.causes.factors import half_causes, nominal_cause, summed_cause, twice_cause
from linbench.ports.causes.losses import Loss, loss_causes
from linbench.ports.causes.rules import Rule
from linbench.ports.causes.updates import NO_UPDATE, rule_causes, wrong_sign_cause
from linbench.ports.matching import Mistake
from linbench.ports.problems import Problem
from linbench.ports.sgd_replay import ONCE_AN_EPOCH

REFERENCE = "the reference"
FROM_BATCHES = "take each step's rows from method.batches(len(X))"
FLOAT32 = Cause(
    "float32",
    Stage.DATA,
    "it works in float32, though the data is float64",
    "keep float64: dtype=torch.float64 in PyTorch, jax_enable_x64 in JAX, dtype='float64' in "
    "every nd.array and layer in MXNet. If float32 is meant, check with --dtype float32",
)
RATE_FACTOR = Mistake(
    Cause(
        "rate factor",
        Stage.UPDATE,
        "its learning rate is, in effect, method.lr times a constant factor of {value:.6g}",
        "divide the rate by that factor",
    ),
    free="factor",
    value=1.0,
    alternative=("remove it from the loss", lambda factor: {"loss_factor": 1 / factor}),
)
# A setting at its usual value keeps a mistake from being paired with another that it absorbs.
CONSTANT_DIVISOR = Mistake(
    replace(
        nominal_cause(True, REFERENCE),
        text=(
            "it divides every batch's summed gradient by a constant {value:.6g}, whatever its "
            "length"
        ),
    ),
    {"divisor": "constant", "factor": 1.0, "rate": None},
    free="constant",
)
MSE = Mistake(
    half_causes(2)[0],
    {"loss_factor": 2.0, "factor": 1.0},
    alternative=("use method.lr / 2", lambda _: {"factor": 0.5}),
)
PADDINGS = {
    "wrapped": "the epoch's first rows, as NDArrayIter does",
    "shifted": "the rows before it, as lax.dynamic_slice does",
    "repeated": "its last row, as an index out of range does in JAX",
    "cycled": "its own rows again",
    "first rows": "the data's first rows",
    "row 0": "row 0",
    "zeros": "rows of zeros",
}


def known_mistakes(problem: Problem) -> list[Mistake]:
    mistakes = [*_in_batches(), *_in_the_loss(), *_in_the_update()]
    if problem.sgd.optimizer == "sgd":
        mistakes.append(_in_the_rule(momentum=0.9))
    return [*mistakes, intercept_mistake(problem.intercept)]


def intercept_mistake(expected: bool) -> Mistake:
    if expected:
        fix = "fit one too (bias=True, or a column of ones), and return it second"
        cause = Cause("no intercept", Stage.MODEL, "it fits no intercept", fix)
    else:
        text = "it fits an intercept, but the check was made with intercept=False"
        cause = Cause("unwanted intercept", Stage.MODEL, text, "turn the bias off, and return 0")
    return Mistake(cause, {"flip_intercept": True})


def own_start(returned: str) -> Cause:
    return Cause(
        "starting point",
        Stage.MODEL,
        f"it has a starting point of its own: with nothing to learn, it returns {returned}",
        "initialize the weights and the bias to zero (or to method.init, if given); "
        "nn.Linear and gluon's Dense draw random ones",
    )


def own_order(visited: list[int], given: list[int]) -> Mistake:
    text = (
        "it does its own shuffling: given three rows and batches of one, "
        f"it visited rows {visited} where method.batches gives {given}"
    )
    return Mistake(Cause("shuffling", Stage.DATA, text, FROM_BATCHES))


def _forms(cause: Cause, setting: str, forms: dict[str, str]) -> list[Mistake]:
    return [
        Mistake(replace(cause, text=cause.text % how), {setting: form})
        for form, how in forms.items()
    ]


def _in_batches() -> list[Mistake]:
    shuffling = Cause(
        "shuffling", Stage.DATA, "its shuffling is not the method's: %s", FROM_BATCHES
    )
    orders = {
        "file": "it keeps the rows in order",
        "first": "every epoch repeats the first's order",
    }
    whole = Cause(
        "batches ignored", Stage.DATA, "it steps on all the rows at once, %s", FROM_BATCHES
    )
    repeated = Cause(
        "repeated epochs",
        Stage.DATA,
        "it goes through method.batches once per epoch, but that already covers every epoch",
        "remove the outer loop over the epochs",
    )
    return [
        *_forms(shuffling, "order", orders),
        *_forms(
            whole, "all_rows", {"per epoch": "once an epoch", "per step": "once for each batch"}
        ),
        Mistake(repeated, {"repeat_epochs": True}),
    ]


def _in_the_loss() -> list[Mistake]:
    by_all = Cause(
        "divided by all rows",
        Stage.LOSS,
        "it divides each batch's gradient by the number of rows in the whole data",
        "divide by len(batch)",
    )
    divisors = {"twice": "the batch's length", "length and nominal": "method.batch_size"}
    return [
        MSE,
        Mistake(summed_cause(REFERENCE), {"divisor": "none"}),
        *_forms(twice_cause("%s"), "divisor", divisors),
        Mistake(nominal_cause(True, REFERENCE), {"divisor": "nominal"}),
        Mistake(by_all, {"divisor": "rows"}),
        Mistake(dropped_cause(True, REFERENCE), {"last_batch": "dropped"}),
        *_forms(padded_cause(True, REFERENCE, "with %s"), "last_batch", PADDINGS),
        Mistake(loss_causes(Loss(), Loss(broadcasts=True), REFERENCE)[0], {"broadcast": True}),
        _penalty("to the coefficients", "coefficients"),
        _penalty("to the coefficients and the intercept", "all"),
        _penalty("over the batch's length, to the coefficients", "per row"),
    ]


def _in_the_update() -> list[Mistake]:
    fixed = Cause(
        "fixed rate",
        Stage.UPDATE,
        "it ignores method.lr, and steps at a rate of {value:.6g}",
        "pass method.lr to the optimizer",
    )
    sequential = Cause(
        "sequential update",
        Stage.UPDATE,
        "it updates one parameter before the next one's gradient is computed: %s",
        "compute every gradient from the same residuals, then update all the parameters",
    )
    sequences = {
        "coefficients first": "the coefficients, then the intercept",
        "intercept first": "the intercept, then the coefficients",
        "one by one": "each coefficient in turn, then the intercept",
        "one by one from the intercept": "the intercept, then each coefficient in turn",
    }
    from_mean = "it has a starting point of its own: the intercept starts at the target's mean"
    never = _in_the_rule(zeroed_every=0)
    each_epoch = never.cause.text.replace("never zeroed", "zeroed only once an epoch")
    return [
        Mistake(wrong_sign_cause(-1), {"factor": -1.0}),
        Mistake(NO_UPDATE, {"factor": 0.0, "rate": None}),
        Mistake(fixed, {"factor": 1.0}, free="rate", value=0.03),
        never,
        replace(never, behaviour=never.behaviour | {"accumulates_sums": True}),
        Mistake(replace(never.cause, text=each_epoch), {"zeroed_every": ONCE_AN_EPOCH}),
        *_forms(sequential, "update", sequences),
        Mistake(
            replace(own_start(""), text=from_mean, fix="start it at zero"),
            {"intercept_from_mean": True},
        ),
    ]


def _in_the_rule(**settings: Any) -> Mistake:
    cause, _ = next(rule_causes(Rule(), Rule(**settings), REFERENCE))
    return Mistake(cause, settings)


def _penalty(what: str, penalized: str) -> Mistake:
    cause = Cause(
        "weight decay",
        Stage.UPDATE,
        "it applies weight decay (an L2 penalty) of {value:.4g} " + what,
        "set weight_decay (wd in gluon) to 0, and take any penalty out of the loss",
    )
    return Mistake(cause, {"penalized": penalized}, free="penalty")
