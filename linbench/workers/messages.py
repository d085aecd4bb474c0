"""Fits and errors as JSON, for both ends of a worker's pipe."""

from __future__ import annotations

import traceback
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Unavailable
from linbench.solvers.result import Deviation, DivergenceError, Fit, TooManyParameters


class WorkerError(RuntimeError):
    """A worker raised, crashed or ran out of time. The message holds its error output."""


def encode_result(result: Fit | Host) -> dict[str, Any]:
    if not isinstance(result, Fit):
        return {"sum": result.tolist()}
    return {field.name: getattr(result, field.name) for field in fields(Fit)} | {
        "layers": [[weight.tolist(), bias.tolist()] for weight, bias in result.layers],
        "objective": result.objective.to_json(),
        "losses": result.losses.tolist(),
        "path": result.path.tolist(),
        "std_errors": None if result.std_errors is None else result.std_errors.tolist(),
        "deviation": asdict(result.deviation),
        "classes": None if result.classes is None else result.classes.tolist(),
    }


def decode_fit(message: dict[str, Any], dtype: str = "float64") -> Fit:
    fit = Fit(**message)
    fit.layers = [(np.array(weight, dtype), np.array(bias)) for weight, bias in fit.layers]
    fit.objective, fit.losses = (
        Objective.from_json(message["objective"]),
        np.array(fit.losses, float),
    )
    fit.path = np.array(fit.path, dtype) if len(fit.path) else np.empty((0, 0))
    fit.techniques, fit.warnings = tuple(fit.techniques), tuple(fit.warnings)
    fit.deviation = Deviation(**message["deviation"])
    fit.classes = None if fit.classes is None else np.array(fit.classes)
    fit.std_errors = None if fit.std_errors is None else np.array(fit.std_errors)
    return fit


def encode_error(error: BaseException) -> dict[str, Any]:
    message: dict[str, Any] = {"error": "other", "message": str(error)}
    if isinstance(error, DivergenceError):
        history = {"losses": error.losses.tolist(), "path": error.path.tolist()}
        return message | history | {"error": "diverged", "epoch": error.epoch}
    if isinstance(error, Unavailable):
        return message | {"error": "unavailable"}
    if isinstance(error, TooManyParameters):
        return message | {"error": "large"}
    if type(error) is ValueError:
        return message | {"error": "value"}
    return message | {"message": "".join(traceback.format_exception(error, limit=-4))[-4000:]}


def decode_error(message: dict[str, Any]) -> Exception:
    if message["error"] == "diverged":
        losses, path = np.array(message["losses"]), np.array(message["path"])
        return DivergenceError(message["message"], message["epoch"], losses, path)
    kinds = {
        "unavailable": Unavailable,
        "large": TooManyParameters,
        "value": ValueError,
        "other": WorkerError,
    }
    error: Exception = kinds[message["error"]](message["message"])
    return error
