"""`explain` agrees with `bind`, and names the rule that decided."""

import json

import pytest

from tests.selection.test_foresight import TOOLS, bound, call, user
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, UnknownToolError

REQUEST = "Export the invoice from last May"
ASKED = user(REQUEST)
TRUCK, SEARCH = "fleet__update_truck", "billing__search_invoice"
THOUGHT = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]}
PLAN = {"role": "assistant", "content": "1. Export the invoice\n2. Share the plant\n3. Update the truck"}
TWO_ROUNDS = [*ASKED, *call("billing__get_invoice"), *call("billing__get_coupon")]


def lexical(*more, **options):
    return ToolSelector([*TOOLS, *more], embedder=None, **options)


class OnlyFleet:
    def navigate(self, query, root, scores, k):
        return [key for key in scores if key.startswith("fleet")]


@pytest.mark.parametrize(
    ("rule", "options", "messages", "tool"),
    [
        ("pinned", {"always": [TRUCK]}, ASKED, TRUCK),
        ("whole", {"namespaces": ["fleet"]}, ASKED, TRUCK),
        ("ranked", {}, ASKED, "billing__export_invoice"),
        ("called", {"k": 1}, ASKED + call(TRUCK), TRUCK),
        ("searched", {"k": 1}, ASKED + call("search_tools", json.dumps({"tools": [{"id": TRUCK}]})), TRUCK),
        ("named", {"k": 1}, [{"role": "system", "content": f"Use {TRUCK}."}, *ASKED], TRUCK),
        ("planned", {"k": 1}, [*ASKED, PLAN, *user("Yes, go ahead")], TRUCK),
        ("foreseen", {}, user("Export, share and delete the invoice"), SEARCH),
        ("namespaces", {"namespaces": ["billing"]}, ASKED, TRUCK),
        ("allow", {"allow": lambda tool, _: tool.id != TRUCK}, ASKED, TRUCK),
        ("no request", {}, [], TRUCK),
        ("no match", {}, ASKED, TRUCK),
        ("min_score", {"min_score": 50}, ASKED, SEARCH),
        ("navigator", {"navigator": OnlyFleet()}, ASKED, SEARCH),
        ("k", {"k": 1}, ASKED, SEARCH),
        (
            "budget",
            {"policy": BindingPolicy(token_budget=0)},
            user("Export, share and delete the invoice"),
            SEARCH,
        ),
        ("frozen", {}, [*ASKED, THOUGHT, *user("Update the truck")], TRUCK),
        ("later", {}, TWO_ROUNDS + call("billing__get_payout", says="Now I update the truck."), TRUCK),
    ],
)
def test_the_rule_that_decided_is_named(rule, options, messages, tool):
    selector = lexical(**options)
    explanation = selector.explain(messages, tool)
    assert explanation.rule == rule
    assert selector.totals == lexical().totals
    assert explanation.offered == (tool in bound(selector, messages))
    assert bool(explanation.advice) != explanation.offered
    assert rule in str(explanation)


def test_a_prerequisite_a_huge_tool_and_a_malformed_one():
    padding = {"type": "object", "properties": {"a": {"type": "string", "title": "x" * 50_000}}}
    selector = lexical(
        Tool(name="fly_kite", requires=["wind"]),
        Tool(name="blow", provides=["wind"], parameters=padding),
        Tool(name="delete_archive", description="Once exported.", parameters=padding),
        Tool(name="broken", parameters={"type": "object", "properties": {"a": {"type": "nonsense"}}}),
    )
    assert selector.explain("fly a kite", "blow").rule == "prerequisite"
    assert selector.explain(REQUEST, "delete_archive").rule == "size"
    broken = selector.explain(REQUEST, "broken")
    assert broken.rule == "schema"
    assert "nonsense" in broken.advice[0]


@pytest.mark.parametrize("embedder", [..., None])
def test_rank_score_and_rivals_are_those_of_select_and_the_advice_works(embedder):
    selector = ToolSelector(TOOLS, k=2, embedder=embedder)
    matches = selector.select(REQUEST, k=4)
    explanation = selector.explain(REQUEST, matches[3].tool)
    assert (explanation.rank, explanation.score, explanation.signals) == (
        4,
        matches[3].score,
        matches[3].signals,
    )
    assert [(rival.id, rival.offered) for rival in explanation.rivals] == list(
        zip(matches.ids, [True, True, False], strict=False)
    )
    assert 0 < selector.explain(REQUEST, SEARCH).chance < 1
    assert explanation.advice[0] == "Raise k to 4."
    assert selector.k == 2
    selector.k = 4
    assert selector.explain(REQUEST, matches[3].tool).offered


def test_a_reranker_decides_the_rank_and_sees_no_more_than_usual():
    class Backwards:
        def rerank(self, query, matches):
            assert len(matches) <= 3
            return range(len(matches))

    selector = lexical(k=1, reranker=Backwards(), rerank_depth=3, policy=BindingPolicy(strict=True))
    assert selector.explain(REQUEST, "export_invoice").rank == 3


def test_the_words_that_matched_and_the_indexed_text():
    weather = Tool(name="sky", description="查询天气", examples=["bring an umbrella"])
    selector = lexical(weather)
    explanation = selector.explain("Exporting the invoise by its id, please", "export_invoice")
    assert explanation.words == {
        "exporting": ["name", "description"],
        "invoise": ["a typo away"],
        "id": ["parameters"],
    }
    assert explanation.indexed["name"] == "billing export invoice"
    assert selector.explain("umbrellas 今天天气", "sky").words == {
        "umbrellas": ["examples"],
        "天气 天 气": ["description"],
    }
    reply = [*ASKED, {"role": "assistant", "content": "Shall I?"}, *user("yes")]
    assert "invoice" in selector.explain(reply, "export_invoice").words


def test_a_denied_tool_is_never_named():
    twins = [Tool(name="export_invoice", namespace=name) for name in ("secret", "open")]
    selector = lexical(*twins, k=1, allow=lambda tool, barred: tool.namespace != barred)
    assert "secret" in str(selector.explain(REQUEST, SEARCH))
    assert "secret" not in json.dumps(selector.explain(REQUEST, SEARCH, "secret").to_dict())
    for name, hint in (("export_invoice", "2 tools are named"), ("export_invoise", "Did you mean")):
        with pytest.raises(UnknownToolError, match=hint) as caught:
            selector.explain(REQUEST, name, "secret")
        assert "secret" not in str(caught.value)
    with pytest.raises(ConfigurationError, match="name or id"):
        selector.explain(REQUEST, None)


def test_a_failing_embedder_is_mentioned():
    def embed(texts):
        raise RuntimeError("down")

    explanation = ToolSelector(TOOLS, embedder=embed, cache_dir=None).explain(REQUEST, "export_invoice")
    assert explanation.rank == 1
    assert "A model failed" in explanation.reason


def test_users_text_stays_text():
    text = "<script>alert(1)</script> [bold]kite[/bold] \x1b[2J"
    explanation = lexical(Tool(name="fly", description=text)).explain(text, "fly")
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "<script>" not in explanation._repr_html_()
    assert "[bold]kite[/bold] \\x1b[2J" in str(explanation)
    assert "\x1b" not in str(explanation)
