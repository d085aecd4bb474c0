"""A real scheduler and real worker processes, on loopback only."""

import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

import linbench
from linbench.datasets.builtin import generate
from linbench.datasets.source import Source, generated
from linbench.harness import cluster as scheduling
from linbench.harness import cluster_hosts, cluster_worker
from linbench.harness.bench import Bench
from linbench.harness.cases import Contender, Group
from linbench.harness.cluster import Cluster
from linbench.harness.cluster_hosts import Hosts
from linbench.harness.settings import Settings
from linbench.runs import store
from linbench.runs.run import Run
from linbench.runs.session import carry_out, new_info
from linbench.solvers.methods import SGD

distributed = pytest.importorskip("distributed")

DATA = generate(rows=60, features=3)
PAIR = (Contender("numpy"), Contender("numpy", "vectorized"))
# About a minute's work, to be cut short.
ENDLESS = Group("agreement", DATA, SGD(lr=0.01, epochs=1), PAIR, rounds=7000)


def groups_of(count, data=DATA, rounds=3):
    methods = [SGD(lr=0.01, epochs=2, seed=seed) for seed in range(count)]
    return [Group("agreement", data, method, PAIR, rounds=rounds) for method in methods]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Site:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        (folder / "tmp").mkdir()
        self.local = distributed.LocalCluster(
            n_workers=0,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        )
        self.address = self.local.scheduler_address
        self.settings = Settings(cluster=self.address)

    def start(self, *hosts, nanny=False):
        """A worker for each host label; an empty one leaves it to the machine's name."""
        options = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --nthreads 2"
        options += " --memory-limit 0" + " --no-nanny" * (not nanny)
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        places = {"TMPDIR": str(self.folder / "tmp"), "LINBENCH_CACHE": str(self.folder)}
        expected = len(self.local.scheduler.workers) + len(hosts)
        for host in hosts:
            variables = os.environ | places | {"LINBENCH_HOST": host}
            process = subprocess.Popen(
                command + options.split(), env=variables, cwd=self.folder, stderr=subprocess.DEVNULL
            )
            self.processes.append(process)
        wait_until(lambda: len(self.local.scheduler.workers) == expected)

    def stations(self):
        """Each running Dask worker that has linbench's workers, with those."""
        found = {}
        for process in self.processes:
            try:
                children = psutil.Process(process.pid).children(recursive=True)
                ours = [c for c in children if "boot.py" in " ".join(c.cmdline())]
            except psutil.Error:
                continue
            found |= {process: ours} if ours else {}
        return found

    def is_clean(self):
        return not self.stations() and not list(self.folder.glob("tmp/linbench-*"))

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.local.close()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.start("east", "west", nanny=True)
    yield site
    site.close()


def keys_of(groups):
    return [record.key for group in groups for record in group.blank_records(DATA, "")]


def test_a_killed_worker_costs_no_case_and_losing_all_ends_the_run(site, tmp_path, monkeypatch):
    site.start("", "")
    groups, folder = groups_of(4, rounds=15), store.claim_folder(tmp_path / "run")
    run = Run(new_info(site.settings, "", groups), [])
    store.write_info(folder, run.info)
    orphans = []

    def kill_the_busy_worker():
        ((worker, children),) = wait_until(site.stations).items()  # one machine, so only one
        orphans.extend(children)
        worker.kill()

    with Cluster(site.settings) as cluster:
        assert cluster.hosts == [socket.gethostname()]
        for number, _ in enumerate(carry_out(run, folder, groups, cluster)):
            if number == 1:
                first = set(cluster.roster.appointed)
                threading.Timer(0.05, kill_the_busy_worker).start()
        saved = store.open_run(folder)
        assert cluster.roster.appointed.isdisjoint(first) and saved.info.complete
        assert sorted(record.key for record in saved.records) == sorted(keys_of(groups))
        assert {(r.verdict, r.host, len(r.samples)) for r in saved.records} == {
            ("agree", cluster.hosts[0], 15)
        }
        assert list(saved.info.machines) == cluster.hosts
        assert [worker["backend"] for worker in saved.info.workers] == ["numpy"]

        monkeypatch.setattr(scheduling, "GRACE_SECONDS", 0.1)
        threading.Timer(0.3, kill_the_busy_worker).start()
        records = list(cluster.run([ENDLESS, *groups], {(keys_of(groups)[0], cluster.hosts[0])}))
    assert [record.key for record in records] == keys_of([ENDLESS]) + keys_of(groups)[1:]
    assert {(r.verdict, r.reason) for r in records} == {
        ("failed", "no Dask worker was left to run it")
    }
    wait_until(site.is_clean)
    wait_until(lambda: not any(map(is_running, orphans)))
    with pytest.raises(ValueError, match="has no workers"):
        Cluster(site.settings)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_host_runs_every_case_with_data_sent_once(two_hosts, tmp_path, monkeypatch):
    file = tmp_path / "mine.csv"
    np.savetxt(
        file, np.column_stack([DATA.X, DATA.y])[:40], delimiter=",", header="a,b,c,y", comments=""
    )
    source, sent, scatter = Source(str(file), target="y"), [], distributed.Client.scatter

    def counted(client, data, *arguments, **options):
        file.unlink(missing_ok=True)  # no machine of the cluster has it
        sent.append(data.name)
        return scatter(client, data, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "scatter", counted)
    groups = groups_of(3) + groups_of(2, source) + groups_of(1, generated(rows=50, features=2))
    with Bench() as bench:
        here = {record.key: record.parameters for record in bench.run(groups)}
        threads = bench.facts()["workers"][0]["threads"]
    with Cluster(replace(two_hosts.settings, each_host=True)) as cluster:
        records = []
        for record in cluster.run(groups):
            records.append(record)
            cluster.client.amm.run_once()  # Dask drops spare copies, by itself every two seconds
        workers = cluster.facts()["workers"]
        received = cluster.client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))
    wait_until(two_hosts.is_clean)
    for host in ("east", "west"):
        ran = [record for record in records if record.host == host]
        assert [record.key for record in ran] == list(here)
        for record in ran:
            assert record.parameters == pytest.approx(here[record.key], rel=1e-12)
    # Each data set goes from the client to each host once; the generated one not at all.
    assert sorted(sent) == [DATA.name] * 2 + ["mine.csv"] * 2
    assert sum(received.values()) == 0
    # The nanny's limit of one thread does not reach the workers that are timed.
    assert {w["host"]: w["threads"] for w in workers} == {"east": threads, "west": threads}


