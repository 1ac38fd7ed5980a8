"""A deepagents agent whose sub-agents have our selection and `allow` too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import needs_extra
from ..selection.selector import ToolSelector
from ..tools.access import Among
from ..tools.origins import Origins
from .middleware import ToolPickrMiddleware
from .request_tools import name_of
from .sub_agents import has_rule


def create_deep_agent(
    model: Any,
    selector: ToolSelector | ToolPickrMiddleware | Iterable[object] | None = None,
    *,
    middleware: Sequence[Any] = (),
    subagents: Sequence[Mapping[str, Any]] | None = None,
    **options: Any,
) -> Any:
    """deepagents' `create_deep_agent`, with a `ToolPickrMiddleware` on the agent and on each sub-agent.

    A sub-agent that lists its own `tools` gets no others from the catalog.

    Args:
        selector: What `ToolPickrMiddleware` takes, or such a middleware. By default, `tools` are ranked.
        options: Those of deepagents, such as `tools`, `system_prompt` and `interrupt_on`.
    """
    with needs_extra("deepagents"):
        import deepagents
        from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT

    ours = selector if isinstance(selector, ToolPickrMiddleware) else ToolPickrMiddleware(selector)
    specs = list(subagents or ())
    if all(spec["name"] != GENERAL_PURPOSE_SUBAGENT["name"] for spec in specs):
        skills = {"skills": options["skills"]} if options.get("skills") else {}
        specs.insert(0, {**GENERAL_PURPOSE_SUBAGENT, **skills})
    covered: Any = [_with_middleware(spec, ours) for spec in specs]
    return deepagents.create_deep_agent(model, middleware=[*middleware, ours], subagents=covered, **options)


def _with_middleware(spec: Mapping[str, Any], ours: ToolPickrMiddleware) -> Mapping[str, Any]:
    present, selector = spec.get("middleware", ()), ours.selector
    if "runnable" in spec or "graph_id" in spec or any(has_rule(each, selector) for each in present):
        return spec
    # LangChain takes only one middleware of a name.
    name = f"{ours.name}.parent" if any(each.name == ours.name for each in present) else ours.name
    if "tools" in spec and ours._follower is None:
        origins = Origins(selector.catalog)
        ids = {origins.id_of(own, tool) or own for tool in spec["tools"] if (own := name_of(tool))}
        selector = selector._narrowed(Among(ids))
    if (name, selector) != (ours.name, ours.selector):
        ours = ours._with(selector, name)
    return {**spec, "middleware": [*present, ours]}
