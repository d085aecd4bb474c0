"""What `linbench.fit` returns. A worker imports this, so the rest is imported on use."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linbench.fits.described import Described

if TYPE_CHECKING:
    import pandas as pd

    from linbench.views.notebook import Shown


@dataclass(eq=False, repr=False)
class Fit(Described):
    """A fitted model, in the units of the user's data."""

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By term: coef, std_err, t, p, and the interval from low to high.

        Raises ValueError, with the reason, where standard errors are not defined.
        """
        import pandas as pd

        from linbench.fits.summary import COLUMNS, summary_rows

        frame = pd.DataFrame(summary_rows(self, level))
        index = ["target", "term"] if len(self.outputs) > 1 else "term"
        return frame.set_index(index)[list(COLUMNS)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, for `linbench.load_fit` and `linbench predict`. A folder gets a fit.json."""
        from linbench.fits.saving import fit_file, to_text

        fit_file(Path(path)).write_text(to_text(self), encoding="utf-8")

    def plot(self, X: Any = None, y: Any = None) -> Shown:
        """The coefficients and any loss curve; or, given data, the fit against it."""
        from linbench.report.model import Section
        from linbench.views.fit import fit_charts
        from linbench.views.notebook import Shown

        return Shown(Section("", charts=fit_charts(self, X, y)))

    def _repr_html_(self) -> str:
        from linbench.views.fit import fit_section
        from linbench.views.notebook import inline_html

        return inline_html(fit_section(self))
