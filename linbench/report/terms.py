"""What the report's words and data sets mean, for a reader who has only the page."""

from __future__ import annotations

import re
from collections.abc import Iterable

from linbench.report.model import Section, Table

TERMS = {
    "reference": "A slow, exact solver that shares no code with the others.",
    "closed form": "Solving for the least-squares parameters directly.",
    "SGD": "Stochastic gradient descent: small steps, each on a batch of rows. An epoch visits "
    "every row once, and the learning rate scales the steps.",
    "relu units": "The width of a network's hidden layer, and its activation, max(0, x).",
    "tuned": "The fastest way that we know to write the fit. Numba has no other style.",
    "probe": "A small problem made to bring out the usual mistakes in a solver.",
    "condition": "How much the problem can magnify rounding: 1e8 can cost eight digits.",
    "textbook": "What introductory courses on linear regression claim, with their figures.",
    "generated": "Random normal columns.",
    "correlated": "Random columns, off centre and, unless stated, strongly correlated.",
    "resampled": "Rows drawn again and again from a real table, to the size shown.",
    "plane": "Points scattered about a plane, as line's are about a line.",
    "rand": "The RAND Health Insurance Experiment.",
    "dummy_trap": "rand, with one more column that depends exactly on others.",
    "diabetes": "Efron, Hastie, Johnstone and Tibshirani's patients (2004).",
    "longley": "Longley's nearly collinear economic series (1967).",
    "linnerud": "Exercises and body measures, from Tenenhaus (1998).",
    "breast_cancer": "Wolberg, Street and Mangasarian's Wisconsin diagnostic data.",
    "wine": "Forina and others' wine recognition data.",
    "digits": "Alpaydin and Kaynak's handwritten digits, of which some rows may be taken. "
    "As a figure: how many digits of the parameters are correct.",
    "oneDAL": "Intel's library, through its extension for scikit-learn.",
    "Ridge": "scikit-learn's, as are LinearRegression and the SGD and MLP estimators.",
    "gels": "LAPACK's QR routine, which assumes independent columns.",
}


def terms_section(sections: Iterable[Section]) -> Section:
    """Only the terms that those sections use."""
    text = ""
    for section in sections:
        cells = [cell for table in section.tables for row in table.rows for cell in row]
        text += " ".join(["", *section.paragraphs, *cells])
    rows = [[term, meaning] for term, meaning in TERMS.items() if re.search(rf"\b{term}\b", text)]
    return Section(
        "Words and data sets", tables=[Table("What they mean here", ["Term", "Meaning"], rows)]
    )
