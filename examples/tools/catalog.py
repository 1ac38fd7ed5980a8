"""Every example tool in one catalog."""

from toolpickr_integrations import Catalog

from . import agenda, home, mail, money, shop, text


def example_catalog() -> Catalog:
    """Plain functions, LangChain tools and LlamaIndex tools. Each call starts from fresh data."""
    return Catalog(tool for domain in (agenda, home, mail, money, shop, text) for tool in domain.tools())
