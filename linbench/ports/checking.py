"""Hold a user's solver against the reference, or race it beside ours."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np

from linbench.datasets.builtin import generate
from linbench.datasets.dataset import Dataset
from linbench.datasets.memory import require_memory
from linbench.datasets.preparation import spaced_rows
from linbench.harness.bench import RECORDED_FEATURES, REFERENCE_COPIES
from linbench.harness.cases import Contender, Group
from linbench.harness.machine import host_label
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.harness.verdicts import digits
from linbench.ports import closed_form_diagnosis, sgd_diagnosis
from linbench.ports.calling import Train
from linbench.ports.diagnosis import Diagnosis
from linbench.ports.matching import ROUNDED_SETTINGS_ERROR, Trial
from linbench.ports.problems import Problem, first_probe, own_problem, power_of_two, probe
from linbench.ports.sgd_replay import Habits, replay
from linbench.ports.solver import Solver, SolverError, contender_for, open_solver, parameters_of
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import SGD

SOLVER_COPIES = 4  # of the data: standardized, shared, loaded, and the solver's own
ROUNDED_NOTES = {
    "all": "the rate and 1/batch are rounded to float32, as gluon's Trainer does; "
    "it is held to a replay that rounds them too",
    "rate": "the rate is rounded to float32; it is held to a replay that rounds it too",
}


def check_solver(
    solver: Train | str,
    data: Dataset | None,
    method_name: str,
    settings: Settings,
    sgd: SGD | None = None,
    intercept: bool = True,
) -> list[Record]:
    """A record for the probe, then one for `data`. A solver that fails on `data` is not probed."""
    if data is None:
        problems = [first_probe(method_name, settings.dtype, sgd, intercept)]
    else:
        require_memory((REFERENCE_COPIES + SOLVER_COPIES) * data.X.nbytes, f"checking {data.name}")
        own = own_problem(data, method_name, settings.dtype, sgd, intercept)
        _ = own.expected  # bad input is the caller's error, and must not count against the solver
        problems = [own, probe(own)]
    with open_solver(solver, settings) as opened:
        cases = [_check(opened, problems[0])]
        if cases[0][1] and len(problems) > 1:
            cases.insert(0, _check(opened, problems[1]))
        (probed, probe_trial), (own_record, own_trial) = cases[0], cases[-1]
        wrong = [each for each, _ in cases if each.verdict == "disagree"]
        if wrong and probe_trial and own_trial:
            on_probe = probed.verdict == "disagree"
            diagnosis = _diagnose(opened, probe_trial if on_probe else own_trial, on_probe)
            for each in wrong:
                each.reason += f"\n{diagnosis}"
                each.tags = each.tags | {"mistake": diagnosis.name}
    if probed.verdict == "disagree" and own_record.verdict == "agree":
        own_record.note = "this data hides the fault that the probe shows"
    if own_trial and not probe_trial:
        probed.reason += (
            f"\nIt ran on {own_record.dataset}, but not on the probe, which has {probed.rows} "
            "rows. Take every size from X and method."
        )
    return [each for each, _ in cases]


def solver_groups(settings: Settings, data: Dataset | None) -> list[Group]:
    """For each method, the solver alone on the probe, then timed beside ours on the data."""
    assert settings.solver
    user = contender_for(settings.solver, settings)
    data = data or generate(rows=5000)
    groups = []
    for method_name in settings.methods or (SGD.name,):
        problem = own_problem(data, method_name, settings.dtype)
        probed, timed = (_exact_for(user, each) for each in (probe(problem), problem))
        timed = timed.with_data(name=f"{data.name}, standardized")
        groups.append(replace(_group(probed, user), rounds=0))
        groups.append(replace(_group(timed, user, *settings.series), suite="race"))
    return groups


def _group(problem: Problem, *contenders: Contender) -> Group:
    data, method, dtype = problem.data, problem.method, problem.dtype
    return Group("agreement", data, method, contenders, dtype, problem.intercept, from_host=True)


def _exact_for(user: Contender, problem: Problem) -> Problem:
    """For gluon, whose Trainer rounds 1/batch to float32, make each batch a power of two long."""
    if user.worker != "mxnet" or problem.dtype == "float32" or problem.method.name != SGD.name:
        return problem
    rows = len(problem.data.y)
    size = int(power_of_two(problem.sgd.rows_per_batch(rows)))
    whole, rest = divmod(rows, size)
    data = spaced_rows(problem.data, whole * size + (rest and int(power_of_two(rest))))
    return replace(problem, data=data).with_method(batch_size=size)


def _check(solver: Solver, problem: Problem) -> tuple[Record, Trial | None]:
    (record,) = _group(problem, solver.contender).blank_records(problem.data, host_label())
    try:
        fit = solver.fit(problem)
    except (SolverError, Unavailable) as error:
        record.verdict = "unavailable" if isinstance(error, Unavailable) else "failed"
        record.reason = str(error)
        return record, None
    trial = Trial(problem, parameters_of(fit))
    vars(record).update(asdict(problem.judge.judge(problem.method, fit)))
    record.status, record.epochs, record.first_seconds = fit.status, fit.epochs, solver.seconds
    if problem.features <= RECORDED_FEATURES and np.isfinite(trial.parameters).all():
        record.parameters = trial.parameters.tolist()
    if record.verdict == "disagree" and isinstance(problem.method, SGD):
        _allow_rounded_settings(record, trial)
    return record, trial


def _allow_rounded_settings(record: Record, trial: Trial) -> None:
    """The tolerance stays as it is: only the replay changes, by exactly that rounding."""
    problem, expected = trial.problem, trial.problem.expected
    if (record.digits or 0) < digits(ROUNDED_SETTINGS_ERROR):
        return
    for rounded, note in ROUNDED_NOTES.items():
        error = problem.judge.error(trial.parameters, replay(problem, Habits(rounded=rounded)))
        if error <= expected.tolerance:
            record.verdict, record.reason, record.note = "agree", "", note
            record.digits = digits(error)
            return


def _diagnose(solver: Solver, failed: Trial, probed: bool) -> Diagnosis:
    method = sgd_diagnosis if isinstance(failed.problem.method, SGD) else closed_form_diagnosis
    try:
        with np.errstate(all="ignore"):
            diagnosis: Diagnosis = method.diagnose(solver, failed, probed)
    except SolverError as error:
        return Diagnosis((), f"The cause is not known, as it failed on a further probe: {error}")
    return diagnosis
