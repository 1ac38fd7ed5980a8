"""The `toolpickr` command. Each subcommand is a module, listed in `main`."""

from .main import app as app
