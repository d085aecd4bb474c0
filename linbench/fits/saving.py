"""A fit as JSON. docs/fits.md has the format."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from linbench.datasets.encoding import Encoding
from linbench.datasets.frames import FrameEncoder
from linbench.datasets.levels import Category
from linbench.datasets.powers import Powers
from linbench.fits.described import Described
from linbench.fits.unversioned import upgraded
from linbench.models.objective import Objective

FORMAT = 1
DETAILS = ("rows", "incomplete_rows", "train", "test", "notes")


def fit_file(path: Path) -> Path:
    return path / "fit.json" if path.is_dir() else path


def to_text(fit: Described, **more: Any) -> str:
    return json.dumps(_to_json(fit) | more, indent=1, allow_nan=False, default=str) + "\n"


def read_fields(path: Path) -> dict[str, Any]:
    """Those of the saved fit."""
    file = fit_file(path)
    try:
        saved = json.loads(file.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    except ValueError:
        raise ValueError(f"{file} is not a saved fit: it is not JSON") from None
    if not isinstance(saved, dict) or not {"coef", "layers"} & saved.keys():
        raise ValueError(f"{file} is not a saved fit: it has no parameters")
    if not isinstance(saved.get("format", 0), int) or saved.get("format", 0) > FORMAT:
        raise ValueError(
            f"{file} has format {saved['format']}, but this linbench reads up to {FORMAT}; "
            "upgrade linbench"
        )
    try:
        return _from_json(saved if "format" in saved else upgraded(saved))
    except KeyError as error:
        raise ValueError(f"{file} is damaged: it has no {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise ValueError(f"{file} is damaged: {error}") from None


def _to_json(fit: Described) -> dict[str, Any]:
    saved: dict[str, Any] = {"format": FORMAT}
    weight, bias = fit.layers[0]
    has_namesakes = any(len(set(names)) < len(names) for names in (fit.terms, fit.outputs))
    if len(fit.layers) > 1 or has_namesakes:
        saved["layers"] = [[w.tolist(), b.tolist()] for w, b in fit.layers]
    else:
        coefs = [dict(zip(fit.terms, row, strict=True)) for row in weight.tolist()]
        saved |= {"coef": coefs[0], "intercept": fit.intercept}
        if len(weight) > 1:
            saved["coef"] = dict(zip(fit.outputs, coefs, strict=True))
            saved["intercept"] = dict(zip(fit.outputs, bias.tolist(), strict=True))
    return (
        saved
        | fit.details
        | {
            "target": ", ".join(fit.targets) or None,
            "targets": fit.targets,
            "classes": None if fit.classes is None else fit.classes.tolist(),
            "objective": fit.objective.to_json(),
            "method": fit.method,
            "dtype": weight.dtype.name,
            "status": fit.status,
            "rank": fit.rank,
            "epochs": fit.epochs,
            "techniques": fit.techniques,
            "warnings": fit.warnings,
            "losses": fit.losses.tolist(),
            "std_errors": None if fit.std_errors is None else fit.std_errors.tolist(),
            "freedom": fit.freedom,
            "encoding": fit.encoder and _encoder_json(fit.encoder),
        }
    )


def _encoder_json(encoder: FrameEncoder) -> dict[str, Any]:
    encoding = encoder.encoding
    columns: list[dict[str, Any]] = [
        {"name": name.item() if isinstance(name, np.generic) else name} for name in encoder.columns
    ]
    for index, category in encoding.categories.items() if encoding else ():
        columns[index]["levels"] = category.levels
        columns[index]["encodes_first"] = bool(encoding and index == encoding.whole)
    for column in columns:
        if unit := encoder.units.get(str(column["name"])):
            column["unit"] = unit
    return {"columns": columns, "powers": encoder.powers and asdict(encoder.powers)}


def _from_json(saved: dict[str, Any]) -> dict[str, Any]:
    encoder = saved["encoding"] and _encoder_from(saved["encoding"])
    if "layers" in saved:
        layers = saved["layers"]
    elif isinstance(saved["intercept"], dict):
        unnamed = [f"y{j + 1}" for j in range(len(saved["coef"]))]
        outputs = saved["classes"] or saved["targets"] or unnamed
        weight = [_in_order(saved["coef"][str(name)], encoder) for name in outputs]
        layers = [(weight, [saved["intercept"][str(name)] for name in outputs])]
    else:
        layers = [([_in_order(saved["coef"], encoder)], [saved["intercept"]])]
    layers = [(np.array(w, saved["dtype"]), np.array(b, float)) for w, b in layers]
    width = len(encoder.features) if encoder else layers[0][0].shape[1]
    for weight, bias in layers:
        if weight.shape != (len(bias), width) or not np.isfinite([weight.sum(), bias.sum()]).all():
            raise ValueError("its parameters are not numbers of shapes that fit its columns")
        width = len(bias)
    return {name: saved[name] for name in ("status", "rank", "epochs", "freedom")} | {
        "layers": layers,
        "objective": Objective.from_json(saved["objective"]),
        "losses": np.array(saved["losses"], float),
        "std_errors": None if saved["std_errors"] is None else np.array(saved["std_errors"], float),
        "techniques": tuple(saved["techniques"]),
        "warnings": tuple(saved["warnings"]),
        "classes": None if saved["classes"] is None else np.array(saved["classes"]),
        "features": encoder and encoder.features,
        "encoder": encoder,
        "targets": tuple(saved["targets"]),
        "details": {name: saved[name] for name in DETAILS if name in saved},
    }


def _in_order(coef: dict[str, float], encoder: FrameEncoder | None) -> list[float]:
    """By name, as a tool may have sorted the keys."""
    names = encoder.features if encoder else [f"x{j + 1}" for j in range(len(coef))]
    return [coef[str(name)] for name in names]


def _encoder_from(saved: dict[str, Any]) -> FrameEncoder:
    columns = saved["columns"]
    names = tuple(tuple(c["name"]) if isinstance(c["name"], list) else c["name"] for c in columns)
    categories = {
        index: Category(str(names[index]), tuple(column["levels"]), ())
        for index, column in enumerate(columns)
        if "levels" in column
    }
    whole = next((index for index in categories if columns[index]["encodes_first"]), None)
    encoding = Encoding(tuple(map(str, names)), categories, whole) if categories else None
    powers = saved["powers"] and Powers(
        **saved["powers"] | {"centres": tuple(saved["powers"]["centres"])}
    )
    units = {str(column["name"]): column["unit"] for column in columns if "unit" in column}
    return FrameEncoder(names, encoding, powers, units)
