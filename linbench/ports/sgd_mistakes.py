"""The well-known ways to get SGD wrong, each with the behaviour that replay it."""

from __future__ import annotations

from typing import Any

from linbench.ports.matching import Mistake


def _forms(name: str, cause: str, fix: str, trait: str, forms: dict[str, str]) -> list[Mistake]:
    return [Mistake(name, cause % how, fix, {trait: form}) for form, how in forms.items()]


def _decay(what: str, decayed: str) -> Mistake:
    return Mistake(
        "weight decay",
        "it applies weight decay (an L2 penalty) of {value:.4g} " + what,
        "set weight_decay (wd in gluon) to 0, and take any penalty out of the loss",
        {"decayed": decayed},
        free="decay",
    )


def intercept_mistake(expected: bool) -> Mistake:
    behaviour: dict[str, Any] = {"flip_intercept": True}
    if expected:
        fix = "fit one too (bias=True, or a column of ones), and return it second"
        return Mistake("no intercept", "it fits no intercept", fix, behaviour)
    cause = "it fits an intercept, but the check was made with intercept=False"
    return Mistake("unwanted intercept", cause, "turn the bias off, and return 0", behaviour)


FLOAT32 = Mistake(
    "float32",
    "it works in float32, though the data is float64",
    "keep float64: dtype=torch.float64 in PyTorch, jax_enable_x64 in JAX, dtype='float64' in "
    "every nd.array and layer in MXNet. If float32 is meant, check with --dtype float32",
)
START = Mistake(
    "starting point",
    "it has a starting point of its own: with nothing to learn, it returns {returned}",
    "initialize the weights and the bias to zero (or to method.init, if given); "
    "nn.Linear and gluon's Dense draw random ones",
)
FROM_BATCHES = "take each step's rows from method.batches(len(X))"
OWN_ORDER = Mistake(
    "shuffling",
    "it does its own shuffling: given three rows and batches of one, "
    "it visited rows {visited} where method.batches gives {given}",
    FROM_BATCHES,
)
RATE_FACTOR = Mistake(
    "rate factor",
    "its learning rate is, in effect, method.lr times a constant factor of {value:.6g}",
    "divide the rate by that factor",
    free="factor",
    value=1.0,
    alternative=("remove it from the loss", lambda factor: {"loss_factor": 1 / factor}),
)

CONSTANT_DIVISOR = Mistake(
    "nominal batch size",
    "it divides every batch's summed gradient by a constant {value:.6g}, whatever its length",
    "divide by len(batch), as in trainer.step(len(batch))",
    {"divisor": "constant", "factor": 1.0, "rate": None},
    free="constant",
)
MSE = Mistake(
    "mse",
    "its gradients are too large by a factor of 2, as when the loss is MSE, not half MSE",
    "halve the loss (MSELoss and mse_loss have no 1/2)",
    {"loss_factor": 2.0, "factor": 1.0},
    alternative=("use method.lr / 2", lambda _: {"factor": 0.5}),
)

# A trait at its usual value keeps a mistake from being paired with another that it absorbs.
KNOWN = (
    MSE,
    Mistake(
        "wrong sign",
        "it steps up the gradient: its rate has a factor of -1",
        "subtract the gradient, and take the residual as prediction minus target",
        {"factor": -1.0},
    ),
    Mistake(
        "no update",
        "its parameters never move from where they start",
        "apply the update, and return the updated parameters",
        {"factor": 0.0, "rate": None},
    ),
    Mistake(
        "fixed rate",
        "it ignores method.lr, and steps at a rate of {value:.6g}",
        "pass method.lr to the optimizer",
        {"factor": 1.0},
        free="rate",
        value=0.03,
    ),
    Mistake(
        "summed loss",
        "its loss is summed over the batch, not averaged",
        "take the mean; gluon's Trainer does that in step(len(batch))",
        {"divisor": "none"},
    ),
    *_forms(
        "divided twice",
        "it divides by the batch size twice: it takes the mean, then divides by %s",
        "divide once: after gluon's loss.mean(), call trainer.step(1); "
        "with torch.optim or optax, only take the mean",
        "divisor",
        {"twice": "the batch's length", "length and nominal": "method.batch_size"},
    ),
    Mistake(
        "nominal batch size",
        "it divides the short last batch by the nominal batch size",
        "divide by len(batch), as in trainer.step(len(batch))",
        {"divisor": "nominal"},
    ),
    Mistake(
        "divided by all rows",
        "it divides each batch's gradient by the number of rows in the whole data",
        "divide by len(batch)",
        {"divisor": "rows"},
    ),
    Mistake(
        "last batch dropped",
        "it drops the short last batch of each epoch",
        "keep it: drop_last=False, last_batch='keep', and no rounding down of the step count",
        {"last_batch": "dropped"},
    ),
    *_forms(
        "last batch padded",
        "it pads the short last batch of each epoch with %s",
        "step on the short batch as it is, or mask the padding and divide by the true length",
        "last_batch",
        {
            "wrapped": "the epoch's first rows, as NDArrayIter does",
            "shifted": "the rows before it, as lax.dynamic_slice does",
            "repeated": "its last row, as an index out of range does in JAX",
            "cycled": "its own rows again",
            "first rows": "the data's first rows",
            "row 0": "row 0",
            "zeros": "rows of zeros",
        },
    ),
    *_forms(
        "gradients not zeroed",
        "its gradients accumulate: they are %s",
        "call zero_grad() before every backward(); in gluon, leave grad_req at 'write'",
        "zeroed",
        {
            "never": "never zeroed",
            "never, as sums": "never zeroed, and averaged only at the step",
            "every epoch": "zeroed only once an epoch",
        },
    ),
    *_forms(
        "sequential update",
        "it updates one parameter before the next one's gradient is computed: %s",
        "compute every gradient from the same residuals, then update all the parameters",
        "update",
        {
            "coefficients first": "the coefficients, then the intercept",
            "intercept first": "the intercept, then the coefficients",
            "one by one": "each coefficient in turn, then the intercept",
            "one by one from the intercept": "the intercept, then each coefficient in turn",
        },
    ),
    Mistake(
        "broadcast",
        "it subtracts shapes (n, 1) and (n,), which broadcast to (n, n), so every prediction "
        "is compared with every target",
        "give predictions and targets one shape: squeeze(-1), or y.reshape(-1, 1)",
        {"broadcast": True},
    ),
    _decay("to the coefficients", "coefficients"),
    _decay("to the coefficients and the intercept", "all"),
    _decay("over the batch's length, to the coefficients", "per row"),
    *_forms(
        "shuffling",
        "its shuffling is not the method's: %s",
        FROM_BATCHES,
        "order",
        {"file": "it keeps the rows in order", "first": "every epoch repeats the first's order"},
    ),
    *_forms(
        "batches ignored",
        "it steps on all the rows at once, %s",
        FROM_BATCHES,
        "all_rows",
        {"per epoch": "once an epoch", "per step": "once for each batch"},
    ),
    Mistake(
        "repeated epochs",
        "it goes through method.batches once per epoch, but that already covers every epoch",
        "remove the outer loop over the epochs",
        {"repeat_epochs": True},
    ),
    Mistake("momentum", "it uses a momentum of 0.9", "set momentum to 0", {"momentum": True}),
    Mistake(
        START.name,
        "it has a starting point of its own: the intercept starts at the target's mean",
        "start it at zero",
        {"intercept_from_mean": True},
    ),
)
