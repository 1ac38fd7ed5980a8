"""Search, execute and answer on google-genai: python -m examples.gemini_loop MODEL REQUEST"""

import sys

from google import genai

from toolpickr_integrations import BindingPolicy, ToolRegistry, ToolSelector

from .tools import money


def answer(client: genai.Client, model: str, request: str) -> str | None:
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


if __name__ == "__main__":
    print(answer(genai.Client(), *sys.argv[1:]))
