from functools import cache
from types import SimpleNamespace

import pytest

from linbench.harness.bench import Bench
from linbench.harness.settings import Settings
from linbench.studies.catalog import study_groups, summarize


def cells(table, columns):
    return [[row[table["columns"].index(name)] for name in columns] for row in table["rows"]]


@pytest.fixture(scope="package")
def study():
    """Run a study once, on NumPy unless told otherwise, and give its records and its summary."""
    with Bench() as bench:

        @cache
        def run(name, data=None, backends=("numpy",), dtype="float64"):
            settings = Settings(backends=backends, dtype=dtype)
            records = list(bench.run(study_groups(name, settings, data)))
            summary = summarize(name, settings, data, records)
            return SimpleNamespace(
                records=records,
                summary=summary,
                text=" ".join(summary["findings"][1:]),  # without the quoted claim
                rows=summary["tables"][0]["rows"],
                cells=lambda *columns: cells(summary["tables"][0], columns),
                lines=lambda plot: {
                    line["label"]: {x: values for x, *values in line["points"]}
                    for line in summary["plots"][plot]["lines"]
                },
            )

        yield run
