"""Search, execute and answer on google-genai: python -m examples.gemini_loop MODEL REQUEST"""

import sys

from google import genai

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.providers import Conversation

from .tools import money


def answer(client: genai.Client, model: str, request: str) -> str | None:
    selector = ToolSelector(money.tools(), k=2)  # Without k, so small a catalog would be sent whole.
    conversation = Conversation(selector, "gemini", model=model)
    contents = [{"role": "user", "parts": [{"text": request}]}]
    for _ in range(10):
        tools, sent = conversation.prepare(contents)
        response = client.models.generate_content(model=model, contents=sent, config={"tools": tools})
        # The whole response: `response.function_calls` lacks the thought signatures.
        contents += conversation.answer(response, timeout=30)
        if not conversation.calls(response):
            return response.text
    raise RuntimeError("The model gave no answer in ten steps.")


if __name__ == "__main__":
    print(answer(genai.Client(), *sys.argv[1:]))
