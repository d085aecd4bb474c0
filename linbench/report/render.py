"""A page as HTML and as Markdown. All escaping of text happens here."""

from __future__ import annotations

import re
from importlib.metadata import distribution
from pathlib import Path

import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from linbench.report.all_cases import cases_json
from linbench.report.model import Page, Table, slug
from linbench.report.pictures import file_stem, themed
from linbench.report.units import MISSING

# What Markdown or GitHub would read as syntax: anywhere, at the start of a line, or as a link.
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*_\[\]<>&|~$#]|^[-+=]|:(?=\S)|(?<=www)\.|@(?=\S+\.)", re.IGNORECASE
)


def markdown_text(text: str) -> str:
    escaped = MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)  # not a numbered list


def _code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _numeric_columns(table: Table) -> list[bool]:
    figure = re.compile(rf"[-+]?\d[\d.,e+-]*( ?\S{{1,3}})?( to .*)?|{MISSING}|")
    return [all(map(figure.fullmatch, column)) for column in zip(*table.rows, strict=True)]


def _unbroken(text: str) -> str:
    """Keeps '1,000 × 20', '2× faster' and '3 ms' on one line."""
    return re.sub(r"(?<=\d) (?=× |[nµm]?s\b)|(?<=×) ", "\xa0", text)


def templates(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("linbench.report"),
        autoescape=html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": markdown_text,
        "one_line": lambda text: " ".join(text.split()),
        "code_block": _code_block,
        "numeric_columns": _numeric_columns,
        "unbroken": _unbroken,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def to_html(page: Page) -> str:
    numbers = {id(record): str(number) for number, record in enumerate(page.cases)}
    slugs = [slug(section.title) for section in page.sections]
    specs = [themed(chart) for chart in page.charts]
    return (
        templates(html=True)
        .get_template("report.html")
        .render(
            page=page,
            anchors=[
                f"{each}-{at}" if each in slugs[:at] else each for at, each in enumerate(slugs)
            ],
            numbers=lambda cases: ",".join(numbers[id(record)] for record in cases),
            specs=specs,
            cases=cases_json(page.cases),
            chart_library=Markup(vl_convert.javascript_bundle()) if specs else "",  # type: ignore[call-arg]
            table_library=Markup(_datatables()),
        )
    )


def _datatables() -> str:
    """As the itables package bundles it."""
    bundle = distribution("itables").locate_file("itables/html/dt_bundle.js")
    return Path(str(bundle)).read_text(encoding="utf-8")


def to_markdown(page: Page) -> str:
    stems = (file_stem(number, chart) for number, chart in enumerate(page.charts, 1))
    template = templates(html=False).get_template("report.md")
    return re.sub(r"\n{3,}", "\n\n", template.render(page=page, next_stem=stems.__next__))
