"""One catalog in PostgreSQL, shared by any number of processes."""

from ..errors import needs_extra

with needs_extra("postgres"):
    from .catalog import PostgresCatalog
    from .reembedding import reembed

__all__ = ["PostgresCatalog", "reembed"]