def test_resuming_keeps_a_group_on_its_host_and_an_error_fails_only_its_group(two_hosts):
    groups = groups_of(3)
    keys = keys_of(groups)
    done = {(keys[0], "west"), (keys[2], "east"), (keys[3], "east")}
    broken = groups_of(1, replace(DATA, y=DATA.y * np.nan))
    with Cluster(two_hosts.settings) as cluster:
        earlier = [
            {"host": h, "backend": "numpy", "device": "cpu", "env": ""} for h in ("west", "north")
        ]
        (today,) = cluster.survey(earlier)
        assert (today["host"], today["versions"]["numpy"]) == ("west", np.__version__)
        records = list(cluster.run(broken + groups, done))
    failed = [record for record in records if record.verdict == "failed"]
    assert len(failed) == 2 and failed[0].reason.startswith("ValueError: y ")
    hosts = {record.key: record.host for record in records if record.verdict == "agree"}
    assert len(records) == 5 and hosts.keys() == {keys[1], keys[4], keys[5]}
    assert hosts[keys[1]] == "west" and hosts[keys[4]] == hosts[keys[5]]


def test_a_group_that_keeps_killing_its_worker_fails_alone(site, monkeypatch):
    site.start("", nanny=True)
    site.local.scheduler.allowed_failures = 1
    monkeypatch.setattr(scheduling, "MOST_STARTS", 2)

    def run_group(setup, group, *rest):
        from linbench.harness import cluster_worker

        return cluster_worker.run_group(setup, group, *rest) if group.method.seed else os._exit(1)

    monkeypatch.setattr(cluster_worker, "run_group", run_group)
    for data in (generated(rows=50, features=2), DATA):  # the latter is lost with its worker
        with Cluster(site.settings) as cluster:
            records = list(cluster.run(groups_of(2, data)))
        assert [record.verdict for record in records] == ["failed"] * 2 + ["agree"] * 2
        assert "worker" in records[0].reason


def test_nothing_stays_behind_a_killed_client(two_hosts):
    command = ["run", "--data", "line", "--backend", "numpy", "--rounds", "9000", "--cluster"]
    client = subprocess.Popen(
        [
            sys.executable,
            "-c",
            "from linbench.cli import main; main()",
            *command,
            two_hosts.address,
        ],
        cwd=two_hosts.folder,
    )
    try:
        wait_until(two_hosts.stations)
    finally:
        client.kill()
        client.wait()
    wait_until(two_hosts.is_clean)
    assert len(two_hosts.local.scheduler.workers) == 2


class Answers:
    """In place of a client, for machines that one computer cannot provide."""

    def __init__(self, **workers):
        usual = {
            "linbench": linbench.__version__,
            "chosen": False,
            "appointed": False,
            "description": {},
        }
        self.workers = {at: usual | worker for at, worker in workers.items()}

    def nthreads(self, **_):
        return dict.fromkeys(self.workers, 1)

    def run(self, function, *_arguments, workers, **_):
        return {address: self.workers[address] for address in workers}


def test_workers_are_grouped_by_machine_whatever_they_are_called():
    roster = Hosts(
        Answers(
            a={"machine": "1", "label": "pod-y"},
            b={"machine": "1", "label": "pod-x"},
            c={"machine": "2", "label": "node"},
            d={"machine": "3", "label": "node"},
            e={"machine": "4", "label": "stale", "linbench": "0.0.1"},
        )
    )
    roster.refresh()
    assert roster.live == {"a": "pod-x", "b": "pod-x", "c": "node"}
    assert roster.appointed == {"a", "c"}
    assert "LINBENCH_HOST" in roster.refused["d"] and "0.0.1" in roster.refused["e"]


def test_no_scheduler_or_no_dask_is_bad_input(monkeypatch):
    monkeypatch.setattr(cluster_hosts, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        settings = Settings(cluster=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(ValueError, match="cannot reach a Dask scheduler at tcp://127"):
            Cluster(settings)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(ValueError, match=r"linbench\[cluster\]"):
            Cluster(settings)
