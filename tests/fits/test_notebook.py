"""What a notebook shows."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linbench
from linbench.testing import assert_agrees

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_tour_runs_and_shows_its_results(require):
    require("torch"), require("mxnet")
    import nbformat
    from nbclient import execute

    before = set(EXAMPLES.iterdir())
    cells = execute(nbformat.read(EXAMPLES / "tour.ipynb", 4), cwd=EXAMPLES).cells
    shown = [cell.outputs[-1].data["text/html"] for cell in cells if cell.cell_type == "code"]
    fit, summary, coefficients, line, check, study, diff = shown
    assert "(intercept)" in fit and "std_err" in summary and "95% intervals" in coefficients
    assert check.count(">agree<") > 8 and ">digits<" in check and "..." not in check
    assert line.count("<img") == diff.count("<img") == 2 and "at step 21" in diff
    assert "<img" in study and "The textbook" in study
    assert set(EXAMPLES.iterdir()) == before


def test_a_check_is_a_whole_frame_that_shows_its_reasons():
    def train(X, y, method):
        return np.zeros(X.shape[1]), 0

    cases = linbench.check(solver=[train, train])
    assert isinstance(cases, pd.DataFrame) and cases.shape[0] == 2 and cases.shape[1] >= 40
    for shown in (repr(cases), cases._repr_html_(), repr(cases[cases.verdict != "agree"])):
        assert "disagree" in shown and "parameters never move" in shown
    assert "mine" in repr(cases.assign(mine=1)) and "0 cases" in cases[:0]._repr_html_()
    assert "False" in cases.isna()._repr_html_() and "probe" in repr(cases.astype(str).T)
    assert type(cases[["key", "verdict"]]) is pd.DataFrame and "key" in repr(cases[["key"]])


def test_python_checks_in_other_environments_too(tmp_path):
    env = {"mine": sys.executable}
    cases = linbench.check(
        [1, 2, 3], [2, 5, 7], "closed_form", backend="numpy", env=env, out=tmp_path
    )
    assert set(cases.env) == {"", "mine"} and len(linbench.load(tmp_path)) == len(cases)
    (tmp_path / "port.py").write_text("def train(X, y, method): return 0 * X[0], 0")
    with pytest.raises(AssertionError, match="never move"):
        assert_agrees(f"{tmp_path}/port.py:train", env=env, solver_env="mine")


def test_names_stay_text_and_every_kind_of_fit_plots(tmp_path):
    X = pd.DataFrame({"<script>$a$": [1.0, 2, 3, 5], 'b\\"': [0.0, 1, 1, 0]})
    assert "<script>" not in linbench.fit(X, [1, 2, 4, 4])._repr_html_()
    network = {"model": linbench.MLP((2,)), "method": linbench.SGD(0.1, epochs=3)}
    kinds = [
        (X * 2, {}),
        (["a", "b", "c", "a"], {"loss": "softmax", "l2": 1}),
        (X.sum(axis=1), network),
    ]
    for y, options in kinds:
        fit = linbench.fit(X, y, **options)
        for file in (
            *fit.plot().save(tmp_path / "a.svg"),
            *fit.plot(X, y).save(tmp_path / "b.svg"),
        ):
            assert "role-mark" in file.read_text()
