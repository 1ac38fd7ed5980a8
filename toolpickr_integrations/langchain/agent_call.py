"""One model call of a `create_agent` agent: which tools are ours to choose from, and the new request."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config

from .._support.text import shorten
from ..errors import ConfigurationError
from ..messages.conversation import read_messages, todo_list
from ..selection.following import Follower
from ..selection.view import View
from ..tools.access import Among
from ..tools.tool import Tool
from .exchange import Exchange, is_ours
from .execution import Router
from .request_tools import always_bound, as_tool, name_of, namesakes, possible_choice
from .stack import Stack


class RequestTools(NamedTuple):
    """A request's tools, sorted.

    Attributes:
        view: The tools to choose from.
        others: Those that are sent on every call.
        shown: As for `Exchange`.
        is_removed: Whether an earlier middleware has taken a tool off this request.
        is_narrowed: Whether `view` lacks tools that `allow` admits.
    """

    view: View
    others: list[Any]
    shown: Mapping[str, tuple[Any, Tool]]
    is_removed: Callable[[str], bool]
    is_narrowed: bool


def catalog_tools(
    request: ModelRequest[Any],
    router: Router,
    registered: Mapping[str, Any],
    stack: Stack,
    always: Sequence[str],
) -> RequestTools:
    """For a middleware that has a catalog."""
    selector, names = router.selector, list(map(name_of, request.tools))
    unregistered = [
        t for t, name in zip(request.tools, names, strict=True) if t is not registered.get(name or "")
    ]
    counts = Counter(names)
    foreign: list[Any] = [tool for tool in unregistered if not is_ours(tool)]
    # A name is there twice if an earlier middleware has added its own tool for this request.
    theirs = [t for t in foreign if name_of(t) in stack.middleware_names or counts[name_of(t)] > 1]
    theirs = [t for t in theirs if router.is_own(t) and t.name in selector.catalog.snapshot().tools]
    hidden = {tool.name for tool in theirs}
    for name in hidden:
        selector._warn_once(
            f"Another middleware has its own tool '{name}', so the catalog's tool of that id is not offered. "
            "Give the catalog's tool a namespace."
        )
    removed = set() if stack.selector_before else registered.keys() - counts.keys()
    excluded, others = (
        removed | hidden,
        [*always_bound(router.manages, unregistered, router.origins), *theirs],
    )
    view = View(
        selector,
        request.runtime.context,
        (lambda tool: tool.id not in excluded) if excluded else None,
        _taken(others, stack),
        always=always,
    )
    shown = namesakes(foreign, view.snapshot, router.origins)
    return RequestTools(view, others, shown, removed.__contains__, bool(excluded))


def followed_tools(
    request: ModelRequest[Any], follower: Follower, stack: Stack, always: Sequence[str]
) -> RequestTools:
    """For a middleware that ranks whatever is on the request."""
    shown, others = {}, []
    for foreign in request.tools:
        tool = None if is_ours(foreign) else as_tool(foreign)
        if tool and tool.id == tool.name:
            shown[tool.id] = foreign, tool
        elif tool and follower.selector.allow:
            raise ConfigurationError(
                f"allow cannot cover the agent's tool {shorten(repr(tool.name), 80)}, whose name is not a "
                f"valid id. Rename it, for instance to '{tool.id}'."
            )
        else:
            others.append(foreign)
    with follower.holding(tool for _, tool in shown.values()):
        view = View(
            follower.selector,
            request.runtime.context,
            Among(shown),
            _taken(request.tools, stack),
            always=always,
        )

    def is_removed(name: str) -> bool:
        return name not in shown and name in view.snapshot.tools and not stack.selector_before

    return RequestTools(view, others, shown, is_removed, True)


class AgentCall:
    """`request` is what to hand on. Pass the response through `stored`."""

    def __init__(self, request: ModelRequest[Any], tools: RequestTools, stack: Stack, *, owner: str) -> None:
        self._tools = tools
        preamble = read_messages([request.system_message])[0] if request.system_message else []
        if todos := (request.state or {}).get("todos"):  # The call that wrote them may have been summarised.
            preamble.append(todo_list(todos))
        options = {"tool_choice": request.tool_choice, "response_format": request.response_format}
        self._exchange = exchange = Exchange(
            tools.view,
            request.model,
            request.messages,
            owner=owner,
            others=tools.others,
            options=options | request.model_settings,
            shown=tools.shown,
            preamble=preamble,
            agent=str(ensure_config().get("metadata", {}).get("lc_agent_name") or ""),
            model_may_change=stack.model_may_change,
        )
        self.offered = exchange.offered
        choice = possible_choice(
            request.tool_choice, exchange.tools, request.tools, tools.view.snapshot.may_hold
        )
        choice = None if exchange.has_nothing_to_call else choice
        sent = exchange.as_dicts() if stack.selector_after else exchange.tools
        self.request = request.override(tools=sent, messages=exchange.messages, tool_choice=choice)

    def stored(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        withdrawn = sorted(filter(self._tools.is_removed, self._exchange.sent))
        result = list(response.result)
        for position, message in enumerate(result):
            if isinstance(message, AIMessage):
                narrowed = self._tools.is_narrowed
                result[position] = self._exchange.stored(message, withdrawn=withdrawn, is_narrowed=narrowed)
                break
        return replace(response, result=result)


def _taken(tools: Sequence[Any], stack: Stack) -> Collection[str]:
    """The names that our own two tools must not have."""
    return {*stack.names, *(name for tool in tools if not is_ours(tool) and (name := name_of(tool)))}
