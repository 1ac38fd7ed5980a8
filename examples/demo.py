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
    {"The bedroom is freezing, make it 21 degrees": [("set_thermostat", {"room": "bedroom", "celsius": 21})]},
    {
        "Has parcel 1042 arrived?": [("track_order", {"order_id": 1042})],
        "And 1043?": [("track_order", {"order_id": 1043})],
    },
    {  # Nothing in this request hints at a refund. Only the email does.
        "Check my unread emails and sort out the complaint": [
            ("list_unread_emails", {}),
            ("read_email", {"email_id": 2}),
            ("refund_order", {"order_id": 1042}),
            ("reply_to_email", {"email_id": 2, "body": "Sorry! We have refunded you."}),
        ]
    },
]
SEARCHES = {"refund_order": "pay a customer back for a damaged order"}


def choose_model() -> tuple[BaseChatModel, str]:
    """The model, and a line that says which it is."""
    if os.environ.get("OPENAI_API_KEY"):
        name = os.environ.get("OPENAI_MODEL") or "gpt-4.1-mini"
        return ChatOpenAI(model=name, timeout=60), f"Model: ChatOpenAI ({name}), as OPENAI_API_KEY is set."
    script = {request: calls for conversation in CONVERSATIONS for request, calls in conversation.items()}
    return ScriptedModel(script=script, searches=SEARCHES), (
        "Model: scripted. Its calls are written in advance, but it can only call a tool that it was shown."
        "\nThe selection, the agents and the tools are real. Set OPENAI_API_KEY to use ChatOpenAI."
    )


def describe(turn: Turn, everything: Turn) -> str:
    saved = everything.tokens - turn.tokens
    rows = [
        ("offered", ", ".join(turn.offered) or "nothing"),
        *(("called", _written(*call)) for call in turn.calls),
        *([("added", ", ".join(turn.added))] if turn.added else []),
        ("answer", turn.answer),
        (
            "tokens",
            f"{turn.tokens:,} instead of {everything.tokens:,}: "
            f"{saved:,} saved ({saved / everything.tokens:.0%}){', estimated' if is_estimate() else ''}",
        ),
    ]
    return "\n".join(f"  {label:8}{text}" for label, text in rows)


def _written(name: str, arguments: dict[str, object]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


async def run_agent(name: str, model: BaseChatModel) -> None:
    selector = ToolSelector(example_catalog())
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
    print(
        "\nTokens (cl100k_base) are those of the definitions in a request's largest model call, in `tools` or"
        "\nas text, before any prompt-cache discount. Each search also costs one more model call."
    )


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
