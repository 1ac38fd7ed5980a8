"""Learning from runs, and explaining, with a shared catalog."""

from tests.postgres.replicas import both_modes
from tests.selection.test_foresight import TOOLS, bound, call, chances, run, user
from tests.waiting import eventually
from toolpickr_integrations import Tool, ToolSelector

FIRST, SECOND = "billing__export_payout", "fleet__share_driver"


def taught(selector):
    return [(use.tools, use.before) for uses in selector._ranker.indexes.usage.pairs.values() for use in uses]


@both_modes
def test_runs_and_the_log_reach_other_replicas_with_what_came_before(opened, in_memory):
    (writer := opened(in_memory=in_memory)).add_all(TOOLS)
    other = ToolSelector(opened(in_memory=in_memory), allow=lambda tool, barred: tool.id != barred)
    asked = run("Close the books", FIRST) + user("Warn our people downstairs")
    fresh = chances(other, asked).get(SECOND, 0)
    ToolSelector(writer).learn([asked + call(SECOND)])
    eventually(lambda: taught(other) == [((FIRST,), ()), ((SECOND,), (FIRST,))])
    assert chances(other, asked)[SECOND] > fresh
    assert SECOND in bound(other, asked)
    assert SECOND not in bound(other, asked, SECOND)

    for request in ("Close the books", "Warn our people downstairs"):
        other.forget(request)
    assert not taught(other)
    writer.usage_log.record(asked[:-1], FIRST)
    writer.usage_log.record(asked + call(SECOND), SECOND)
    ToolSelector(writer, usage_log=writer.usage_log)
    eventually(lambda: taught(other) == [((FIRST,), ()), ((SECOND,), (FIRST,))])


@both_modes
def test_explain_agrees_with_bind(opened, in_memory):
    filler = [Tool(name=f"export_invoice_{number}", namespace="old") for number in range(250)]
    (catalog := opened(in_memory=in_memory)).add_all([*TOOLS, *filler])
    selector = ToolSelector(catalog, k=2, allow=lambda tool, barred: tool.namespace != barred)
    request = "Export the invoice"
    [best, _] = bound(selector, request, "old")
    explanation = selector.explain(request, best, "old")
    assert (explanation.rule, explanation.rank) == ("ranked", 1)
    assert set(explanation.words) == {"export", "invoice"}
    far = selector.explain(request, "update_truck")
    assert (far.rule, far.rank is None, len(far.rivals)) == ("k", not in_memory, 5)
    assert far.score < far.rivals[-1].score
    assert "old__" not in str(selector.explain(request, "update_truck", "old"))
