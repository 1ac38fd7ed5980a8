"""The command's own options, its subcommands, and how their warnings and errors are shown."""

import functools
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from .. import __version__
from .._support.text import printable
from ..errors import ToolPickrError
from .browse import browse
from .check import check_catalog
from .eval import evaluate_catalog
from .explain import explain
from .install import install_proxy
from .login import log_in
from .reembed import reembed
from .replay import replay_runs
from .search import search
from .serve import serve

app = typer.Typer(
    name="toolpickr",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"toolpickr-integrations {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Give an agent only the tools it needs."""


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A client that has gone must not turn a warning into a failure.
            typer.echo(f"toolpickr: {printable(self.format(record))}", err=True)


def _add_command(name: str, command: Callable[..., None]) -> None:
    @app.command(name)
    @functools.wraps(command)
    def run(**arguments: object) -> None:
        logger, handler = logging.getLogger("toolpickr_integrations"), _StderrHandler()
        logger.addHandler(handler)
        try:
            command(**arguments)
        except (typer.Exit, typer.Abort, typer.BadParameter, BrokenPipeError):
            raise  # Typer deals with these.
        except Exception as error:
            message = str(error) if isinstance(error, ToolPickrError) else f"{type(error).__name__}: {error}"
            typer.echo(f"Error: {printable(message)}", err=True)
            raise typer.Exit(1) from None
        finally:
            logger.removeHandler(handler)


_add_command("search", search)
_add_command("explain", explain)
_add_command("browse", browse)
_add_command("check", check_catalog)
_add_command("eval", evaluate_catalog)
_add_command("replay", replay_runs)
_add_command("serve", serve)
_add_command("install", install_proxy)
_add_command("login", log_in)
_add_command("reembed", reembed)
