"""The command line. It exits 1 on a disagreement, failure or regression, and 2 on bad input."""

from __future__ import annotations

import io
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from linbench import __version__
from linbench.cli.backends import backends
from linbench.cli.compare import compare
from linbench.cli.diff import diff
from linbench.cli.fit import fit
from linbench.cli.predict import predict
from linbench.cli.report import report
from linbench.cli.run import check, run, study

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Command(TyperCommand):
    """Refuses a repeat of an option that takes one value, of which the last would win unseen."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise ValueError(f"{option.opts[0]} takes one value, but was given {count} times")
        return super().parse_args(ctx, args)


for command in (run, check, diff, fit, predict, study, report, compare, backends):
    app.command(cls=Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"linbench {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fit one model in several frameworks, check that they agree, and time them."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may lie outside its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="linbench")
    except Exception as error:
        from linbench.solvers.backend import Unavailable
        from linbench.solvers.result import DivergenceError
        from linbench.workers.messages import WorkerError

        bad_input = isinstance(
            error, ValueError | Unavailable | DivergenceError | OSError | MemoryError
        )
        if not bad_input and not isinstance(error, WorkerError):
            raise
        print(f"error: {str(error) or type(error).__name__}", file=sys.stderr)
        sys.exit(2 if bad_input else 1)
