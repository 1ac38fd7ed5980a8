"""The operations of an OpenAPI document, as tools that run."""

from .tools import openapi_tools

__all__ = ["openapi_tools"]
