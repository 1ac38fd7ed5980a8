"""What a selector promises, on every back end. A plain catalog is the reference."""

import random

import numpy as np
import pytest

from tests.contracts.backends.samples import assert_alike, crowd, selector_of
from tests.models.counting import Counting
from tests.sample_tools import TOOLS
from tests.visible import OURS, without_ours
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector, UsageLog
from toolpickr_integrations.errors import ModelError, ToolCallError, UnknownToolError

REQUESTS = [
    "what is the weather in Oslo?",
    "refund the order and then send an email to the customer",
    "change the DNS record",
    "zzzz",
    "",
]
WIDE = [*crowd(200), *TOOLS]


def called(name, then):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "user", "content": "read the support ticket"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Done."},
        {"role": "user", "content": then},
    ]


def test_a_small_catalog_ranks_as_a_plain_one(make):
    tools = [*TOOLS, Tool(name="balance", namespace="bank", examples=["what do I owe on the order?"])]
    catalog, plain = make(tools), Catalog(tools)
    histories = [called("bank__balance", "now the weather"), called("read_ticket", "yes please")]
    for options in [
        {},
        {"embedder": None},
        {"scorers": ["dense"]},
        {"weights": {"bm25": 3}},
        {"min_score": 0.3},
    ]:
        selector, reference = selector_of(catalog, **options), selector_of(plain, **options)
        for request in [*REQUESTS, *histories]:
            assert_alike(selector.select(request), reference.select(request))


def test_the_default_model_ranks_as_on_a_plain_catalog(open_replica):
    writer, reference = open_replica(), ToolSelector(TOOLS)
    writer.add_all(TOOLS)
    for selector in [ToolSelector(writer), ToolSelector(open_replica(in_memory=False))]:
        assert selector.select("will it rain?").ids[0] == "get_weather"
        for request in REQUESTS:
            assert_alike(selector.select(request), reference.select(request))


def test_the_indexes_find_what_a_full_search_does(make, indexed):
    catalog, plain = make(WIDE), Catalog(WIDE)
    for options in [{}, {"embedder": None}, {"namespaces": ["team1"]}]:
        selector, reference = selector_of(catalog, **options), selector_of(plain, **options)
        for request in ["merge the invoice records of team1", "scan a parcel and tag the lease"]:
            assert_alike(selector.select(request, 2), reference.select(request, 2))


def test_filters_apply_before_the_cut(make, indexed):
    far = [Tool(name=f"far{n}", namespace="far", description=f"Water {n} plants, records.") for n in range(3)]
    catalog, request = make([*crowd(700), *far, Tool(name="bare")]), "list the invoice records"
    for options in [{"allow": lambda tool, who: tool.namespace == who}, {"namespaces": lambda who: [who]}]:
        for lexical in [{}, {"embedder": None}]:
            selector = selector_of(catalog, **options, **lexical)
            assert sorted(selector.select(request, context="far").ids) == [tool.id for tool in far]
            assert selector.select(request, context="team6").ids[0] == "team6__list_invoice"
            assert selector.select(request, context="nobody").ids == []
            assert "team0__list_invoice" not in selector.select("team0__list_invoice", context="far").ids
    assert selector_of(catalog, namespaces=[None]).select(request).ids == ["bare"]
    assert selector_of(catalog).select(request, where=lambda tool: tool.name == "far1").ids == ["far__far1"]


def test_common_words_fill_the_places_that_a_rare_one_leaves(make, indexed):
    selector = selector_of(make(WIDE), embedder=None)
    assert selector.select("forecast records").ids[0] == "get_weather"
    assert len(selector.select("forecast records")) == 5


def test_names_always_prerequisites_and_called_tools_reach_past_the_candidates(make):
    login, token = Tool(name="login"), Tool(name="token", provides=["key"])
    pay = Tool(name="pay", description="Settle a debt.", depends_on=["login"], requires=["key"])
    selector = selector_of(make([*WIDE, login, token, pay]), k=1, always=["team1.tag_lease"])
    for name in ["team1__list_badge", "team1.list_badge"]:
        assert selector.select(name).ids == ["team1__list_badge"]
    bound = [
        tool.id for tool in selector.bind(called("book_flight", "settle a debt"), tool_choice="play_song")
    ]
    first_turn = ["read_ticket", "book_flight"]
    assert bound == ["team1__tag_lease", *OURS, *first_turn, "pay", "login", "token", "play_song"]


