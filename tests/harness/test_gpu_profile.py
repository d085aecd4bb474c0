import json
from dataclasses import replace
from importlib.util import find_spec

import pytest

from linbench import orchestration
from linbench.cli.progress import Terminal
from linbench.datasets.source import Source, generated
from linbench.harness.plan import plan
from linbench.harness.settings import Settings

SETTINGS = Settings("gpu", device="cuda", rounds=2)


def shrunken(groups):
    """One group of each kind, on a few rows."""
    kinds = {(g.suite, g.method.name, g.objective.is_linear): g for g in groups}
    for (suite, _, is_linear), group in kinds.items():
        if suite != "agreement":
            small = generated(rows=300, features=3) if is_linear else Source("wine")
            yield replace(group, data=small)


def test_each_table_is_made_once():
    sources = [group.data for group in plan(SETTINGS) if isinstance(group.data, Source)]
    loads = [new for old, new in zip([None, *sources], sources, strict=False) if new != old]
    assert len(loads) == len(set(sources)) < len(sources)


@pytest.mark.gpu
def test_a_shrunken_run_through_to_its_report(require, pytestconfig, monkeypatch, tmp_path):
    require("torch", "cuda"), require("jax", "cuda")
    settings = replace(SETTINGS, backends=("torch", "jax"))
    monkeypatch.setattr("linbench.harness.plan.FASTEST_ON_A_CPU", ("numpy",))
    monkeypatch.setattr(orchestration, "plan", lambda *given: list(shrunken(plan(*given))))
    request = orchestration.Request(settings, observer=Terminal(as_json=False))
    run = orchestration.execute(request, out=tmp_path / "run")

    assert {record.verdict for record in run.records} == {"agree"}
    on_card = [record for record in run.records if record.device == "cuda"]
    assert {record.suite for record in on_card} == {"sizes", "race"}
    assert all(record.seconds for record in run.records if record.device == "cpu")
    saved = json.loads((tmp_path / "run/run.json").read_text())
    report = (tmp_path / "run/report.md").read_text() if find_spec("vl_convert") else None
    if pytestconfig.getoption("--simulate-gpu"):
        assert not any(r.samples or r.seconds or r.first_seconds for r in on_card)
        assert {w["card"] for w in saved["workers"] if "card" in w} == {"simulated on a CPU"}
        assert not saved["limits"]
        assert "The GPU was simulated" in report and "GPU against CPU" not in report
    else:
        assert all(len(r.transfer_samples) == 2 for r in on_card if r.suite == "sizes")
        assert all(record.seconds for record in on_card) and saved["limits"]
        assert report is None or "GPU against CPU" in report
