import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import linbench

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
# A shell's background job ignores Ctrl-C, and its children inherit that.
INTERRUPTIBLE = (
    "import signal; from linbench.cli import main;"
    "signal.signal(signal.SIGINT, signal.default_int_handler); main()"
)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def data(tmp_path):
    file = tmp_path / "table.csv"
    file.write_text("x,y\n" + "".join(f"{n * n % 11},{n % 5}\n" for n in range(20)))
    return file


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_nothing_and_resumes(stop, cli, tmp_path, data, faulty_backends):
    folder, scratch = tmp_path / "run", tmp_path / "scratch"
    scratch.mkdir()
    options = ["--data", data, "--target=y", "--backend=slow", "--backend=sound", "--rounds=25"]
    parent = subprocess.Popen(
        [sys.executable, "-c", INTERRUPTIBLE, "run", *options, "--out", folder],
        env=os.environ | faulty_backends | {"TMPDIR": str(scratch)},
    )
    cases = folder / "cases.jsonl"
    wait_until(lambda: cases.exists() and cases.read_text().count("\n") >= 2)
    children = psutil.Process(parent.pid).children()
    if stop == signal.SIGKILL:
        next(child for child in children if "boot.py" in child.cmdline()[2]).kill()
    parent.send_signal(stop)
    assert parent.wait() != 0
    wait_until(lambda: not any(map(is_running, children)) and not any(scratch.iterdir()))

    with cases.open("a") as file:
        file.write('{"key": "torn')
    before = linbench.load(folder)
    assert 0 < len(before) < before.attrs["planned"] and not before.attrs["complete"]
    assert cli("run", "--resume", folder, env=faulty_backends).returncode == 0
    after = linbench.load(folder)
    assert len(after) == after.key.nunique() == after.attrs["planned"] and after.attrs["complete"]
    assert list(after.samples[: len(before)]) == list(before.samples)


def test_resume_refuses_changed_data_or_versions(cli, tmp_path, data, faulty_backends):
    folder = tmp_path / "run"
    cli(
        "check",
        "--data",
        data,
        "--target=y",
        "--backend=sound",
        "--out",
        folder,
        env=faulty_backends,
    )
    info = json.loads((folder / "run.json").read_text())
    info["workers"][0]["versions"]["numpy"] = "0.1"
    (folder / "run.json").write_text(json.dumps(info))
    data.write_text(data.read_text() + "1,2\n")
    saved = (folder / "cases.jsonl").read_bytes()
    done = cli("run", "--resume", folder, env=faulty_backends)
    assert done.returncode == 2 and "numpy was 0.1" in done.stderr and "has changed" in done.stderr
    assert (folder / "cases.jsonl").read_bytes() == saved


def test_a_full_disk_keeps_the_finished_cases(cli, tmp_path):
    script = (
        "import resource, signal; from linbench.cli import main;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); main()"
    )
    options = ["check", "--data=coins", "--backend=numpy", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, *options], capture_output=True, text=True)
    assert done.returncode == 2 and "--resume" in done.stderr
    assert 0 < len(linbench.load(tmp_path)) < 6
    assert cli("run", "--resume", tmp_path).returncode == 0
    assert list(linbench.load(tmp_path).verdict) == ["agree"] * 6
