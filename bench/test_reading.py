"""`linbench fit` on a 200 MB CSV against pandas with scikit-learn, each as a whole process."""

import json
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.full

ROWS, FEATURES = 1_000_000, 20
PEER = """
import json, sys
import pandas as pd
from sklearn.linear_model import LinearRegression

table = pd.read_csv(sys.argv[1])
if "side" in table:
    table = pd.get_dummies(table.dropna(), drop_first=True, prefix_sep="=")
y = table.pop("y")
model = LinearRegression().fit(table, y)
coef = dict(zip(table.columns, model.coef_))
print(json.dumps({"coef": coef, "intercept": model.intercept_, "rows": len(y)}))
"""


def command(reader, path):
    if reader == "pandas":
        return [sys.executable, "-c", PEER, path]
    return [sys.executable, "-m", "linbench", "fit", "--data", path, "--target", "y", "--json"]


@pytest.fixture(scope="module", params=["numbers", "text-and-gaps"])
def problem(request, tmp_path_factory):
    """A file, with the coefficients planted in it and its count of complete rows."""
    import polars as pl

    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(ROWS, FEATURES)), rng.normal(size=FEATURES)
    y = X @ weights + 3 + rng.normal(scale=0.1, size=ROWS)
    columns = {f"x{index}": values for index, values in enumerate(X.T)}
    coef, rows = dict(zip(columns, weights, strict=True)), ROWS
    if request.param == "text-and-gaps":
        sides, level = np.array(["east", "north", "south", "west"]), rng.integers(4, size=ROWS)
        columns["side"] = sides[level]
        y += level
        coef |= {f"side={sides[index]}": index for index in (1, 2, 3)}
        gaps = rng.random(ROWS) < 0.01
        columns["x3"][gaps] = np.nan
        rows -= gaps.sum()
    path = tmp_path_factory.mktemp("reading") / f"{request.param}.csv"
    table = pl.DataFrame(columns | {"y": y}, nan_to_null=True)
    table.write_csv(path, float_precision=6, null_value="NA")
    yield path, coef, rows
    path.unlink()


@pytest.mark.parametrize("reader", ["linbench", "pandas"])
def test_fit_a_large_csv(benchmark, problem, reader):
    path, coef, rows = problem

    def run():
        return subprocess.run(command(reader, path), capture_output=True, check=True).stdout

    fit = json.loads(run())  # checked before it is timed, which also warms the file cache
    assert fit["rows"] == rows
    assert fit["coef"] == pytest.approx(coef, abs=2e-3)
    assert fit["intercept"] == pytest.approx(3, abs=2e-3)
    benchmark.group = f"fit a {path.stat().st_size / 1e6:.0f} MB CSV: {path.stem}"
    benchmark.pedantic(run, rounds=5)
