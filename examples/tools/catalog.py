"""Every example tool in one catalog."""

from toolpickr_integrations import Catalog

from . import agenda, home, mail, money, office, shop, text


def example_catalog() -> Catalog:
    """Plain functions, and the tools of LangChain, LlamaIndex and this library, with fresh data."""
    domains = (agenda, home, mail, money, office, shop, text)
    return Catalog(tool for domain in domains for tool in domain.tools())
