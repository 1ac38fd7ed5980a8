"""A chat model that binds the tools that each call needs."""

import asyncio
import copy
import functools
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.utils import ConfigurableFieldSpec

from ..errors import ConfigurationError
from ..selection.selector import ToolSelector, as_selector
from ..selection.usage.recording import is_recording
from ..selection.view import View
from ..tools.access import Among
from ..tools.origins import Origins, in_catalog
from .context import configured_context
from .delivering_model import DeliveringModel, Prepared, as_messages
from .exchange import Exchange
from .nodes import BINDER, calls_are_guarded, searches_are_answered
from .request_tools import always_bound, name_of, namesakes, not_in_catalog, possible_choice
from .served_calls import record_latest_results

Model = Runnable[LanguageModelInput, AIMessage]

# Providers reject these in a request that has no tools.
_TOOL_OPTIONS = frozenset({"tool_choice", "parallel_tool_calls", "strict"})


class DynamicToolBinder(Runnable[LanguageModelInput, AIMessage]):
    """Messages in, AIMessage out. Each call gets the tools that its conversation needs.

    Pair it with `ToolExecutorNode`, which answers its searches. Keep the replies as they come, since they
    hold the record of what was sent.

    Args:
        model: A chat model, which may have bound arguments or tools, config, retries and fallbacks.
        selector: A `ToolSelector`, or a list of tools to make one from.
    """

    def __init__(self, model: Model, selector: ToolSelector | Iterable[object]) -> None:
        _check(model)
        self.model = model
        self.selector = as_selector(selector)
        self._origins = Origins(self.selector.catalog)
        self._options: dict[str, Any] = {}

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        """A copy that also binds `tools`, with the options of the model's own `bind_tools`.

        If some of `tools` are in the catalog, the selection is made among those, as an agent that
        passes them can run no others. The rest are bound on every call.
        """
        bound = copy.copy(self)
        bound._options = {**self._options, **options, "tools": list(tools)}
        return bound

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return self.model.config_specs

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return self._step(kwargs).invoke(input, config)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return await self._step(kwargs).ainvoke(input, config)

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessage]:
        return self._step(kwargs).stream(input, config)

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        return self._step(kwargs).astream(input, config)

    def _step(self, arguments: dict[str, Any]) -> Model:
        """One call. A RunnableLambda runs the model that its function returns, as part of the same trace."""
        options = {name: value for name, value in self._options.items() if value is not None}
        options |= {name: arguments.pop(name) for name in {"tools", *_TOOL_OPTIONS} & arguments.keys()}
        offered = options.pop("tools", None) or []
        origins = self._origins
        snapshot = self.selector.catalog.snapshot()
        by_name = {name: tool for tool in offered if (name := name_of(tool))}

        @functools.cache
        def runnable() -> set[str]:
            """The ids of the offered tools that are or were the catalog's."""
            ids = {name: origins.id_of(name, tool) for name, tool in by_name.items()}
            for name, found in ids.items():
                if found and found != name and found in snapshot.tools:
                    raise ConfigurationError(
                        f"The binder was given the tool '{name}', which the catalog has as '{found}', so it "
                        "cannot know which name will run. Leave it out and use ToolExecutorNode, or use "
                        "ToolPickrMiddleware in create_agent."
                    )
            return {found or name for name, found in ids.items() if found or name in snapshot.tools}

        def managed(name: str) -> bool:
            return in_catalog(name, snapshot, self.selector.allow)

        def exchange(
            model: Any,
            given: list[Any],
            options: Mapping[str, Any],
            input: LanguageModelInput,
            config: RunnableConfig | None,
        ) -> Prepared:
            among, others = runnable(), always_bound(managed, given, origins)
            taken = {name for tool in others if (name := name_of(tool))}
            answered = searches_are_answered(self.selector, config)
            # Given catalog tools, the caller runs those itself, unless a ToolExecutorNode is seen to.
            searches = answered or (self.selector.policy.search_tool is True and not among)
            context, where = configured_context(config), Among(among) if among else None
            made = Exchange(
                View(self.selector, context, where, taken, answers_searches=bool(searches)),
                model,
                as_messages(input),
                owner=BINDER,
                others=others,
                options=dict(options),
                shown=namesakes(offered, snapshot, origins),
            )
            choice = possible_choice(options.get("tool_choice"), made.tools, given, managed)
            choice = None if made.has_nothing_to_call else choice
            unguarded = None if calls_are_guarded(self.selector, config) else View(self.selector, context)
            return Prepared(
                made, _bind(model, made.tools, {**options, "tool_choice": choice}), bool(among), unguarded
            )

        def bind(model: Any, given: list[Any], options: Mapping[str, Any]) -> Model:
            return DeliveringModel(functools.partial(exchange, model, given, options))

        def choose(input: LanguageModelInput, config: RunnableConfig) -> Model:
            if is_recording(self.selector):
                record_latest_results(self.selector, as_messages(input))
            model = _rebuilt(self.model, bind, offered, options, config)
            return model.bind(**arguments) if arguments else model

        async def achoose(input: LanguageModelInput, config: RunnableConfig) -> Model:
            return await asyncio.to_thread(choose, input, config)

        return cast(Model, RunnableLambda(choose, achoose, name=self.get_name()))


def _check(model: object) -> None:
    if isinstance(model, RunnableWithFallbacks):
        for member in model.runnables:
            _check(member)
    elif isinstance(model, RunnableBindingBase):
        _check(model.bound)
    elif isinstance(model, DynamicRunnable):
        _check(model.default)
    elif not hasattr(model, "bind_tools"):
        raise ConfigurationError(
            f"A {type(model).__name__} cannot bind tools. Pass the chat model itself first, and put prompts "
            "and parsers around the binder: prompt | DynamicToolBinder(model, selector) | parser."
        )


def _rebuilt(
    model: Any,
    bind: Callable[[Any, list[Any], Mapping[str, Any]], Model],
    offered: list[Any],
    options: Mapping[str, Any],
    config: RunnableConfig,
) -> Model:
    """Bind at the innermost model and rebuild the layers around it, which `bind_tools` would discard."""
    if isinstance(model, RunnableWithFallbacks):
        first, *rest = (_rebuilt(member, bind, offered, options, config) for member in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": rest})
    if isinstance(model, RunnableBindingBase):
        arguments = {name: value for name, value in model.kwargs.items() if name not in options}
        earlier = not_in_catalog(set(map(name_of, offered)).__contains__, arguments.pop("tools", None) or ())
        options = {**{name: arguments.pop(name) for name in _TOOL_OPTIONS & arguments.keys()}, **options}
        inner = _rebuilt(
            model.bound, bind, [*earlier, *offered], options, merge_configs(model.config, config)
        )
        return model.model_copy(update={"bound": inner, "kwargs": arguments})
    if isinstance(model, DynamicRunnable):
        chosen, config = model.prepare(config)
        return _rebuilt(chosen, bind, offered, options, config)
    return bind(model, offered, options)


def _bind(model: Any, tools: list[Any], options: Mapping[str, Any]) -> Model:
    options = {name: value for name, value in options.items() if name != "tool_choice" or value is not None}
    if not tools:
        options = {name: value for name, value in options.items() if name not in _TOOL_OPTIONS}
    # Only bind_tools translates a response_format for the provider.
    bound: Model = (
        model.bind_tools(tools, **options) if tools or "response_format" in options else model.bind(**options)
    )
    return bound
