"""How closely each framework agrees with the reference, and every case that does not."""

from __future__ import annotations

import re

from linbench.harness.record import Record
from linbench.report import cases, names
from linbench.report.model import Cited, Section, Table
from linbench.report.units import MISSING, format_digits, listing

WORST_FIRST = ("disagree", "failed", "inconclusive", "unavailable", "diverged", "agree")
SHOWN_PROBLEMS = 3
ABOUT = (
    "Every fit's parameters are held against a reference that shares no code with the solvers. The "
    "table has the fewest correct digits in any style, on the data chosen to test agreement; "
    "float64 holds about 16 and float32 about 7. How many a case needs follows from how sensitive "
    "its problem is."
)


def agreement_section(records: list[Record]) -> Section:
    ours = cases.in_order(cases.without_peers(records))
    fits = cases.outside_studies(ours)
    frameworks, rows = cases.frameworks(fits), []
    for task, same in cases.grouped(fits, names.Tasks(fits)).items():
        cells = {name: _worst(own) for name, own in cases.grouped(same, names.framework).items()}
        rows.append([task, *(cells.get(name, MISSING) for name in frameworks)])
    tables = [Table("Fewest correct digits", ["Model", *frameworks], rows)]
    tables += [_exceptions(ours), _notes(records)]
    return Section("Do the frameworks agree?", [ABOUT] if rows else [], tables=tables)


def problems_table(records: list[Record]) -> Table:
    """For the first screen: each solver's fault, by the case that says the most about it."""
    wrong = cases.grouped(cases.in_order(r for r in records if r.is_problem), names.solver)
    rows = []
    for solver, own in list(wrong.items())[:SHOWN_PROBLEMS]:
        told = max(own, key=lambda r: len(r.reason))
        rows.append([Cited(solver, own), names.data(told), _reason(told.reason)])
    return Table("What went wrong", ["Solver", "Data (rows × features)", "Reason"], rows)


def _reason(lines: str) -> str:
    text = re.sub(r"(?<=\w)\n", ". ", lines)
    return text if len(text) <= 600 else f"{text[:250]} … {text[-350:]}"


def _worst(records: list[Record]) -> str:
    # Other suites give each framework different data, but a fault counts wherever it shows.
    if any(r.suite == "agreement" for r in records):
        records = [r for r in records if r.suite == "agreement" or r.is_problem]
    judged = [r for r in records if r.verdict == "agree" or r.is_problem] or records
    worst = min(judged, key=lambda r: (WORST_FIRST.index(r.verdict), r.digits or 0))
    return Cited(
        format_digits(worst.digits) if worst.verdict == "agree" else worst.verdict, records
    )


def _solvers(records: list[Record]) -> str:
    return listing(list(dict.fromkeys(map(names.solver, records))), most=3)


def _exceptions(records: list[Record]) -> Table:
    """A row for each reason, so that a missing framework takes one line and not a hundred."""
    others = [record for record in records if record.verdict != "agree"]
    others.sort(key=lambda r: WORST_FIRST.index(r.verdict))

    def cause(r: Record) -> tuple[str, str]:
        expected = r.verdict == "diverged"  # the reason gives only the epoch
        return (
            r.verdict,
            "The rate is too high: the reference diverges too." if expected else r.reason,
        )

    rows = [
        [
            _solvers(same),
            verdict,
            Cited(f"{len(same):,}", same),
            listing(list(dict.fromkeys(map(names.data, same))), most=1),
            _reason(reason),
        ]
        for (verdict, reason), same in cases.grouped(others, cause).items()
    ]
    columns = ["Solver", "Verdict", "Cases", "Data", "Reason"]
    return Table("Cases with another verdict", columns, rows)


def _notes(records: list[Record]) -> Table:
    noted = cases.grouped(cases.in_order(r for r in records if r.note), lambda r: r.note)
    rows = [[_solvers(same), Cited(f"{len(same):,}", same), note] for note, same in noted.items()]
    return Table("Known differences that are allowed for", ["Solver", "Cases", "Note"], rows)
