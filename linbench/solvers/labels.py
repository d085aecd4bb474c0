"""A classifier's labels, numbered in sorted order."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.inputs import to_host

MOST_CLASSES = 1000
FEW_CLASSES = 20  # with more, labels that hardly repeat are taken for a measurement


def number_labels(y: Any) -> tuple[Host, Host]:
    """Each row's position among the classes, and the classes."""
    if np.ma.is_masked(y):
        raise ValueError("y has masked (missing) labels; drop those rows")
    labels = to_host(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        labels = np.array(y, object)  # or a NaN among text would become the label "nan"
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must be one column of labels, but has shape {labels.shape}")
    missing = labels != labels
    if labels.dtype == object:
        missing |= np.array([label is None for label in labels], bool)
    if missing.any():
        raise ValueError(f"y has a missing label at row {missing.argmax()}, counting from 0")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes text and numbers; give all its labels one type") from None
    classes = np.array(classes.tolist()) if classes.dtype == object else classes
    require_classes(classes, len(codes))
    return codes, classes


def require_classes(classes: Host, rows: int) -> None:
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two")
    fractional = classes.dtype.kind == "f" and not all(map(float.is_integer, classes.tolist()))
    if fractional or len(classes) > min(MOST_CLASSES, max(FEW_CLASSES, rows / 2)):
        raise ValueError(
            f"y is continuous, with {len(classes):,} distinct values in {rows:,} rows; "
            f"labels are text or whole numbers, of at most {MOST_CLASSES:,} classes. "
            "For a regression, use the squared loss"
        )