def test_tools_that_prose_names_reach_past_the_candidates(make, indexed, watch):
    catalog = make([*WIDE, Tool(name="balance", namespace="bank")])
    selector = selector_of(catalog, k=1, allow=lambda tool, _: tool.id != "team0__tag_lease")
    watch()
    prompt = f"Use bank.balance, `play_song` or scan_parcel, never team0__tag_lease. \x00 \ud800 {'x' * 9000}"
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "the weather forecast"}]
    assert without_ours(tool.id for tool in selector.bind(messages)) == [
        "get_weather",
        "bank__balance",
        "play_song",
        "team0__scan_parcel",
        "team1__scan_parcel",
    ]
    assert selector.select("play_song, team1__list_badge", k=1).ids == ["play_song", "team1__list_badge"]


@pytest.mark.parametrize("pattern", ["team1__*", "team?__tag_lease", "*_song", "team[0]__list_*", "é*", "%*"])
def test_a_pattern_in_always_matches_as_on_a_plain_catalog_and_follows_changes(make, pattern):
    catalog, plain = make(WIDE), Catalog(WIDE)
    selector, reference = (selector_of(each, always=[pattern]) for each in (catalog, plain))
    assert selector.always == reference.always
    assert bool(selector.always) == (pattern[0] in "t*")
    added = [Tool(name="Zap_song", namespace="team1"), Tool(name="list_song", namespace="team0")]
    for each in (catalog, plain):
        each.add_all(added, remove=["team1__tag_lease", "play_song"])
    assert selector.always == reference.always


def test_the_search_tool_names_the_allowed_namespaces_and_follows_changes(make, watch):
    catalog = make([*crowd(300), Tool(name="water_plants")])
    watch()

    def listed(**options):
        description = selector_of(catalog, k=1, **options).resolve("search_tools").description
        return {word for word in ("team0", "team1", "team2", "plants", "garage") if word in description}

    assert listed() == {"team0", "team1", "team2", "plants"}
    assert listed(namespaces=["team1", None]) == {"team1", "plants"}
    assert listed(namespaces=lambda _: []) == set()
    assert listed(allow=lambda tool, _: tool.namespace == "team2") == {"team2"}
    catalog.add_all([Tool(name="open_door", namespace="garage")], remove=["water_plants"])
    assert listed() == {"team0", "team1", "team2", "garage"}


def test_examples_and_learning_bring_a_tool_into_the_candidates(make, indexed):
    catalog = make([*WIDE, Tool(name="balance", examples=["what do I owe"])])
    selector = selector_of(catalog, k=1)
    assert selector.select("what do I owe").ids == ["balance"]
    assert selector.select("umbrella needed today").ids != ["get_weather"]
    with pytest.raises(UnknownToolError):
        selector.learn([("umbrella needed today", "get_weather"), ("other", "nothing")])
    assert selector.select("umbrella needed today").ids != ["get_weather"]
    selector.learn([("umbrella needed today", "get_weather")])
    reference = selector_of(Catalog(catalog), k=1)
    reference.learn([("umbrella needed today", "get_weather")])
    assert selector.select("umbrella needed today").ids == ["get_weather"]
    assert_alike(selector.select("umbrella needed today"), reference.select("umbrella needed today"))


def test_a_usage_log_teaches_the_next_selector(make, tmp_path):
    catalog = make(TOOLS)
    log = getattr(catalog, "usage_log", None) or UsageLog(tmp_path / "usage.jsonl")
    assert selector_of(catalog, embedder=None, usage_log=log).select("umbrella needed").ids == []
    log.record("umbrella needed", "get_weather")
    log.record("something older", "a_tool_that_left")
    assert selector_of(catalog, embedder=None, usage_log=log).select("umbrella needed").ids == ["get_weather"]


