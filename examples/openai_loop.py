"""Search, execute and answer on OpenAI's Chat Completions: python -m examples.openai_loop MODEL REQUEST"""

import sys

from openai import OpenAI

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.providers import Conversation

from .tools import money


def answer(client: OpenAI, model: str, request: str) -> str | None:
    selector = ToolSelector(money.tools(), k=2)  # Without k, so small a catalog would be sent whole.
    conversation = Conversation(selector, "openai-chat", model=model, base_url=client.base_url)
    messages = [{"role": "user", "content": request}]
    for _ in range(10):
        tools, sent = conversation.prepare(messages)
        response = client.chat.completions.create(model=model, messages=sent, tools=tools)
        messages += conversation.answer(response, timeout=30)
        if not conversation.calls(response):
            return response.choices[0].message.content
    raise RuntimeError("The model gave no answer in ten steps.")


if __name__ == "__main__":
    print(answer(OpenAI(), *sys.argv[1:]))
