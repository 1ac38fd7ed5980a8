"""Anthropic's deferred tools, found by our ranking: python -m examples.anthropic_loop MODEL REQUEST"""

import sys

from anthropic import Anthropic

from toolpickr_integrations import ToolRegistry, ToolSelector
from toolpickr_integrations.providers import AnthropicToolSearch

from .tools import money


def answer(client: Anthropic, model: str, request: str) -> str:
    registry = ToolRegistry(money.tools())
    search = AnthropicToolSearch(ToolSelector(registry, k=2))
    messages = [{"role": "user", "content": request}]
    for _ in range(10):
        response = client.messages.create(model=model, max_tokens=1024, messages=messages, tools=search.tools)
        results = registry.execute_tool_calls(response, selector=search, timeout=30)
        if not results:
            return "".join(block.text for block in response.content if block.type == "text")
        messages += registry.build_tool_call_messages(response, results, "anthropic")
    raise RuntimeError("The model gave no answer in ten steps.")


if __name__ == "__main__":
    print(answer(Anthropic(), *sys.argv[1:]))
