"""`python -m toolpickr_integrations` is the `toolpickr` command."""

from .cli import app

if __name__ == "__main__":
    app(prog_name="toolpickr")
