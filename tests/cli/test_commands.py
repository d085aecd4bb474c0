import json
import subprocess
import sys

import numpy as np
import pytest

import linbench


def test_fit_prints_coefficients_by_name(cli):
    result = json.loads(cli("fit", "--data=housing", "--json").stdout)
    assert result["coef"] == pytest.approx({"area": 0.086452112121, "age": -0.040740909318})
    assert (result["intercept"], result["rows"]) == (pytest.approx(1.597605617145), 7)
    assert "0.08645211212" in cli("fit", "--data=housing").stdout


def test_fit_scores_both_parts_of_a_polynomial(cli, tmp_path):
    file, x = tmp_path / "curve.csv", np.linspace(-2, 2, 50)
    file.write_text("[b]x,y\n" + "".join(f"{v},{1 + 3 * v * v}\n" for v in x))
    options = "fit", "--data", file, "--target=y", "--test-size=0.2"
    result = json.loads(cli(*options, "--degree=2", "--json").stdout)
    assert result["coef"] == pytest.approx({"[b]x": 0, "[b]x^2": 3}, abs=1e-12)
    assert (result["train"]["rows"], result["test"]["rows"]) == (40, 10)
    assert result["test"]["r2"] == pytest.approx(1) and result["test"]["mse"] < 1e-24
    assert "[b]x" in cli(*options).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit --data=nowhere.csv", "neither a file"),
        ("fit --data=line --backend=keras", "unknown backend"),
        ("fit --data=line --lr=50 --epochs=9", "would be stable"),
        ("fit --data=line --method=closed_form --lr=1", "only to --method sgd"),
        ("fit --data=housing --target=prize", "did you mean 'price'"),
        ("fit --data=generated:rows=1e13", "memory"),
        ("fit --data=generated:rows=many", "cannot read"),
        ("check --backend=numpy --device=cuda", "only on the CPU"),
        ("fit --data=line --data=plane", "--data takes one value"),
        ("check --dtype=float16", "float16"),
        ("check --target=y", "needs --data"),
        ("run --resume=nowhere", "not a run"),
        ("run --resume=nowhere --backend=jax", "saved settings"),
        ("report", "no run"),
        ("study nothing", "nothing"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, cause, tmp_path):
    done = cli(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr
    assert not any(tmp_path.iterdir())


def test_cuda_without_a_gpu_is_never_a_cpu_run(cli, require, tmp_path):
    require("torch")
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has a GPU")
    done = cli("run", "--profile=gpu", cwd=tmp_path)
    assert done.returncode == 2 and "torch sees no CUDA GPU" in done.stderr
    assert not any(tmp_path.iterdir())


def test_a_wrong_peer_is_a_finding_not_a_failure(cli, tmp_path):
    hard = "--data=generated:rows=50,features=4,condition=1e7"
    done = cli("run", hard, "--backend=numpy", "--method=closed_form", "--rounds=2", cwd=tmp_path)
    (folder,) = (tmp_path / "results").iterdir()
    cases = linbench.load(folder).set_index("backend")
    assert done.returncode == 0 and cases.verdict["inv(X'X)X'y"] == "disagree"
    assert set(cases.verdict["numpy"]) == {"agree"} and (cases.seconds > 0).all()
    assert cases.attrs["command"].startswith("linbench run --data generated:rows=50")


def test_start_up_imports_nothing_heavy():
    script = "import sys, linbench.cli; print(*{'numpy', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_check_that_decides_nothing_does_not_pass(cli):
    hard = "--data=generated:rows=200,features=5,condition=1e6"
    done = cli("check", hard, "--dtype=float32", "--method=closed_form", "--backend=numpy")
    assert done.returncode == 2 and "inconclusive" in done.stdout


def test_a_run_is_saved_without_the_chart_libraries(tmp_path):
    script = (
        "import sys; sys.modules.update(vl_convert=None, jinja2=None); import linbench.__main__"
    )
    options = ["run", "--data=coins", "--backend=numpy", "--method=sgd", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", script, *options], check=True)
    assert set(linbench.load(tmp_path).verdict) == {"agree"}
    assert not (tmp_path / "report.html").exists()
