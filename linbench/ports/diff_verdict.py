"""From two scripts' run in step to a verdict. What may be our own doing is inconclusive."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.data import dropped_cause
from linbench.ports.causes.scripts import Diagnosis, Doubt, Finding, learning_alone
from linbench.ports.causes.statistics import NEVER_LEARNT, running_mean_causes, unlearnt_causes
from linbench.ports.diff_result import AGREE, DISAGREE, Curves, Diff
from linbench.ports.scripts.alignment import has_twins
from linbench.ports.scripts.attempt import unpaired_reason
from linbench.ports.scripts.graph import Role
from linbench.ports.scripts.lockstep import End, Lockstep

MOST_POINTS = 200  # on a curve
TOO_SLIGHT = 20  # tolerances: an unexplained difference below this may yet be rounding
REPLAYED = "Replaying that reproduces the numbers."


def judge(run: Lockstep, limit: int | None) -> tuple[Diff, Doubt | None]:
    old, new = run.old.first, run.new.first
    statistics = running_mean_causes(old, new, run.precision.tolerance)
    if statistics or learning_alone(run, old, new):
        run.run(1)
        is_own = statistics and not run.parted  # no step shows it
        run.parted = min(run.steps, 1)
        run.run(limit)
        if is_own and run.parted:
            return _parted(run, Finding.of(statistics))
    else:
        run.run(limit)
    if run.parted:
        finding = Diagnosis(run).finding()
        if not (run.is_last and finding.stage is Stage.UPDATE and not finding.causes):
            return _parted(run, finding)
        run.steps -= 1  # it may have loaded a checkpoint, or converted its parameters
    if run.steps and (unlearnt := unlearnt_causes(run.old, run.new)):
        found = {"step": 1, "stage": Stage.MODEL, "causes": unlearnt}
        return replace(_covering(run), verdict=DISAGREE, **found), None  # type: ignore[arg-type]
    return _together(run), None


def _parted(run: Lockstep, finding: Finding) -> tuple[Diff, Doubt | None]:
    diff = _covering(run)
    if obstacle := _obstacle(run, finding):
        diff.reason = (
            f"They differ at step {run.parted}, but {obstacle}. {finding.evidence}".strip()
        )
        is_paired = not learning_alone(run, run.evidence.old, run.evidence.new)
        return diff, finding.doubt if is_paired else None
    unknown = f"No known cause reproduces its numbers. {finding.evidence}"
    found = {"step": run.parted, "stage": finding.stage, "causes": finding.causes}
    reason = REPLAYED if finding.causes else unknown
    return replace(diff, verdict=DISAGREE, reason=reason, **found), finding.doubt  # type: ignore[arg-type]


def _obstacle(run: Lockstep, finding: Finding) -> str:
    old, new = run.evidence.old, run.evidence.new
    names = {cause.name for cause in finding.causes}
    alone = [parameter for _, parameter in learning_alone(run, old, new)]
    if any(each.role is Role.WEIGHT for each in alone) and not names & {"padding", "pooling"}:
        return unpaired_reason(old, new)
    if names - {"targets"}:
        return ""
    if alone:
        return unpaired_reason(old, new)
    unshared = set(old.at.unshared) ^ set(new.at.unshared)
    if unshared and finding.stage is not Stage.UPDATE:
        return f"some randomness cannot be shared: {', '.join(sorted(unshared))}"
    if names:
        return ""
    if finding.doubt is Doubt.MASKS:
        return "they could not be given the same dropout masks"
    if finding.stage is Stage.MODEL and (has_twins(old) or has_twins(new)):
        return "weights of one shape on one input may have been paired wrongly"
    if run.precision.eps > 1e-6 or any(g.last_layer.value.dtype == "float16" for g in (old, new)):
        return "half precision rounds too much to tell"
    follows_slack = 0 < run.first_slack < run.evidence.step
    if follows_slack and not (old.at.was_led or new.at.was_led) and not run.evidence.relation:
        return "that may come of Adam's epsilon, which acts differently in the two"
    slight = 500 if run.evidence.is_split else TOO_SLIGHT
    if run.gap < slight * run.precision.tolerance and finding.stage in (
        Stage.MODEL,
        Stage.GRADIENT,
    ):
        return f"only by {run.gap:.1e}, which no known cause explains and rounding might"
    return ""


def _together(run: Lockstep) -> Diff:
    diff = _covering(run)
    if run.end is End.FAILED or (run.end is End.TIME_LIMIT and not run.steps):
        agreed = f"The first {run.steps:,} steps agree, but " if run.steps else ""
        return replace(diff, reason=agreed + run.failure)
    if not run.has_moved:
        return replace(diff, reason="no step was seen to change a parameter in either script")
    if run.end is End.ONE_ENDED:
        return replace(
            diff, verdict=DISAGREE, step=run.passed + 1, stage=Stage.DATA, causes=[_ending(run)]
        )
    notes = {
        End.TIME_LIMIT: "The time limit ended the comparison; later steps are unchecked.",
        End.STEP_LIMIT: "The limit on steps ended the comparison; later steps are unchecked.",
        End.DIVERGED: f"Both diverge after step {run.steps:,}: their gradients are not finite.",
    }
    diff.notes += [notes[run.end]] if run.end in notes else []
    return replace(diff, verdict=AGREE)


def _ending(run: Lockstep) -> Cause:
    going = run.new if run.old.has_ended else run.old
    if going.rows < len(going.first.batch):
        return dropped_cause(going is run.old, run.old.name, going.rows)
    ends, goes = (run.old.name, "it") if going is run.new else ("it", run.old.name)
    text = f"{ends} ends after {run.passed:,} steps, where {goes} goes on"
    fix = f"train for as many epochs, or compare only the first with --steps {run.passed}"
    return Cause("number of steps", Stage.DATA, text, fix)


def _covering(run: Lockstep) -> Diff:
    diff = Diff(run.old.name, run.new.name, steps=run.steps, curves=_curves(run))
    if run.first_slack and run.first_slack != run.parted:
        diff.notes.append(
            "Adam's epsilon acts differently in the two, which shows only where a gradient is "
            "nearly zero. That is allowed for, and so an epsilon below 1e-6 may go unseen."
        )
    if run.flips:
        diff.notes.append(
            f"In {run.flips:,} of the steps a unit lay at a ReLU's kink, or tied in a pooling, and "
            "went the other way. That is allowed for."
        )
    old, new = run.old.first, run.new.first
    learning = [parameter for _, parameter in learning_alone(run, old, new)]
    idle = [p.name for _, p in run.alignment.unpaired(old, new) if p not in learning]
    remarks = [set(side.process.remarks) - NEVER_LEARNT.keys() for side in run.sides]
    for side, own, others in zip(run.sides, remarks, remarks[::-1], strict=True):
        diff.notes += [f"{side.name} {remark}." for remark in sorted(own - others)]
    if idle and not run.parted:
        diff.notes.append(f"Only one script has {', '.join(idle)}, which has no gradient.")
    return diff


def _curves(run: Lockstep) -> Curves:
    journal = run.journal.read()[: run.steps]
    spaced = np.linspace(0, len(journal) - 1, min(len(journal), MOST_POINTS)).round().astype(int)
    chosen = np.union1d(spaced, np.array([run.parted - 1] if run.parted else [], int))
    chosen = chosen[chosen < len(journal)]
    names = [run.new.first.parameters[place].name for place in run.new.places]
    return Curves(
        chosen + 1, np.array(journal["loss"][chosen]), np.array(journal["errors"][chosen]), names
    )
