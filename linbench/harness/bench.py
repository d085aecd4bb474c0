"""Run groups on this machine: check each case, then time those that passed."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.datasets.memory import require_memory
from linbench.datasets.source import Source
from linbench.harness.cases import Contender, Group
from linbench.harness.machine import describe_machine, host_label
from linbench.harness.record import Record, Role
from linbench.harness.timing import median_interval, yardstick
from linbench.models.objective import Objective
from linbench.models.parameters import flatten
from linbench.reference.verdicts import Judge, judge_sum
from linbench.solvers.backend import Unavailable
from linbench.solvers.inputs import as_problem, require_finite
from linbench.solvers.problem import as_weights
from linbench.solvers.registry import first_backend_on
from linbench.solvers.result import DivergenceError, Fit
from linbench.tiles import converted
from linbench.workers.environments import Environment
from linbench.workers.messages import WorkerError, decode_fit
from linbench.workers.pool import Pool, Worker
from linbench.workers.work import VectorAdd, to_json

TIME_LIMIT = 120.0
RECORDED_FEATURES = 64
UNTHREADED_VALUES = 20_000  # no solver shares out a table of this size among threads
REFERENCE_COPIES = 4  # of the data, while the reference and its sensitivity are worked out


class Bench:
    def __init__(self, environments: Sequence[Environment] = (), time_limit: float = TIME_LIMIT):
        self.pool, self.time_limit, self.host = Pool(environments), time_limit, host_label()
        self.machine = describe_machine()
        self.workers: dict[tuple[str, str, str], dict[str, Any]] = {}
        self.limits: dict[tuple[str, str], dict[str, Any]] = {}
        self._source: tuple[Source, Dataset] | None = None
        self._judge: tuple[tuple[str, Objective], str, Judge] | None = None

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def facts(self) -> dict[str, Any]:
        """This machine's part of run.json."""
        return {
            "machines": {self.host: self.machine},
            "workers": list(self.workers.values()),
            "limits": list(self.limits.values()),
        }

    def survey(self, workers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Today's facts of those of these workers that belong to this machine and still start."""
        for old in workers:
            if old["host"] == self.host:
                with suppress(Unavailable, WorkerError):
                    self.worker(old["backend"], old["device"], old["env"])
        return list(self.workers.values())

    def worker(self, backend: str, device: str = "cpu", env: str = "", private: str = "") -> Worker:
        worker = self.pool.worker(backend, device, env, private)
        self.workers.setdefault((backend, device, env), {"host": self.host, **worker.facts})
        return worker

    def run(
        self, groups: Iterable[Group], done: Collection[tuple[str, str]] = ()
    ) -> Iterator[Record]:
        """Each case's record as its group finishes, but for the (key, host) pairs in `done`."""
        for group in groups:
            yield from self.run_group(group, {key for key, host in done if host == self.host})

    def run_group(self, group: Group, done: Collection[str] = ()) -> list[Record]:
        data = self.load(group.data)
        pairs = zip(group.contenders, group.blank_records(data, self.host), strict=True)
        cases = [(contender, record) for contender, record in pairs if record.key not in done]
        if not cases:
            return []
        on_host = {(c.worker or c.backend, c.env) for c, _ in cases if c.device == "cpu"}
        copies = REFERENCE_COPIES + 2 * len(on_host)
        require_memory(copies * data.X.nbytes, f"checking {data.name}")
        X, y = as_problem(converted(data.X, group.dtype), data.y, np.dtype(group.dtype))
        require_finite(X, "X")
        require_finite(y, "y")
        weights = as_weights(data.weights, len(y), X.dtype)
        judge = self._judge_for(group, data.digest, X, y, weights)
        folder = self.pool.share(X, y, weights)
        try:
            timed = [case for case in cases if self._check(group, *case, folder, judge)]
            if group.rounds and timed:
                self._time(group, timed, folder)
            while group.gate and (
                keys := group.gate.undecided([r for _, r in timed], group.rounds)
            ):
                timed = [case for case in timed if case[1].key in keys]
                for contender, _ in timed:
                    self._stop_worker_of(contender)
                self._time(group, timed, folder)
        finally:
            self.pool.unshare(folder)
        for contender, record in cases:
            if self._is_simulated(contender):
                _without_figures(record)
        if group.suite == "race" and group.rounds and not group.gate:
            self._measure_limits(group)
        return [record for _, record in cases]

    def load(self, data: Dataset | Source) -> Dataset:
        if isinstance(data, Dataset):
            return data
        if not self._source or self._source[0] != data:
            self._source = self._judge = None  # free the last one first
            self._source = data, data.load()
        return self._source[1]

    def _judge_for(
        self, group: Group, digest: str, X: Host, y: Host, weights: Host | None
    ) -> Judge:
        problem, unrounded = (digest, group.objective), None
        if self._judge:
            last_problem, last_dtype, last = self._judge
            if last_problem == problem and last_dtype == group.dtype:
                return last
            if last_problem == problem:
                unrounded = last
        judge = Judge(X, y, group.objective, weights, unrounded)
        self._judge = problem, group.dtype, judge
        return judge

    def _is_simulated(self, contender: Contender) -> bool:
        return bool(self.workers.get(contender.place[:3], {}).get("simulated"))

    def _worker_of(self, contender: Contender) -> Worker:
        return self.worker(*contender.place)

    def _stop_worker_of(self, contender: Contender) -> None:
        """The next request starts another."""
        if worker := self.pool.workers.get(contender.place):
            worker.stop()

    def _first_call(self, group: Group, contender: Contender, record: Record, folder: Path) -> Any:
        return self._worker_of(contender).request(
            "check",
            self.time_limit,
            key=record.key,
            caller=contender.caller,
            data=str(folder),
            layout=group.layout,
            dtype=group.dtype,
            method=to_json(group.method),
            objective=group.objective.to_json(),
            name=contender.backend,
            style=contender.style,
            from_host=group.from_host,
            options=contender.options,
        )

    def _check(
        self, group: Group, contender: Contender, record: Record, folder: Path, judge: Judge
    ) -> bool:
        """Fill in the verdict, and say whether the case is to be timed."""
        method = contender.reference or group.method
        result: Fit | DivergenceError | None = None
        with _recording_errors(record):
            if contender.skip:
                raise Unavailable(contender.skip)
            try:
                reply = self._first_call(group, contender, record, folder)
                record.first_seconds, record.compiled = reply["first_seconds"], reply["compiled"]
                record.transfer_seconds = reply["transfer_seconds"]
                if isinstance(method, VectorAdd):
                    total = np.array(reply["result"]["sum"])
                    vars(record).update(asdict(judge_sum(judge.X[:, 0], judge.y, total, judge.eps)))
                    return record.verdict == "agree"
                result = decode_fit(reply["result"])
            except DivergenceError as error:
                result = error
        if result is None or isinstance(method, VectorAdd):
            return False
        ours = contender.role is Role.OURS
        vars(record).update(asdict(judge.judge(method, result, ours)))
        _describe(record, result, group.history)
        # A wrong peer is timed too: its speed beside its digits is a finding.
        return record.verdict == "agree" or contender.is_peer and isinstance(result, Fit)

    def _time(self, group: Group, cases: list[tuple[Contender, Record]], folder: Path) -> None:
        ready: dict[str, Worker] = {}

        def prepared(contender: Contender, record: Record) -> Worker:
            worker = self._worker_of(contender)
            if ready.get(record.key) is not worker:
                if not worker.request("holds", self.time_limit, key=record.key):
                    self._first_call(group, contender, record, folder)  # a crash lost it
                vars(record).update(worker.request("warm_up", self.time_limit, key=record.key))
                ready[record.key] = worker
            return worker

        # Cases that share thread pools go together, so that those stay awake.
        turns = defaultdict(list)
        for case in cases:
            turns[case[1].series].append(case)
        order = random.Random(len(cases[0][1].samples))
        is_small = cases[0][1].rows * cases[0][1].features <= UNTHREADED_VALUES
        against_cpu = any(contender.device == "cpu" for contender, _ in cases)
        for timed in [False] + [True] * group.rounds:
            pace = yardstick()
            for turn in order.sample(list(turns.values()), len(turns)):
                for contender, record in order.sample(turn, len(turn)):
                    if record.verdict not in ("failed", "unavailable"):
                        with _recording_errors(record):
                            worker = prepared(contender, record)
                            if timed:
                                self._sample(worker, record, pace, against_cpu)
                busy = {ready[record.key] for _, record in turn if record.key in ready}
                self._quiet(busy, by_pausing=is_small)
        self._quiet(set(ready.values()), by_pausing=False)
        for _, record in cases:
            if record.samples:
                record.seconds, record.low, record.high = median_interval(record.samples)
            if record.transfer_samples:
                record.transfer_seconds = median_interval(record.transfer_samples)[0]

    def _sample(self, worker: Worker, record: Record, pace: float, against_cpu: bool) -> None:
        def seconds_for(what: str) -> float:
            return float(f"{worker.request(what, self.time_limit, key=record.key):.5g}")

        record.samples.append(seconds_for("sample"))
        record.yardstick.append(float(f"{pace:.4g}"))
        if record.device == "cuda" and against_cpu:  # where a win may hinge on the transfer
            record.transfer_samples.append(seconds_for("transfer"))

    def _quiet(self, workers: Iterable[Worker], by_pausing: bool) -> None:
        """Keep idle thread pools, which spin for a while, from taking the next worker's cores.

        Pausing saves the wait, but they spin on afterwards, which would slow a threaded case.
        """
        for worker in workers:
            if by_pausing:
                worker.pause()
            elif worker.alive:
                with suppress(WorkerError):
                    worker.request("settle", self.time_limit)

    def _measure_limits(self, group: Group) -> None:
        for device in {each.device for each in group.contenders if not self._is_simulated(each)}:
            if (device, group.dtype) not in self.limits:
                try:
                    worker = self.worker(first_backend_on(device), device)
                    rates = worker.request("limits", self.time_limit, dtype=group.dtype)
                except (Unavailable, WorkerError):
                    continue
                place = {"host": self.host, "device": device, "dtype": group.dtype}
                self.limits[device, group.dtype] = place | rates


@contextmanager
def _recording_errors(record: Record) -> Iterator[None]:
    """A case's failure is its verdict, and the run goes on."""
    try:
        yield
    except (Unavailable, WorkerError, ValueError, DivergenceError) as error:
        record.verdict = "unavailable" if isinstance(error, Unavailable) else "failed"
        record.reason, record.samples, record.yardstick = str(error), [], []
        record.transfer_samples = []


def _without_figures(record: Record) -> None:
    """A simulated card shows placement and control flow. Its times are a processor's."""
    record.seconds = record.low = record.high = record.first_seconds = None
    record.transfer_seconds = record.peak_bytes = record.device_peak_bytes = None
    record.samples, record.yardstick, record.transfer_samples = [], [], []
    record.note = f"The GPU was simulated, so it has no times. {record.note}".strip()


def _describe(record: Record, result: Fit | DivergenceError, history: bool) -> None:
    def finite(values: Any) -> list[float | None]:
        return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values]

    if history:
        record.losses = finite(result.losses)
        record.path = [finite(row) for row in result.path if len(row) <= RECORDED_FEATURES]
    if isinstance(result, DivergenceError):
        record.status, record.epochs = "diverged", result.epoch
        return
    record.status, record.epochs, record.rank = result.status, result.epochs, result.rank
    record.techniques = list(result.techniques)
    record.note = f"{record.note} {result.deviation.note}".strip()
    parameters = flatten(list(result.layers))
    if len(parameters) <= RECORDED_FEATURES + 1 and np.isfinite(parameters).all():
        record.parameters = parameters.tolist()
