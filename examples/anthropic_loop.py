"""Search, execute and answer on Anthropic's Messages: python -m examples.anthropic_loop MODEL REQUEST"""

import sys

from anthropic import Anthropic

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.providers import Conversation

from .tools import money


def answer(client: Anthropic, model: str, request: str) -> str:
    selector = ToolSelector(money.tools(), k=2)  # Without k, so small a catalog would be sent whole.
    conversation = Conversation(selector, "anthropic", model=model)
    messages = [{"role": "user", "content": request}]
    for _ in range(10):
        tools, sent = conversation.prepare(messages)
        response = client.messages.create(
            model=model, max_tokens=4096, messages=sent, tools=tools, extra_headers=conversation.headers
        )
        messages += conversation.answer(response, timeout=30)
        if not conversation.calls(response):
            return "".join(block.text for block in response.content if block.type == "text")
    raise RuntimeError("The model gave no answer in ten steps.")


if __name__ == "__main__":
    print(answer(Anthropic(), *sys.argv[1:]))
