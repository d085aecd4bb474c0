"""Why two scripts parted: the first stage that differs, and what reproduces the difference."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.data import batch_cause, scaling_cause, side_input_cause
from linbench.ports.causes.factors import Scales, nominal_cause, scaled_causes
from linbench.ports.causes.history import History
from linbench.ports.causes.identify import identify
from linbench.ports.causes.losses import Form, loss_causes
from linbench.ports.causes.measured_loss import MeasuredLoss, measure_loss, possible_targets
from linbench.ports.causes.model import bias_causes, first_layer_apart, unpadded_batch
from linbench.ports.causes.rules import Coordinates
from linbench.ports.causes.updates import Updates, optimizer_text
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Graph, Parameter, Role
from linbench.ports.scripts.lockstep import Lockstep
from linbench.ports.scripts.values import arranged_like, common_values, is_close, norm


class Doubt(Enum):
    """A difference that may come from how the randomness was shared, not from the scripts."""

    ROWS = auto()
    MASKS = auto()


@dataclass(frozen=True)
class Finding:
    stage: Stage
    causes: list[Cause] = field(default_factory=list)
    evidence: str = ""  # what is known, where no cause is
    doubt: Doubt | None = None

    @classmethod
    def of(cls, causes: list[Cause]) -> Finding:
        return cls(causes[0].stage, causes)


def learning_alone(run: Lockstep, old: Graph, new: Graph) -> list[tuple[Graph, Parameter]]:
    """The parameters without a partner that have a gradient. A bias before BatchNorm has none."""
    alone = []
    for graph, parameter in run.alignment.unpaired(old, new):
        largest = max(norm(p.gradient) / p.gradient.size**0.5 for p in graph.parameters.values())
        if norm(parameter.gradient) / parameter.gradient.size**0.5 > 1e-4 * largest:
            alone.append((graph, parameter))
    return alone


class Diagnosis:
    def __init__(self, run: Lockstep) -> None:
        self.run, self.evidence = run, run.evidence
        self.old, self.new = run.evidence.old, run.evidence.new
        self.pairs = run.alignment.pairs(self.old, self.new)
        self.tolerance = run.precision.tolerance
        self.losses: list[MeasuredLoss | None] = [None, None]

    @np.errstate(all="ignore")
    def finding(self) -> Finding:
        stages = [self._gradient, self._update]
        if not self.evidence.is_split:
            stages = [self._data, self._model, self._loss, *stages]
        return next(found for stage in stages if (found := stage()))

    def _data(self) -> Finding | None:
        old, new, tolerance = self.old, self.new, self.tolerance / 5
        if not self.evidence.relation and (cause := side_input_cause(old, new, self.tolerance)):
            return Finding.of([cause])
        if (
            arranged_like(old.batch, new.batch, tolerance) is not None
            or unpadded_batch(old, new, tolerance) is not None
        ):
            return None
        # The first layer may be handed its input padded, or one-hot, or with the rows reordered.
        common = common_values(old, new, tolerance)
        if self.evidence.relation or any(entry.op is not Op.CONSTANT for entry, _ in common):
            return None
        cause = batch_cause(old, new, self.evidence.following, self.evidence.step, self.tolerance)
        if cause:
            return Finding.of([cause])
        spreads = [f"{g.batch.shape}, mean {g.batch.mean():.4g}" for g in (new, old)]
        evidence = f"Its batch is {spreads[0]}; {old.script}'s is {spreads[1]}."
        return Finding(Stage.DATA, evidence=evidence, doubt=Doubt.ROWS)

    def _model(self) -> Finding | None:
        old, new, tolerance = self.old, self.new, self.tolerance / 5
        alone = learning_alone(self.run, old, new)
        if not alone and (self.evidence.relation or self._outputs_agree(tolerance)):
            return None
        if biases := list(bias_causes(old, new, alone, tolerance)):
            return Finding.of(biases[:1])
        found = first_layer_apart(old, new, tolerance)
        if found.cause:
            return Finding.of([found.cause])
        if found.only_masks and old.at.repeats != new.at.repeats:
            who = "it" if new.at.repeats else old.script
            text = f"{who} draws the same dropout mask at every step"
            fix = "split a new key for each step, or fold the step's number into the key"
            return Finding.of([Cause("dropout", Stage.MODEL, text, fix)])
        if not alone and self._outputs_agree(self.tolerance):
            return None
        return Finding(Stage.MODEL, [], found.place, Doubt.MASKS if found.only_masks else None)

    def _outputs_agree(self, tolerance: float) -> bool:
        return arranged_like(self.old.outputs, self.new.outputs, tolerance) is not None

    def _loss(self) -> Finding | None:
        old, new, tolerance = self.old, self.new, 3 * self.tolerance
        theirs = measure_loss(old, possible_targets(old) + possible_targets(new), tolerance)
        likely = [theirs.targets] if theirs else []
        ours = measure_loss(new, likely + possible_targets(new) + possible_targets(old), tolerance)
        self.losses = [theirs, ours]
        if theirs and ours:
            if causes := loss_causes(theirs.loss, ours.loss, old.script):
                return Finding.of(causes)
            if not self.evidence.relation and not is_close(theirs.targets, ours.targets, tolerance):
                return Finding.of([self._target_cause(theirs.targets, ours.targets)])
        if self.evidence.relation or (theirs and ours) or self._is_alike(-1) or self._frozen():
            return None
        known = [each.loss.form if each else "not one that is known" for each in (ours, theirs)]
        evidence = (
            f"The outputs agree. Its loss is {new.at.loss:.6g}, and is {known[0]}; "
            f"{old.script}'s is {old.at.loss:.6g}, and is {known[1]}."
        )
        return Finding(Stage.LOSS, evidence=evidence)

    def _target_cause(self, theirs: Host, ours: Host) -> Cause:
        if cause := scaling_cause(theirs, ours, "targets", self.old.script, self.tolerance):
            return cause
        count = (theirs != ours).any(axis=1).sum()
        text = (
            f"it gives {count} of the batch's {len(ours)} rows other targets than {self.old.script}"
        )
        return Cause("targets", Stage.DATA, text, "shuffle and index rows and targets together")

    def _is_alike(self, tensor: int) -> bool:
        """Whether one tensor's gradients point the same way."""
        theirs, ours = (parameter.gradient for parameter in self.pairs[tensor])
        is_telling = bool(theirs.size > 1 and theirs.any() and ours.any())
        return is_telling and is_close(theirs / norm(theirs), ours / norm(ours), self.tolerance)

    def _frozen(self) -> list[Cause]:
        """Tensors that one script leaves where they are, for want of a gradient or of an update."""
        journal = self.run.journal.read()[self.run.parted - 1 :]
        moves = np.abs(journal["moves"]).max(axis=0)
        is_still = np.array([np.bincount(self.run.journal.tensors, side) == 0 for side in moves])
        has_none = (journal["norms"] == 0).all(axis=0)
        graphs, causes = (self.old, self.new), []
        for side, other in ((1, 0), (0, 1)):
            who, trains = ("it", self.old.script) if side else (self.old.script, "it")
            detached = has_none[side] & ~has_none[other]
            skipped = is_still[side] & ~is_still[other] & ~is_still[side].all()
            chosen = np.flatnonzero(detached | skipped)
            if len(chosen):
                places = self.run.sides[side].places
                names = ", ".join(graphs[side].parameters[places[i]].name for i in chosen[:6])
                how = (
                    "frozen or detached, with no gradient"
                    if detached.any()
                    else "frozen, out of the update"
                )
                text = f"{who} leaves {names} {how}, where {trains} trains them"
                fix = (
                    "look for detach, stop_gradient, requires_grad or grad_req, and at what the "
                    "optimizer is given"
                )
                causes.append(Cause("frozen parameters", Stage.GRADIENT, text, fix))
        return causes

    def _gradient(self) -> Finding | None:
        if causes := self._frozen():
            return Finding.of(causes)
        if self.evidence.relation:
            return None
        names = [new.name for i, (_, new) in enumerate(self.pairs) if not self._is_alike(i)]
        evidence = f"The gradients differ in {', '.join(names[::-1][:6]) or 'their lengths'}."
        return Finding(Stage.GRADIENT, evidence=evidence)

    def _update(self) -> Finding:
        old_name, rows = self.old.script, self.run.journal.read()["rows"][:, 0]
        scales = self._scales(int(rows[0]))
        # In the units of a mean loss, in which settings have their usual values.
        units = [scales.rows if is_summed else 1 for is_summed in scales.summed]
        histories = [each.over(unit) for each, unit in zip(self._histories(), units, strict=True)]
        periods = sorted({self.run.parted - 1, int(np.argmin(rows)) + 1} - {0, 1})
        theirs = identify(histories[0], periods)
        ours = identify(histories[1], periods, [theirs.rule] if theirs else [])
        if not (theirs and ours) and (cause := self._rates_by_tensor(histories)):
            return Finding.of([cause])
        if not theirs or not ours:
            known = [optimizer_text(each.rule) if each else "not known" for each in (ours, theirs)]
            return self._unexplained(f"Its rule is {known[0]}; {old_name}'s is {known[1]}.")
        old = Updates(theirs.rule, theirs.rates, histories[0]).over(1 / units[0])
        new = Updates(ours.rule, ours.rates, histories[1]).over(1 / units[1])
        causes = scaled_causes(old, new, scales, old_name)
        # A stock epsilon was allowed for, or is too slight to be measured beside another cause.
        if self.run.slack or len(causes) > 1:
            stock = max(theirs.rule.epsilon, ours.rule.epsilon) <= 4e-7
            causes = [cause for cause in causes if cause.name != "epsilon" or not stock]
        short, nominal = int(rows[self.run.parted - 1]), int(rows[0])
        if short < nominal and self.evidence.relation:
            powers = new.rule.divides_by_rows - old.rule.divides_by_rows
            factor = self.evidence.relation.factor / scales.factor
            factor *= (nominal / short) ** powers
            if math.isclose(max(factor, 1 / factor), nominal / short, rel_tol=1e-3):
                sizes = f" ({nominal} against {short} rows)"
                causes.insert(0, nominal_cause(factor < 1, old_name, sizes))
        evidence = f"Both follow {optimizer_text(old.rule)} in the values that were sampled."
        return Finding.of(causes) if causes else self._unexplained(evidence)

    def _unexplained(self, rules: str) -> Finding:
        """Each pass's gradients point the same way, but no optimizer accounts for the step."""
        if self.run.factors:
            first, then = self.run.factors
            evidence = (
                f"Its gradient is {first:.4g} times {self.old.script}'s on one batch and "
                f"{then:.4g} times on another, as when only one mean counts padding or weights."
            )
            return Finding(Stage.LOSS, evidence=evidence)
        if len(self.run.cleared) == 1:
            evidence = (
                f"The step takes several passes, but {self.run.cleared[0]} begins the last one "
                "with no gradient, as when it is zeroed between them."
            )
            return Finding(Stage.GRADIENT, evidence=evidence)
        evidence = "The backward passes agree, so it comes later: in clipping, or in the optimizer."
        return Finding(Stage.UPDATE, evidence=f"{evidence} {rules}")

    def _rates_by_tensor(self, histories: list[History]) -> Cause | None:
        """Each tensor's step is the other's times a factor, as with parameter groups."""
        step, history = self.run.parted - 1, histories[1]
        theirs, ours = (each.moves[step] for each in histories)
        tensors = history.coordinates.tensors
        factors = np.nan_to_num(
            np.bincount(tensors, theirs * ours) / np.bincount(tensors, theirs**2), nan=1
        )
        apart = np.flatnonzero(abs(factors - 1) > 10 * self.tolerance)
        misfit = (ours - factors[tensors] * theirs) * history.weights[step]
        if not 0 < len(apart) < len(factors) or not history.is_within(misfit):
            return None
        told = ", ".join(f"{factors[i]:.4g} for {self.pairs[i][1].name}" for i in apart[:4])
        text = (
            f"some parameters have another learning rate than in {self.old.script}, by a factor "
            f"of {told}"
        )
        return Cause(
            "rate factor",
            Stage.UPDATE,
            text,
            "look at the optimizer's parameter groups, or lr_mult",
        )

    def _scales(self, rows: int) -> Scales:
        first = next(iter(self.run.relations.values()))
        graphs, losses = (self.old, self.new), self.losses
        old, new = (
            m.is_summed if m else g.at.loss_is_vector for g, m in zip(graphs, losses, strict=True)
        )
        divides = self.old.at.loss_is_vector, self.new.at.loss_is_vector
        is_squared = bool(losses[0] and losses[0].loss.form is Form.SQUARED)
        return Scales(
            first.factor, rows, self.old.outputs.shape[1], (old, new), is_squared, divides
        )

    def _histories(self) -> list[History]:
        """A penalty in one loss is moved to its optimizer, so that both are told alike."""
        journal, tensors = np.array(self.run.journal.read()), self.run.journal.tensors
        finite = np.isfinite(journal["moves"]).all(axis=(1, 2))
        journal = journal[: max(self.run.parted, int(np.argmin(np.append(finite, False))))]
        first = self.run.old.first
        roles = np.array([first.parameters[place].role for place in self.run.old.places])[tensors]
        coordinates = Coordinates(tensors, roles != Role.SHIFT, roles == Role.SHIFT)
        if Role.WEIGHT in roles:
            coordinates = replace(coordinates, is_weight=roles == Role.WEIGHT)
        assert self.evidence.relation
        extra = np.array(self.evidence.relation.penalties)[tensors]  # the new loss's
        penalties = np.minimum(extra, 0) / -self.evidence.relation.factor, np.maximum(extra, 0)
        histories = []
        for side, penalty in enumerate(penalties):
            values, gradients, moves, norms, rows = (
                journal[name][:, side] for name in ("values", "gradients", "moves", "norms", "rows")
            )
            gradients = gradients - penalty * values
            eps = self.run.precision.eps
            histories.append(
                History(values, gradients, moves, norms, rows, coordinates, self.tolerance, eps)
            )
        return histories
