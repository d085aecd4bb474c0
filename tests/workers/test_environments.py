import json
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import linbench
from linbench.workers import environments
from linbench.workers.environments import Environment


def test_two_versions_share_one_report_and_one_build(cli, tmp_path, require):
    require("mxnet")  # so the package index can be reached
    cache = {"LINBENCH_CACHE": str(tmp_path / "cache")}
    options = "--data=coins", "--backend=numpy", "--env", "old=numpy==2.1.3"
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cli, "run", *options, "--out", tmp_path / "run", env=cache)
        second = pool.submit(cli, "check", *options, env=cache)
    assert first.result().returncode == second.result().returncode == 0

    cases = linbench.load(tmp_path / "run")
    versions = {each["env"]: each["versions"]["numpy"] for each in cases.attrs["workers"]}
    assert versions == {"": np.__version__, "old": "2.1.3"}
    assert set(cases.query("env == 'old'").verdict) == {"agree"}
    assert set(cases.query("env == 'old'").group) == set(cases.query("env == ''").group)
    report = (tmp_path / "run" / "report.md").read_text().replace("\\", "")
    assert "2.1.3" in report and np.__version__ in report

    (name,) = json.loads(cli("backends", "--backend=numpy", "--json", env=cache).stdout)[
        "environments"
    ]
    assert cli("backends", "--remove-env", name, env=cache).returncode == 0
    assert not any(path.is_dir() for path in (tmp_path / "cache" / "envs").iterdir())


def test_an_existing_python_is_used_as_it_is():
    environment = Environment.parse(f"mine={sys.executable}")
    assert environment.interpreter() == sys.executable and "numpy" in environment.backends()


@pytest.mark.parametrize("option", ["jax==0.7.0", "old=", "old=/no/such/python", "a b=jax"])
def test_a_malformed_option_is_refused(option):
    with pytest.raises(ValueError, match="--env"):
        Environment.parse(option)


def test_only_a_built_environment_can_be_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("LINBENCH_CACHE", str(tmp_path))
    with pytest.raises(ValueError, match="no environment"):
        environments.remove("..")
    assert tmp_path.exists()


def test_without_a_network_the_other_backends_still_run(cli, tmp_path):
    offline = {"LINBENCH_CACHE": str(tmp_path), "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    done = cli("check", "--data=coins", "--method=closed_form", env=offline)
    assert done.returncode == 0 and "mxnet: unavailable" in done.stdout and "network" in done.stdout
    assert not any(path.is_dir() for path in (tmp_path / "envs").iterdir())
    assert cli("check", "--data=coins", "--backend=mxnet", env=offline).returncode == 2


def environment_with_only_numpy(folder, **claimed):
    """It also claims to hold these versions of other packages."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for entry in Path(np.__file__).parents[1].glob("numpy*"):
        (site / entry.name).symlink_to(entry)
    for name, version in claimed.items():
        (info := site / f"{name}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    return f"mine={folder}"


@pytest.mark.parametrize("shape", ["rows=30000,features=20", "rows=6,features=9"])
def test_an_environment_needs_only_numpy(cli, tmp_path, shape):
    env = environment_with_only_numpy(tmp_path)
    done = cli("check", f"--data=generated:{shape}", "--backend=numpy", "--env", env, "--json")
    assert {c["verdict"] for c in json.loads(done.stdout)["cases"] if c["env"]} == {"agree"}


@pytest.mark.parametrize(
    ("name", "old", "least"), [("jax", "0.4.38", "0.7"), ("torch", "2.1.0", "2.9")]
)
def test_too_old_a_framework_is_unavailable(cli, require, tmp_path, name, old, least):
    require(name)
    env = environment_with_only_numpy(tmp_path, **{name: old})
    done = cli("check", "--data=coins", "--backend", name, "--env", env)
    assert done.returncode == 2 and f"needs {name} {least} or later, not {old}" in done.stderr
