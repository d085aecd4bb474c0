"""The other script's next parameters, lent for one pass.

Two Adams whose stock epsilons differ take slightly different steps, which the next forward pass
would magnify. So that pass is made at the leader's parameters, and then they are given back.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.recording.recorder import Recorder


@dataclass
class Loan:
    recorder: Recorder
    parameters: list[Any]
    before: list[Host]  # the update
    lent: list[Host]
    own: list[Host] = field(default_factory=list)

    def offer(self) -> None:
        """At each use of a parameter. It is taken up once the script has made its whole update."""
        if self.own:
            return
        own = []
        for parameter, before, lent in zip(self.parameters, self.before, self.lent, strict=True):
            own.append(self.recorder.to_host(parameter))
            if np.array_equal(own[-1], before) and not np.array_equal(lent, before):
                return
        self.own = own
        for parameter, lent in zip(self.parameters, self.lent, strict=True):
            self.recorder.write(parameter, lent)

    def settle(self) -> bool:
        """Whether it was taken up. Whatever the script has changed since is kept."""
        for parameter, own, lent in zip(self.parameters, self.own, self.lent, strict=False):
            self.recorder.write(parameter, own + (self.recorder.to_host(parameter) - lent))
        return bool(self.own)
