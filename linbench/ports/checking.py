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
from linbench.ports import closed_form_diagnosis, sgd_diagnosis
from linbench.ports.calling import Train
from linbench.ports.diagnosis import Diagnosis
from linbench.ports.matching import Trial
from linbench.ports.problems import Problem, first_probe, own_problem, power_of_two, probe
from linbench.ports.sgd_replay import Behaviour, replay
from linbench.ports.solver import Solver, SolverError, contenders_for, open_solver, parameters_of
from linbench.ports.stock import stock_ways
from linbench.reference.errors import digits
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import SGD
from linbench.solvers.registry import registration

TIMED_ROWS = 5000  # where the user brings no data
SOLVER_COPIES = 4  # of the data: standardized, shared, loaded, and the solver's own


def check_solver(
    solver: Train | str, data: Dataset | None, method_name: str, settings: Settings
) -> list[Record]:
    """A record for the probe, then one for `data`. A solver that fails on `data` is not probed."""
    _require_plain_regression(settings, data)
    sgd, intercept = settings.sgd, settings.objective.intercept
    if data is None:
        problems = [first_probe(method_name, settings.dtype, sgd, intercept)]
    else:
        require_memory((REFERENCE_COPIES + SOLVER_COPIES) * data.X.nbytes, f"checking {data.name}")
        own = own_problem(data, method_name, settings.dtype, sgd, intercept)
        # Bad input is the caller's error, and must not count against the solver.
        _ = own.as_given.expected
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


def time_solver(
    solver: Train | str, data: Dataset, method_name: str, settings: Settings, rounds: int
) -> list[float]:
    """The seconds of each call, after one to warm up. Its data is copied off the clock."""
    intercept = settings.objective.intercept
    problem = own_problem(data, method_name, settings.dtype, settings.sgd, intercept).as_given
    samples = []
    with open_solver(solver, settings) as opened:
        for _ in range(rounds + 1):
            opened.fit(problem)
            samples.append(opened.seconds or 0.0)
    return samples[1:]


def solver_groups(settings: Settings, data: Dataset | None) -> list[Group]:
    """For each method, the solvers alone on the probe, then timed beside ours on the data."""
    _require_plain_regression(settings, data)
    users, intercept = contenders_for(settings), settings.objective.intercept
    data = data or generate(rows=TIMED_ROWS)
    groups = []
    for method_name in settings.methods or (SGD.name,):
        problem = own_problem(data, method_name, settings.dtype, settings.sgd, intercept)
        probed, timed = (_exact_for(users, each) for each in (probe(problem), problem))
        checks = [probed.as_given, timed.as_given, probed] if problem.unprepared else [probed]
        groups += [replace(_group(each, *users), rounds=0) for each in checks]
        timed = timed.with_data(name=f"{data.name}, standardized")
        ours = settings.series if settings.backends or not settings.baseline else []
        groups.append(replace(_group(timed, *users, *ours), suite="race"))
    return groups


def _require_plain_regression(settings: Settings, data: Dataset | None) -> None:
    is_plain = data is None or data.weights is None and data.y.ndim == 1
    if not is_plain or not settings.objective.is_least_squares or settings.objective.l2:
        raise ValueError(
            "train(X, y, method) cannot be told of a model, a loss, a penalty, weights or further "
            "targets, so a solver is checked only on plain linear regression"
        )


def _group(problem: Problem, *contenders: Contender) -> Group:
    data, method, dtype = problem.data, problem.method, problem.dtype
    return Group("agreement", data, method, contenders, dtype, problem.objective, from_host=True)


def _exact_for(users: list[Contender], problem: Problem) -> Problem:
    """For gluon, whose Trainer rounds 1/batch to float32, make each batch a power of two long."""
    rounds = any(registration(user.worker).rounds_settings for user in users)
    if not rounds or problem.dtype != "float64" or problem.method.name != SGD.name:
        return problem
    rows = len(problem.data.y)
    size = int(power_of_two(problem.sgd.rows_per_batch(rows)))
    whole, rest = divmod(rows, size)
    data = spaced_rows(problem.data, whole * size + (rest and int(power_of_two(rest))))
    return replace(problem, data=data).with_method(batch_size=size)


def _check(solver: Solver, problem: Problem) -> tuple[Record, Trial | None]:
    (record,) = _group(problem, solver.contender).blank_records(problem.data, host_label())
    problem = problem.as_given  # the key stays that of the standardized data, which baselines have
    try:
        fit = solver.fit(problem)
    except (SolverError, Unavailable) as error:
        record.verdict = "unavailable" if isinstance(error, Unavailable) else "failed"
        record.reason = str(error)
        return record, None
    trial = Trial(problem, parameters_of(fit))
    vars(record).update(asdict(problem.judge.judge(problem.method, fit, ours=False)))
    record.status, record.epochs, record.first_seconds = fit.status, fit.epochs, solver.seconds
    if problem.features <= RECORDED_FEATURES and np.isfinite(trial.parameters).all():
        record.parameters = trial.parameters.tolist()
    if record.verdict == "disagree" and isinstance(problem.method, SGD):
        _allow_stock_ways(record, trial)
    return record, trial


def _allow_stock_ways(record: Record, trial: Trial) -> None:
    """The tolerance stays as it is: only the replay changes, by exactly what the framework does."""
    problem = trial.problem
    for way in stock_ways(problem.sgd):
        error = problem.judge.error(trial.parameters, replay(problem, Behaviour.of(way.behaviour)))
        if error <= problem.expected.tolerance:
            record.verdict, record.reason, record.digits = "agree", "", digits(error)
            record.note = f"{way.note}; it is held to a replay that does the same"
            return


def _diagnose(solver: Solver, failed: Trial, probed: bool) -> Diagnosis:
    method = sgd_diagnosis if isinstance(failed.problem.method, SGD) else closed_form_diagnosis
    try:
        with np.errstate(all="ignore"):
            diagnosis: Diagnosis = method.diagnose(solver, failed, probed)
    except SolverError as error:
        return Diagnosis((), f"The cause is not known, as it failed on a further probe: {error}")
    return diagnosis
