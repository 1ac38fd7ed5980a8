"""What the other middlewares of an agent mean for ours."""

from dataclasses import dataclass, field
from typing import Any

from langchain.agents.middleware import AgentMiddleware

from ..errors import ConfigurationError
from ..selection.policy import BindingPolicy
from .request_tools import name_of

# Classes are told by name, because some are in packages, or versions, that may not be installed.
_CHANGE_THE_MODEL = {"ModelFallbackMiddleware", "ModelRouterMiddleware", "ModelRefusalMiddleware"}
_REWRITE_THE_HISTORY = {"ContextEditingMiddleware", "_DeepAgentsSummarizationMiddleware"}
_SELECTOR = "LLMToolSelectorMiddleware"
_KNOWN_PACKAGES = ("langchain", "deepagents", "toolpickr_integrations")


@dataclass
class Stack:
    """What holds for any of the agents that one middleware object has been given to.

    Attributes:
        names: The names of the agent's tools, and of its other middlewares'.
        middleware_names: Only the latter.
        model_may_change: A later middleware may send the request to another provider.
        selector_before: An earlier middleware removes tools for being unlikely, not for being forbidden.
        selector_after: A later middleware would remove our tools, unless they are dicts.
    """

    names: set[str] = field(default_factory=set)
    middleware_names: set[str] = field(default_factory=set)
    model_may_change: bool = False
    selector_before: bool = False
    selector_after: bool = False

    def add_agent(
        self,
        before: list[Any],
        after: list[Any],
        tools: list[Any],
        middleware_tools: list[Any],
        policy: BindingPolicy,
    ) -> None:
        """Raises ConfigurationError for an order in which tools would be lost."""
        for later in after:
            if _class_names(later) & _REWRITE_THE_HISTORY and not policy.rebinds:
                raise ConfigurationError(
                    f"{later.name} would cut out the tool definitions that ToolPickrMiddleware adds to the "
                    "messages. List it before ToolPickrMiddleware."
                )
        self.middleware_names.update(filter(None, map(name_of, middleware_tools)))
        self.names.update(self.middleware_names, filter(None, map(name_of, tools)))
        self.model_may_change |= any(map(_may_change_the_model, after))
        self.selector_before |= any(_SELECTOR in _class_names(each) for each in before)
        self.selector_after |= not policy.rebinds and any(_SELECTOR in _class_names(each) for each in after)


def _class_names(middleware: object) -> set[str]:
    return {cls.__name__ for cls in type(middleware).__mro__}


def _may_change_the_model(middleware: AgentMiddleware[Any, Any, Any]) -> bool:
    """One of the user's own may do anything."""
    hooks = (type(middleware).wrap_model_call, type(middleware).awrap_model_call)
    # The @wrap_model_call decorator defines its hook in LangChain's module, but inside a function.
    is_known = all(
        h.__module__.startswith(_KNOWN_PACKAGES) and "<locals>" not in h.__qualname__ for h in hooks
    )
    return not is_known or bool(_class_names(middleware) & _CHANGE_THE_MODEL)
