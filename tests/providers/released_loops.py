"""The loops that the first release documented. Users have copied them, so they must go on working."""

from examples.tools import money
from toolpickr_integrations import BindingPolicy, ToolRegistry, ToolSelector
from toolpickr_integrations.providers import AnthropicToolSearch


def openai(client, model, request):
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


def anthropic(client, model, request):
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


def gemini(client, model, request):
    registry = ToolRegistry(money.tools())
    selector = ToolSelector(registry, k=2, policy=BindingPolicy(search_tool=True))
    contents = [{"role": "user", "parts": [{"text": request}]}]
    for _ in range(10):
        declarations = [tool.get_json_schema("gemini") for tool in selector.bind(contents)]
        config = {"tools": [{"function_declarations": declarations}]}
        response = client.models.generate_content(model=model, contents=contents, config=config)
        # The whole response: `response.function_calls` lacks the thought signatures.
        results = registry.execute_tool_calls(response, selector=selector, timeout=30)
        if not results:
            return response.text
        contents += registry.build_tool_call_messages(response, results, "gemini")
    raise RuntimeError("The model gave no answer in ten steps.")
