"""Tables and progress for terminals and notebooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, show: bool) -> Iterator[Callable[[int, int], None]]:
    """Yields `report(done, total)`."""
    yield lambda done, total: None
