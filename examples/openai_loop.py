"""Search, execute and answer on OpenAI's Chat Completions: python -m examples.openai_loop MODEL REQUEST"""

import sys

from openai import OpenAI

from toolpickr_integrations import BindingPolicy, ToolRegistry, ToolSelector

from .tools import money


def answer(client: OpenAI, model: str, request: str) -> str | None:
    registry = ToolRegistry(money.tools())
    selector = ToolSelector(registry, k=2, policy=BindingPolicy(search_tool=True))
    messages = [{"role": "user", "content": request}]
    for _ in range(10):
        tools = [tool.get_json_schema("openai-chat") for tool in selector.bind(messages)]
        response = client.chat.completions.create(model=model, messages=messages, tools=tools)
        results = registry.execute_tool_calls(response, selector=selector, timeout=30)
        if not results:
            return response.choices[0].message.content
        messages += registry.build_tool_call_messages(response, results, "openai-chat")
    raise RuntimeError("The model gave no answer in ten steps.")


if __name__ == "__main__":
    print(answer(OpenAI(), *sys.argv[1:]))
