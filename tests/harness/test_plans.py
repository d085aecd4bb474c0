from dataclasses import replace

import pytest

from linbench.datasets.source import generated
from linbench.harness.bench import Bench
from linbench.harness.plan import plan
from linbench.harness.settings import Settings

SMALL = generated(rows=300, features=3)


@pytest.mark.parametrize("profile", ["default", "full", "gpu"])
def test_every_target_names_rivals_that_run_beside_it(profile):
    groups = plan(Settings(profile, device="cuda" if profile == "gpu" else "cpu"))
    races = [group for group in groups if group.suite == "race"]
    assert len(races) >= 2
    for group in races:
        present = {f"{each.backend}/{each.style}" for each in group.contenders}
        targets = [target for each in group.contenders for target in each.tags.get("targets", ())]
        assert targets and all(set(target["rivals"]) <= present for target in targets)
        assert all(target["rivals"] or target["limit"] for target in targets)


def _small(group):
    if group.objective.classifies:
        return replace(group.data, resample=300)
    return SMALL


def test_every_peer_is_right_on_easy_data(require):
    require("torch"), require("jax")
    full = [g for g in plan(Settings("full")) if g.method.name != "vector_add"]
    on_gpu = plan(Settings("gpu", device="cuda"))
    peers = {
        each.backend: replace(
            group,
            data=_small(group),
            contenders=(replace(each, device="cpu"),),
            dtype="float64",
            rounds=0,
        )
        for group in full + on_gpu
        for each in group.contenders
        if each.style == "peer"
    }
    with Bench() as bench:
        verdicts = {record.backend: record.verdict for record in bench.run(peers.values())}
    assert verdicts == dict.fromkeys(peers, "agree") and len(peers) == 17


def test_a_race_runs_in_each_layout():
    races = [g for g in plan(Settings("full", backends=("numpy",))) if g.suite == "race"]
    layouts = {g.layout: replace(g, data=SMALL, rounds=1) for g in races if g.layout != "C"}
    with Bench() as bench:
        records = list(bench.run(layouts.values()))
    assert len(layouts) == 2 and all(r.verdict == "agree" and r.seconds for r in records)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "jax"])
def test_every_style_agrees_on_a_gpu(name, require):
    require(name, "cuda")
    with Bench() as bench:
        for dtype in ("float64", "float32"):
            settings = Settings(backends=(name,), device="cuda", dtype=dtype, timed=False)
            records = list(bench.run(plan(settings, SMALL.load())))
            assert {record.verdict for record in records} == {"agree"} and len(records) == 6
