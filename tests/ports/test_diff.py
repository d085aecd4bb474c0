"""The ways into a diff, its limits, and what it must leave alone."""

import json
import sys
from pathlib import Path

import pytest

import linbench
from linbench.testing import assert_same_steps

ROOT = Path(__file__).parents[2]
GLUON, TORCH = (ROOT / "examples" / f"digits_{name}.py" for name in ("gluon", "torch"))
LOOP = """
import itertools, os, sys, time
from mxnet import autograd, nd
X, y = nd.random.normal(shape=(20, 3)), nd.random.normal(shape=(20, 1))
w = nd.random.normal(shape=(3, 1))
w.attach_grad()
for step in itertools.count(1):
    with autograd.record():
        loss = ((nd.dot(X, w) - y) ** 2).mean()
    loss.backward()
    w[:] = w - 0.1 * w.grad
    exec(sys.argv[1])
"""


@pytest.fixture
def loop(require, tmp_path):
    """An endless script that runs its argument after each step."""
    require("mxnet")
    (tmp_path / "loop.py").write_text(LOOP)

    def diff(old="pass", new="pass", **options):
        return linbench.diff(*[tmp_path / "loop.py"] * 2, old_args=[old], new_args=[new], **options)

    return diff


def test_the_readme_shows_what_the_example_prints_and_its_fix_works(require, cli, tmp_path):
    require("mxnet"), require("torch")
    for name in ("digits.pt", "digits.params"):
        (tmp_path / name).write_text("a week of training")
    done = cli("diff", GLUON, TORCH, "--out", "page", cwd=tmp_path)
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert done.returncode == 1 and " ".join(done.stdout.split()) in readme
    saved = json.loads((tmp_path / "page" / "diff.json").read_text())
    assert (saved["verdict"], saved["step"], saved["stage"]) == ("disagree", 21, "update")
    assert "Both losses" in (tmp_path / "page" / "diff.html").read_text()

    done = cli("diff", GLUON, TORCH, "--new-args=--fixed", "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["steps"]) == (0, "agree", 60)
    assert found["step"] is found["stage"] is found["cause"] is None
    kept = {path.name: path.read_text() for path in tmp_path.glob("digits*")}
    assert kept == dict.fromkeys(("digits.pt", "digits.params"), "a week of training")


def test_steps_and_time_bound_an_endless_script(loop):
    found = loop(steps=300)  # long after both have converged to the last bit
    assert (found.verdict, found.steps) == ("agree", 300) and "limit on steps" in found.notes[-1]
    found = loop(new="step == 3 and time.sleep(600)", time_limit=12)
    assert (found.verdict, found.steps) == ("agree", 2) and "time limit" in found.notes[-1]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("step == 3 and {}['no such key']", "KeyError: 'no such key'"),
        ("step == 3 and (print('out of luck', flush=True), os._exit(7))", "status 7\nout of luck"),
    ],
)
def test_a_script_that_fails_shows_its_error_and_never_agrees(loop, code, reason):
    found = loop(new=code)
    assert (found.verdict, found.steps) == ("inconclusive", 2) and reason in found.reason
    assert "linbench/ports" not in found.reason


def test_a_last_step_that_is_overwritten_is_not_blamed(loop):
    found = loop("step == 5 and sys.exit()", "if step == 5: w[:] = 0; sys.exit()")
    assert (found.verdict, found.steps) == ("agree", 4)


def test_a_script_without_a_backward_pass_is_inconclusive(cli, tmp_path):
    (script := tmp_path / "plain.py").write_text("print(input)")
    done = cli("diff", script, script, f"--env=old={sys.executable}")
    assert done.returncode == 2 and "without a backward pass" in done.stdout
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_same_steps(script, script)


def test_mxnet_is_found_through_a_sibling_module(require, tmp_path):
    require("mxnet")
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "main.py").write_text("import loop")
    assert_same_steps(*[tmp_path / "main.py"] * 2, old_args="pass", new_args="pass", steps=2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent.py", {}, "is not a file"),
        ("a.ipynb", {}, "is a notebook"),
        ("a.py", {"steps": 0}, "at least 1"),
        ("a.py", {"time_limit": -1}, "positive"),
        ("a.py", {"env": {"mine": sys.executable}}, "labelled old and new"),
    ],
)
def test_bad_input(tmp_path, name, options, message):
    for each in ("a.py", "a.ipynb"):
        (tmp_path / each).touch()
    with pytest.raises(ValueError, match=message):
        linbench.diff(tmp_path / "a.py", tmp_path / name, **options)


WRITES = """
import bz2, glob, io, logging, os, pathlib, shutil, sqlite3, tempfile, zipfile
import numpy as np

open("a.txt", "w").write("new")
with open("b.txt", "a") as file:
    file.write(" and more")
assert (open("a.txt").read(), pathlib.Path("b.txt").read_text()) == ("new", "mine and more")
open(os.path.abspath("link"), "w").write("through a link")
np.save("c.npy", [1, 2])
np.arange(3).tofile("d.bin")
assert np.load("c.npy").tolist() == [1, 2]
bz2.open("e.bz2", "wb").close()
zipfile.ZipFile("f.zip", "w").close()
logging.FileHandler("g.log", "w").close()
sqlite3.connect("new.db").execute("create table t (x)")
shutil.copy("a.txt", "h.txt")
handle, temporary = tempfile.mkstemp(dir=".")
os.replace(temporary, "i.txt")
assert os.path.getsize("i.txt") == 0
os.rename("j.txt", "moved.txt")
assert not os.path.exists("j.txt") and open("moved.txt").read() == "mine"
os.remove("k.txt")
os.rename("runs", "older")
assert os.listdir("older") == ["best.pt"]
shutil.rmtree("checkpoints")
os.makedirs("checkpoints/1")
pathlib.Path("checkpoints/1/model.pt").write_bytes(b"")
assert glob.glob("checkpoints/**/*.pt", recursive=True) == ["checkpoints/1/model.pt"]
assert "k.txt" not in os.listdir() and "moved.txt" in os.listdir(".")
os.chdir("checkpoints/1")
open("../../a.txt", "w").close()
with tempfile.TemporaryDirectory() as folder:
    open(os.path.join(folder, "x"), "w").close()
try:
    io.FileIO(os.path.join(os.path.dirname(__file__), "a.txt"), "w")
except PermissionError:
    raise SystemExit("every write was seen")
"""


def test_a_script_sees_its_writes_and_the_users_files_stay(tmp_path, monkeypatch):
    names = "a.txt b.txt c.npy d.bin e.bz2 f.zip g.log h.txt i.txt j.txt k.txt target"
    for name in (*names.split(), "checkpoints/best.pt", "runs/best.pt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "link").symlink_to("target")
    (tmp_path / "writes.py").write_text(WRITES)
    monkeypatch.chdir(tmp_path)

    def state():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, found = state(), linbench.diff("writes.py", "writes.py")
    assert "every write was seen" in found.reason, found.reason
    assert state() == before
