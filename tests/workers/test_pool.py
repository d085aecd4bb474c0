import os
import resource
import signal
import time

import numpy as np
import psutil
import pytest

import linbench
from linbench.workers.messages import WorkerError, decode_fit
from linbench.workers.pool import Pool
from linbench.workers.work import to_json


def test_a_killed_worker_is_replaced_and_nothing_is_left():
    pool = Pool()
    first = pool.worker("numpy")
    assert pool.worker("numpy") is first
    os.kill(first.process.pid, signal.SIGKILL)
    with pytest.raises(WorkerError, match="crashed"):
        first.request("settle", 10)
    second = pool.worker("numpy")
    data = str(pool.share(np.array([[0.0], [1]]), np.array([1.0, 3])))
    job = {"dtype": "float64", "method": to_json(linbench.ClosedForm()), "style": "tuned"}
    reply = second.request("fit", 10, data=data, objective={"intercept": True}, **job)
    assert decode_fit(reply).coef == pytest.approx([2])
    pool.close()
    assert not second.alive and not pool.scratch.exists()


def test_a_paused_worker_takes_its_next_request_and_can_be_stopped():
    pool = Pool()
    worker = pool.worker("numpy")
    worker.pause()
    deadline = time.monotonic() + 10
    while psutil.Process(worker.process.pid).status() != psutil.STATUS_STOPPED:
        assert time.monotonic() < deadline
    assert worker.request("holds", 10, key="none") is False
    worker.pause()
    pool.close()
    assert not worker.alive


def test_batches_are_the_same_in_mxnets_older_numpy(require):
    require("mxnet")
    X, y = np.random.default_rng(0).normal(size=(2, 1001))
    method = linbench.SGD(lr=0.3, batch_size=7, epochs=3, seed=12345)
    there = linbench.fit(X, y, method, backend="mxnet", style="vectorized")
    assert there.path == pytest.approx(linbench.fit(X, y, method).path, abs=1e-14)


def test_data_that_the_disk_refuses_is_named_with_its_folder():
    pool, before = Pool(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))  # a short write, as on a full disk
    try:
        with pytest.raises(OSError, match=f"{pool.scratch.parent}, whose disk has .* set TMPDIR"):
            pool.share(np.ones((1000, 2)), np.ones(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not any(pool.scratch.iterdir())
    pool.close()
