"""What is learned stays with those who may use its tools, and can be forgotten, on every back end."""

import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector, UsageLog

BANK = [
    Tool(name="delete_account", description="Delete a customer's account.", examples=["close an account"]),
    Tool(name="wire_money", description="Send a bank transfer."),
    Tool(name="request_closure", description="Ask support to close an account."),
    Tool(name="get_balance", description="Show the balance of an account."),
]
OWN = [("what do I owe", ["get_balance"]), ("pay the rent", ["wire_money"])]
ADMINS = {
    "partners": [(f"delete account {n} and pay out", ["delete_account", "wire_money"]) for n in range(3)],
    "the same request": [("what do I owe", ["delete_account"])] * 20,
    "a crowd": [(f"so what do I owe {n}", ["delete_account"]) for n in range(100)],
}


@pytest.mark.parametrize("embedder", [..., None], ids=["hybrid", "lexical"])
@pytest.mark.parametrize("kind", ADMINS)
def test_what_a_denied_tool_served_changes_nothing(make, kind, embedder):
    selector = ToolSelector(
        make(BANK), k=3, embedder=embedder, allow=lambda tool, admin: admin or tool.id != "delete_account"
    )
    selector.learn(OWN)
    requests = ["please delete the account", "so what do I owe", "what do I owe", "pay out the account"]

    def selections(admin):
        return [[(m.tool.id, m.score) for m in selector.select(text, context=admin)] for text in requests]

    user, admin = selections(False), selections(True)
    selector.learn(ADMINS[kind])
    assert selections(True) != admin
    assert selections(False) == user


def test_a_forgotten_request_leaves_every_selector_and_log(make, tmp_path):
    catalog, log = make(TOOLS), UsageLog(tmp_path / "usage.jsonl")
    log.append("blorp the snark\nyes please", ["refund_order"])
    log.append("is it cold", ["get_weather"])
    one, other = ToolSelector(catalog, k=1), ToolSelector(catalog, k=1, usage_log=log)
    one.learn([("blorp the snark", "refund_order")])
    assert one.select("blorp the snark").ids == other.select("blorp the snark").ids == ["refund_order"]
    one.forget("blorp the snark")
    assert "blorp" not in log.path.read_text()
    assert list(log) == [("is it cold", ["get_weather"])]
    for selector in (one, other):
        assert set(selector._ranker.indexes.usage.pairs) <= {"is it cold"}
        assert not any(match.signals.get("usage", 0) > 0.2 for match in selector.select("blorp the snark"))


def test_what_was_deleted_from_a_log_goes_when_it_is_learned_again(make, tmp_path):
    log = UsageLog(tmp_path / "usage.jsonl")
    log.append("blorp the snark", ["refund_order"])
    selector = ToolSelector(make(TOOLS), usage_log=log)
    selector.learn([("is it cold", "get_weather")])
    log.path.unlink()
    selector.learn(log)
    assert list(selector._ranker.indexes.usage.pairs) == ["is it cold"]
