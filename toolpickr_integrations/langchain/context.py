"""Where the `context` for `allow` comes from."""

from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import set_config_context
from langgraph.runtime import Runtime, get_runtime


def runtime_of(config: RunnableConfig | None) -> Runtime[Any]:
    """The running graph's runtime, or an empty one. One with no context gets that of the config."""
    config = ensure_config(config)
    with set_config_context(config) as scope:
        runtime: Runtime[Any] = scope.run(get_runtime) or Runtime()
    if runtime.context is None:
        return runtime.override(context=config.get("configurable", {}).get("context"))
    return runtime


def configured_context(config: RunnableConfig | None) -> Any:
    """`config["configurable"]["context"]` or, where there is none, the graph's `runtime.context`."""
    context = ensure_config(config).get("configurable", {}).get("context")
    return runtime_of(config).context if context is None else context
