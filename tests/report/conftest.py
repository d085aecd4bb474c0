"""Made-up runs whose every finding can be worked out by hand."""

import pytest

from linbench.harness.record import Record
from linbench.report.write import write_report
from linbench.runs.run import Info, Run

STYLES = {
    "numpy": ("vectorized", "tuned"),
    "torch": ("vectorized", "autograd", "module", "tuned"),
    "jax": ("vectorized", "autograd", "module", "tuned"),
}
MARKUP, FORMULA = "</script><b>", "=1+1"
AWKWARD = "'\"]|*a*`{{x}}\\ [l](u)"
STYLE_COST = {"loop": 500, "vectorized": 1, "autograd": 3, "module": 5, "tuned": 0.25}


def make_record(backend="numpy", seconds=None, *, spread=0.05, **changes):
    """An agreeing case. Cases of one suite, method, data set and row count share a group."""
    fields = {
        "suite": "sizes",
        "dataset": "generated 1000x20",
        "data_hash": "0",
        "rows": 1000,
        "features": 20,
        "method": "closed_form",
        "settings": {},
        "style": "tuned",
        "env": "",
        "device": "cpu",
        "dtype": "float64",
        "host": "desk",
        "verdict": "agree",
        "digits": 15.0,
        "tolerance": 1e-13,
    }
    if seconds:
        fields |= {"low": seconds * (1 - spread), "high": seconds * (1 + spread)}
    fields |= changes
    group = "/".join(str(fields[name]) for name in ("suite", "method", "dataset", "rows", "dtype"))
    key = "/".join([group, backend, fields["style"], fields["env"], fields["device"]])
    return Record(**{"key": key, "group": group, "backend": backend, "seconds": seconds, **fields})


def make_run(records, **info):
    return Run(Info(**{"command": "linbench run", **info}), list(records))


def make_whole_run(dataset="plane", host="desk"):
    """Something for every section of the report."""
    records = []
    for method in ("closed_form", "sgd"):
        work = {"method": method, "host": host}
        if method == "sgd":
            work |= {"settings": {"batch_size": 32}, "epochs": 2}
        for cost, (backend, styles) in enumerate(STYLES.items(), 1):
            for style in ("loop", *styles):
                if method == "sgd" or style not in ("autograd", "module"):
                    suites = ("ladder",) if style == "loop" else ("ladder", "agreement")
                    seconds = 1e-4 * cost * STYLE_COST[style]
                    records += [
                        make_record(backend, seconds, suite=s, dataset=dataset, style=style, **work)
                        for s in suites
                    ]
            for rows in (1000, 100_000):
                seconds = rows * 1e-7 * cost
                costs = {
                    "first_seconds": seconds + 0.2 * (backend == "jax"),
                    "transfer_seconds": 1e-3,
                }
                records.append(make_record(backend, seconds, rows=rows, **costs, **work))
                if backend == "torch":
                    gpu = {"device": "cuda", "device_peak_bytes": 10**6}
                    records.append(make_record(backend, 1e-3, rows=rows, **gpu, **costs, **work))
    race = {"suite": "race", "dataset": dataset, "host": host}
    target = {"against": "lstsq", "rivals": ["numpy.linalg.lstsq/peer"], "ratio": 4}
    records += [
        make_record("numpy", 0.01, tags={"targets": [target]}, **race),
        make_record("numpy.linalg.lstsq", 0.08, style="peer", **race),
        make_record("inv", 0.02, style="peer", verdict="disagree", digits=2.5, **race),
        make_record(
            "mxnet",
            suite="agreement",
            dataset=dataset,
            host=host,
            verdict="unavailable",
            reason="no wheel",
            digits=None,
        ),
    ]
    place = {"host": host, "device": "cpu"}
    return make_run(
        records,
        created="2026-01-02T03:04:05Z",
        machines={host: {"cpu": "Some CPU", "cores": 2, "memory_bytes": 8e9, "system": "Linux"}},
        workers=[
            {**place, "backend": name, "env": "", "versions": {name: "1.0"}, "import_seconds": 0.5}
            for name in STYLES
        ],
        limits=[{**place, "dtype": "float64", "bytes_per_second": 1e10, "flops_per_second": 1e11}],
    )


@pytest.fixture(scope="session")
def record():
    return make_record


@pytest.fixture(scope="session")
def run_of():
    return make_run


@pytest.fixture(scope="session")
def whole_run():
    return make_whole_run


@pytest.fixture(scope="session")
def awkward_report(tmp_path_factory):
    """The folder of a report whose every name would be syntax somewhere."""
    folder = tmp_path_factory.mktemp("report")
    runs = [make_whole_run(MARKUP, host=AWKWARD), make_whole_run(FORMULA, host=MARKUP)]
    runs[0].info.command = f"linbench run --target '{MARKUP}```'"
    for record in runs[0].records:
        record.env = AWKWARD if record.backend == "jax" else ""
    write_report(runs, folder)
    return folder
