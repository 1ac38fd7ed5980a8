"""Running every check on a catalog."""

from collections.abc import Iterable

from ...errors import ConfigurationError
from ...schema.formats.layouts import canonical_format
from ...tokens import count_tokens, is_estimate, schema_tokens
from ..cases import CatalogSource, as_catalog
from .descriptions import weak_descriptions
from .report import CheckReport, Cost
from .schemas import refused_schemas
from .twins import twins

PROVIDER_FORMATS = ("openai-chat", "anthropic", "gemini")  # OpenAI's two formats have the same rules.


def check(
    catalog: CatalogSource, *, formats: str | Iterable[str] = PROVIDER_FORMATS, strict: bool = False
) -> CheckReport:
    """Find a catalog's refused schemas, useless descriptions, twins and dearest tools. No model is loaded.

    Args:
        catalog: A `Catalog`, a list of tools, a catalog file, a `ToolSelector` or a `ToolRegistry`.
        formats: Those of the providers that must take each schema.
        strict: They must take it in strict mode.
    """
    named = [formats] if isinstance(formats, str) or not isinstance(formats, Iterable) else formats
    checked = list(dict.fromkeys(map(canonical_format, named)))
    tools = list(as_catalog(catalog))
    if not tools:
        raise ConfigurationError("The catalog has no tools. Add some before you check it.")
    weak = list(weak_descriptions(tools))
    undescribed = {finding.tools[0] for finding in weak if finding.severity == "error"}
    findings = [*refused_schemas(tools, checked, strict), *weak, *twins(tools, undescribed)]
    costs = [Cost(tool.id, schema_tokens([tool]), count_tokens(tool.description)) for tool in tools]
    return CheckReport(
        findings=sorted(findings, key=lambda finding: finding.severity != "error"),
        costs=sorted(costs, key=lambda cost: (-cost.tokens, cost.id)),
        formats=checked,
        strict=bool(strict),
        tokens_estimated=is_estimate(),
    )
