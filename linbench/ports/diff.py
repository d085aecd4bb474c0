"""Comparing two unmodified training scripts."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.scripts import Doubt
from linbench.ports.diff_result import DISAGREE, INCONCLUSIVE, Diff
from linbench.ports.diff_verdict import judge
from linbench.ports.recording.stream import Sharing
from linbench.ports.scripts.attempt import attempt
from linbench.ports.scripts.process import Unaligned
from linbench.ports.scripts.script import Script
from linbench.workers.environments import Environment
from linbench.workers.pool import Pool

SIDES = ("old", "new")
File = str | os.PathLike[str]
Sharings = tuple[Sharing, Sharing]


def diff_scripts(
    files: tuple[File, File],
    arguments: tuple[Sequence[str], Sequence[str]],
    environments: Mapping[str, Environment],
    steps: int | None,
    time_limit: float,
) -> Diff:
    if others := sorted(set(environments) - set(SIDES)):
        raise ValueError(f"a diff's environments are labelled old and new, not {others[0]!r}")
    if steps is not None and steps < 1:
        raise ValueError(f"steps must be at least 1, not {steps}")
    if not 0 < time_limit < 1e6:
        raise ValueError(f"the time limit must be a positive number of seconds, not {time_limit}")
    old, new = (
        Script.at(file, name, given, environments.get(side))
        for side, file, name, given in zip(SIDES, files, _names(files), arguments, strict=True)
    )
    with closing(Pool()) as pool:
        return _Comparison((old, new), pool, time.monotonic() + time_limit, steps).result()


def _names(files: tuple[File, File]) -> list[str]:
    """As short as tells them apart."""
    for names in ([Path(file).name for file in files], list(map(str, files))):
        if names[0] != names[1]:
            return names
    return [f"the {side} {Path(files[0]).name}" for side in SIDES]


@dataclass
class _Outcome:
    diff: Diff
    sharings: Sharings
    doubt: Doubt | None = None
    step: int = 0  # where they parted
    shuffled: list[list[int]] = field(default_factory=list)  # the sizes of each one's new orders


@dataclass
class _Comparison:
    scripts: tuple[Script, Script]
    pool: Pool
    deadline: float
    steps: int | None

    def result(self) -> Diff:
        """Where the sharing of draws may be at fault, other ways of sharing them are tried."""
        best = self._outcome((Sharing(), Sharing()), self.steps)
        tried = {best.sharings}
        while untried := [each for each in _other_sharings(best) if each not in tried]:
            tried.add(untried[0])
            outcome = self._outcome(untried[0], self.steps)
            is_cured = outcome.doubt is not best.doubt and outcome.step == best.step
            if outcome.diff.steps >= best.step and (is_cured or not 0 < outcome.step <= best.step):
                best = outcome
        if best.doubt is Doubt.ROWS and any(best.shuffled):
            return self._without_shuffling(best)
        return best.diff

    def _outcome(self, sharings: Sharings, steps: int | None) -> _Outcome:
        try:
            with attempt(self.scripts, sharings, self.pool, self.deadline) as (run, start):
                diff, doubt = judge(run, steps)
                shuffled = [run.evidence.old.at.shuffled, run.evidence.new.at.shuffled]
                return _Outcome(replace(diff, start=start), sharings, doubt, run.parted, shuffled)
        except Unaligned as error:
            names = [script.name for script in self.scripts]
            return _Outcome(Diff(names[0], names[1], reason=str(error)), sharings)

    def _without_shuffling(self, shuffled: _Outcome) -> Diff:
        """The replay that shows whether the order of the rows is what differs."""
        old, new = (replace(each, unshuffled=True) for each in shuffled.sharings)
        plain = self._outcome((old, new), shuffled.step + 1)
        if plain.diff.stage is Stage.DATA and plain.step <= shuffled.step:
            return plain.diff
        theirs, ours = map(set, shuffled.shuffled)
        if plain.diff.steps < shuffled.step or theirs == ours:
            reason = (
                f"At step {shuffled.step} both shuffle, but could not be given the same rows. If "
                "they split their data in different ways, let both load one saved split."
            )
            reason = plain.diff.reason if plain.diff.steps < shuffled.step else reason
            unknown = {"step": None, "stage": None}
            return replace(shuffled.diff, verdict=INCONCLUSIVE, reason=reason, **unknown)  # type: ignore[arg-type]
        cause = _shuffling_cause(shuffled.step, bool(theirs - ours), shuffled.diff.old)
        found = replace(shuffled.diff, verdict=DISAGREE, step=shuffled.step, stage=Stage.DATA)
        reason = "Run again with every shuffle left out, they take the same batches."
        return replace(found, causes=[cause], reason=reason)


def _other_sharings(outcome: _Outcome) -> Iterator[Sharings]:
    old, new = outcome.sharings
    if outcome.doubt is Doubt.MASKS:
        yield old, replace(new, mirrored=True)
    if outcome.doubt is Doubt.ROWS and set(outcome.shuffled[0]) & set(outcome.shuffled[1]):
        repeats = [len(set(sizes)) < len(sizes) for sizes in outcome.shuffled]
        if any(repeats):
            old, new = replace(old, skips_unused=True), replace(new, skips_unused=True)
            yield old, new
        if outcome.step > 1 or repeats[1]:
            yield old, replace(new, undoes_last=True)
        if outcome.step > 1 or repeats[0]:
            yield replace(old, undoes_last=True), new


def _shuffling_cause(step: int, old_shuffles: bool, old_name: str) -> Cause:
    does, does_not = (old_name, "it") if old_shuffles else ("it", old_name)
    when = "the rows" if step == 1 else "the rows anew for each epoch"
    text = f"its shuffling differs: {does} shuffles {when}, and {does_not} does not"
    fix = f"shuffle {when}" if old_shuffles else f"do not shuffle {when}"
    return Cause("shuffling", Stage.DATA, text, fix)
