import json
import re
import shutil
from pathlib import Path

import pytest

import linbench
from linbench.runs import store

VERSION_1 = Path(__file__).with_name("version-1")


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "run")


def test_a_version_1_run_opens_whole():
    lines = [json.loads(line) for line in (VERSION_1 / "cases.jsonl").read_text().splitlines()]
    run = store.open_run(VERSION_1)
    assert len(run.records) == len(lines) == run.info.planned
    for record, line in zip(run.records, lines, strict=True):
        assert {name: getattr(record, name) for name in line} == line
    closed = linbench.load(VERSION_1).query("method == 'closed_form' and style == 'tuned'")
    assert closed.parameters.iloc[0] == pytest.approx([2.2, 0], abs=1e-12)


def test_a_version_1_run_reports_and_compares(cli, saved):
    assert cli("report", saved).returncode == 0 and (saved / "report.html").exists()
    assert cli("compare", saved, saved).returncode == 0


def test_a_newer_format_is_refused(saved):
    (saved / "run.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="format 2.*upgrade"):
        linbench.load(saved)


def test_a_cut_anywhere_keeps_every_whole_line(saved):
    text = (saved / "cases.jsonl").read_bytes()
    first = text.index(b"\n")
    for cut in (0, 1, first - 1, first, first + 1, first + 2, len(text) - 5):
        (saved / "cases.jsonl").write_bytes(text[:cut])
        whole = text[: cut + 1].count(b"\n")
        assert len(store.open_run(saved).records) == whole
        store.mend(saved)
        assert (saved / "cases.jsonl").read_bytes() == b"".join(text.splitlines(True)[:whole])


def test_damage_before_the_last_line_is_named(saved):
    (saved / "cases.jsonl").write_bytes(b"{\n" + (saved / "cases.jsonl").read_bytes())
    with pytest.raises(ValueError, match="line 1"):
        linbench.load(saved)


def test_a_run_never_takes_anothers_folder(tmp_path):
    folders = [store.claim_folder(tmp_path) for _ in range(4)]
    assert folders[0] == tmp_path and len(set(folders)) == 4


def test_a_run_cut_short_is_incomplete_whatever_it_says(cli, saved):
    lines = (saved / "cases.jsonl").read_text().splitlines(keepends=True)
    (saved / "cases.jsonl").write_text("".join(lines[:5]))
    assert not linbench.load(saved).attrs["complete"]
    assert "incomplete: 5 of 16" in cli("report", saved).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "line 17 .* repeats the case of line 1"),
        ({"key": "new", "seconds": "fast"}, "line 17 .*seconds"),
        ({"key": "new", "low": None}, "line 17 .*times"),
        ({"key": "new", "samples": [0]}, "line 17 .*times"),
        ({"key": "new", "verdict": "fine"}, "line 17 .*'fine'"),
    ],
)
def test_a_wrong_line_is_named(cli, saved, change, message):
    text = (saved / "cases.jsonl").read_text()
    (saved / "cases.jsonl").write_text(text + json.dumps(json.loads(text.split("\n")[0]) | change))
    done = cli("report", saved)
    assert done.returncode == 2 and re.search(message, done.stderr)


@pytest.mark.parametrize("name", ["settings", "planned", "workers", "machines", "studies"])
def test_a_missing_or_mistyped_field_of_the_run_is_named(saved, name):
    info = json.loads((saved / "run.json").read_text())
    for damaged in (info | {name: "text"}, {key: info[key] for key in info if key != name}):
        (saved / "run.json").write_text(json.dumps(damaged))
        with pytest.raises(ValueError, match=f"run.json is damaged.*{name}"):
            linbench.load(saved)


def test_the_published_run_opens_whole():
    cases = linbench.load(Path(__file__).parents[2] / "results" / "published")
    assert cases.attrs["complete"] and len(cases) == cases.attrs["planned"] > 1000