def test_rerankers_and_scorers_of_your_own(make):
    class Shortest:
        name, weight = "shortest", 10.0

        def index(self, tools):
            return lambda texts: np.array([[1 / len(t.name) for t in tools]] * len(texts), dtype=np.float32)

        def rerank(self, query, matches):
            return [-len(match.tool.name) for match in matches]

    catalog = make(TOOLS)
    for options in [{"reranker": Shortest()}, {"scorers": ["dense", "tfidf", "fuzzy", Shortest()]}]:
        found = selector_of(catalog, **options).select("zzzz")
        assert found.ids[0] == "play_song"
        assert_alike(found, selector_of(Catalog(TOOLS), **options).select("zzzz"))


def test_a_catalog_without_an_embedder_matches_words(make):
    selector = selector_of(make(TOOLS, embedder=None), embedder=None)
    assert selector.select("forecast").ids == ["get_weather"]
    assert selector.select("zzzz").ids == []


def test_a_failing_embedder_leaves_words_unless_strict(make, caplog):
    class Failing(Counting):
        def embed_queries(self, texts):
            if "the forecast" in texts:
                raise ModelError("The model is down.")
            return super().embed_queries(texts)

    catalog = make(TOOLS, embedder=Failing())
    assert selector_of(catalog, embedder=Failing()).select("the forecast").ids == ["get_weather"]
    assert "The model is down" in caplog.text
    with pytest.raises(ModelError):
        selector_of(catalog, embedder=Failing(), policy=BindingPolicy(strict=True)).select("the forecast")


def test_browse_and_resolve_show_only_what_is_allowed(make):
    tools = [*crowd(130), *TOOLS]
    selector, reference = (selector_of(c, namespaces=["team1", None]) for c in (make(tools), Catalog(tools)))
    top = selector.browse()
    assert top == reference.browse()
    assert top.groups
    for group in top.groups:
        assert selector.browse(group.path) == reference.browse(group.path)
    assert selector.resolve("get_weather").run({"city": "Oslo"}) == "Sunny in Oslo"
    with pytest.raises(ToolCallError, match="not allowed"):
        selector.resolve("team0__list_invoice")
    with pytest.raises(ToolCallError, match="Did you mean: team1__list_invoice") as error:
        selector.resolve("team1__list_invoce")
    assert "team0" not in str(error.value)


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_ranks_like_a_fresh_catalog(make, seed):
    rng, words = random.Random(seed), "send mail refund order weather city file disk song ticket".split()  # noqa: SIM905

    def text():
        return " ".join(rng.choices(words, k=rng.randint(1, 6)))

    catalog, held = make(), {}
    selector = selector_of(catalog, k=20)
    for _ in range(12):
        removed = rng.sample(sorted(held), rng.randint(0, min(3, len(held))))
        added = [
            Tool(
                name=name,
                namespace=rng.choice([None, "a"]),
                description=text(),
                examples=[text()][: rng.randint(0, 1)],
            )
            for name in rng.sample(words, rng.randint(0, 4))
        ]
        catalog.add_all(added, replace=True, remove=removed)
        held = {key: held[key] for key in held if key not in removed} | {tool.id: tool for tool in added}
        assert {tool.id: tool for tool in catalog} == held
        request = text()
        assert_alike(selector.select(request), selector_of(Catalog(held.values()), k=20).select(request))


def test_savings_are_estimated_without_reading_the_catalog(make, backend, watch):
    catalog, events = make(WIDE), []
    selectors = [
        selector_of(Catalog(WIDE), k=3, on_event=events.append),
        selector_of(catalog, k=3, on_event=events.append),
        selector_of(catalog, k=3, on_event=events.append, allow=lambda tool, _: True),
    ]
    watch()
    for selector in selectors:
        selector.bind(REQUESTS[0])
    exact, estimated, under_a_rule = (event.catalog_tokens for event in events)
    assert exact / 2 < estimated < exact * 2
    assert under_a_rule == (None if backend == "in_database" else exact)
