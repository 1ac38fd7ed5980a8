"""`toolpickr check`."""

from enum import StrEnum
from typing import Annotated

import typer

from ..evaluation import check
from ..evaluation.checking.run import PROVIDER_FORMATS
from ..evaluation.report import ROWS
from .catalogs import load_catalog
from .options import CatalogArgument, JsonOption, listed


class FailOn(StrEnum):
    error = "error"
    warning = "warning"
    never = "never"


def check_catalog(
    catalog: CatalogArgument,
    as_json: JsonOption = False,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help=f"A provider that must take each schema. The default is {','.join(PROVIDER_FORMATS)}.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Check schemas for providers' strict mode.")
    ] = False,
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="The least finding that makes the exit status 1.")
    ] = FailOn.error,
    rows: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many rows to list in each table.")
    ] = ROWS,
) -> None:
    """Find refused schemas, useless descriptions, tools that cannot be told apart, and the dearest tools."""
    report = check(load_catalog(catalog), formats=listed(formats) or PROVIDER_FORMATS, strict=strict)
    if as_json:
        typer.echo(report.to_json())
    else:
        report.show(rows=rows)
    if {FailOn.error: report.errors, FailOn.warning: report.findings}.get(fail_on):
        raise typer.Exit(1)
