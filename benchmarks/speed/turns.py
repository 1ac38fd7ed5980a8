"""Count the encoder's passes in each model call of one user turn."""

from typing import Any
from unittest import mock

from toolpickr_integrations import BindingPolicy
from toolpickr_integrations.models.minilm import default_embedder

from .ours import prepared, read_catalog

_LATER_CALLS = 3
_TURNS = 3


def count_passes(folder: str, requests: list[str]) -> dict[str, dict[str, int]]:
    """By policy, over conversations of several turns. Passes are counted below every cache."""
    catalog, figures = read_catalog(folder), {}
    default_embedder()  # It sets onnxruntime up before importing it.
    from onnxruntime import InferenceSession

    for label, sticky in (("sticky", True), ("non-sticky", False)):
        selector = prepared(catalog, policy=BindingPolicy(strict=True, sticky=sticky))
        counts = {"first_calls": 0, "first_passes": 0, "later_calls": 0, "later_passes": 0}
        with mock.patch.object(
            InferenceSession, "run", autospec=True, side_effect=InferenceSession.run
        ) as run:
            messages: list[dict[str, Any]] = []
            for number, request in enumerate(requests):
                if number % _TURNS == 0:
                    messages = []
                messages.append({"role": "user", "content": request})
                for step in range(1 + _LATER_CALLS):
                    run.reset_mock()
                    tools = [tool for tool in selector.bind(messages) if tool.id in selector.catalog]
                    kind = "later" if step else "first"
                    counts[f"{kind}_calls"] += 1
                    counts[f"{kind}_passes"] += run.call_count
                    messages += _call_and_result(tools[step % len(tools)].id, f"call_{number}_{step}")
        figures[label] = counts
    return figures


def _call_and_result(tool_id: str, call_id: str) -> list[dict[str, Any]]:
    call = {"id": call_id, "type": "function", "function": {"name": tool_id, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": f"The record for {call_id} was found."},
    ]
