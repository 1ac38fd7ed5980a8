"""Both example agents over the example catalog: python -m examples.demo

With OPENAI_API_KEY set, the model is ChatOpenAI (OPENAI_MODEL names it). Otherwise it is scripted.
"""

import asyncio
import os
import sys

from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from openai import OpenAIError

from toolpickr_integrations import ToolPickrError, ToolSelector
from toolpickr_integrations.tokens import is_estimate

from .agents import AGENTS
from .measure import Turn, converse, without_selection
from .scripted import Call, ScriptedModel
from .tools import example_catalog

# Each conversation maps its requests to the calls that the scripted model makes.
CONVERSATIONS: list[dict[str, list[Call]]] = [
    {
        "How much is 250 dollars in yen?": [
            ("convert_currency", {"amount": 250, "source": "USD", "target": "JPY"})
        ]
    },
    {"When am I free on 2030-03-04?": [("find_free_hours", {"day": "2030-03-04"})]},
    {"The bedroom is freezing, make it 21 degrees": [("set_thermostat", {"room": "bedroom", "celsius": 21})]},
    {
        "Has parcel 1042 arrived?": [("track_order", {"order_id": 1042})],
        "And 1043?": [("track_order", {"order_id": 1043})],
    },
]


def choose_model() -> tuple[BaseChatModel, str]:
    """The model, and a line that says which it is."""
    if os.environ.get("OPENAI_API_KEY"):
        name = os.environ.get("OPENAI_MODEL") or "gpt-4.1-mini"
        return ChatOpenAI(model=name, timeout=60), f"Model: ChatOpenAI ({name}), as OPENAI_API_KEY is set."
    script = {request: calls for conversation in CONVERSATIONS for request, calls in conversation.items()}
    return ScriptedModel(script=script), (
        "Model: scripted. Its calls are written in advance, but it can only call a tool that it was offered."
        "\nThe selection, the agents and the tools are real. Set OPENAI_API_KEY to use ChatOpenAI."
    )


def describe(turn: Turn, everything: Turn) -> str:
    calls = [f"{name}({', '.join(f'{k}={v!r}' for k, v in args.items())})" for name, args in turn.calls]
    saved = everything.tokens - turn.tokens
    return (
        f"  bound   {', '.join(turn.bound) or 'nothing'}\n"
        f"  called  {', '.join(calls) or 'nothing'}\n"
        f"  answer  {turn.answer}\n"
        f"  tokens  {turn.tokens:,} instead of {everything.tokens:,}: "
        f"{saved:,} saved ({saved / everything.tokens:.0%}){', estimated' if is_estimate() else ''}"
    )


async def run_agent(name: str, model: BaseChatModel) -> None:
    selector = ToolSelector(example_catalog(), k=5)
    everything = await without_selection(AGENTS[name], selector.catalog)
    print(f"\n=== {name} agent, {len(selector.catalog)} tools ===")
    for conversation in CONVERSATIONS:
        label = "Request"
        async for turn in converse(AGENTS[name], model, selector, conversation):
            print(f"\n{label}: {turn.request}\n{describe(turn, everything)}")
            label = "Follow-up"


async def main() -> None:
    model, notice = choose_model()
    print(notice)
    for name in AGENTS:
        await run_agent(name, model)
    print("\nSavings are tool-schema tokens (cl100k_base) per model call, before any prompt-cache discount.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except ToolPickrError as error:
        sys.exit(str(error))
    except OpenAIError as error:  # Its message may quote a part of the key.
        sys.exit(
            f"The call to OpenAI failed ({type(error).__name__}). Check OPENAI_API_KEY, OPENAI_MODEL and "
            "the connection, or unset the key to use the scripted model."
        )
