import json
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
    assert len(run.records) == len(lines) == run.info["planned"]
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
    folders = [store.new_folder(tmp_path) for _ in range(4)]
    assert folders[0] == tmp_path and len(set(folders)) == 4
