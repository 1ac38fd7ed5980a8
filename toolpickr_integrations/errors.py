"""The exceptions. Each message names the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__ = [
    "ConfigurationError",
    "DatabaseError",
    "DuplicateToolError",
    "FileFormatError",
    "InvalidToolError",
    "MissingExtraError",
    "ModelError",
    "ToolCallError",
    "ToolPickrError",
    "UnknownToolError",
]


class ToolPickrError(Exception):
    """Base of every error that this package raises."""


class InvalidToolError(ToolPickrError, ValueError, TypeError):
    """An object or definition cannot be used as a tool."""


class DuplicateToolError(ToolPickrError, ValueError):
    """Two tools have one id."""


class UnknownToolError(ToolPickrError, KeyError, ValueError):
    """A name matches no tool, or several."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would wrap the message in quotes.


class ToolCallError(ToolPickrError, ValueError):
    """A call was refused before any handler ran, or failed on its server. The message is for the model.

    A call that reached its server may have taken effect.
    """


class FileFormatError(ToolPickrError, ValueError):
    """A file cannot be read or written."""


class ConfigurationError(ToolPickrError, ValueError):
    """An option or argument has a value that cannot work."""


class MissingExtraError(ToolPickrError, ImportError):
    """An optional dependency is not installed."""


class ModelError(ToolPickrError, RuntimeError):
    """An embedder or reranker could not be loaded, or failed."""


class DatabaseError(ToolPickrError, RuntimeError):
    """A shared catalog's database cannot be reached, refuses a statement, or has tables of another format."""


def invalid_arguments(tool_name: str, problem: str) -> ToolCallError:
    return ToolCallError(f"Invalid arguments for tool '{tool_name}': {problem}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error with the install command."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        if (error.name or "").partition(".")[0] == __package__:  # No extra mends a broken installation.
            raise
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error}). Install it with: "
            f'pip install "toolpickr-integrations[{extra}]" (in a checkout: pip install ".[{extra}]")'
        ) from error
