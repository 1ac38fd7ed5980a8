import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.models.counting import Counting
from tests.postgres.replicas import (
    ZEBRA,
    assert_sums_equal_a_recount,
    best,
    both_modes,
    embed,
    other_process,
    run_sql,
    schema_of,
)
from tests.sample_tools import TOOLS, get_weather
from tests.visible import OURS
from tests.waiting import eventually
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import (
    DatabaseError,
    DuplicateToolError,
    InvalidToolError,
    ToolCallError,
    UnknownToolError,
)
from toolpickr_integrations.postgres import PostgresCatalog, database, replica
from toolpickr_integrations.ranking.scorers.learned import Use


@both_modes
def test_followers_embed_nothing_but_their_own_requests(opened, in_memory):
    counting = Counting()
    follower, publisher = opened(embedder=counting, in_memory=in_memory), opened(embedder=Counting())
    counting.queries.clear()  # The first replica stores the vector of a probe.
    selector = ToolSelector(follower, k=1)

    publisher.add_all([*TOOLS, ZEBRA])
    eventually(lambda: selector.select("the stripes are hungry").ids == ["feed_zebra"])
    publisher.add(Tool(name="feed_zebra", description="Polish a trombone."), replace=True)
    eventually(lambda: selector.select("polish my trombone").ids == ["feed_zebra"])
    ToolSelector(publisher).learn([("blorp the snark", "book_flight")])
    eventually(lambda: selector.select("blorp that snark").ids == ["book_flight"])
    publisher.remove("feed_zebra")
    eventually(lambda: len(follower) == len(TOOLS))

    assert "feed_zebra" not in selector.select("polish my trombone").ids
    assert counting.documents == []
    assert set(counting.queries) == {"the stripes are hungry", "polish my trombone", "blorp that snark"}


def test_another_process_publishes_and_exits_quietly_without_closing(postgres, opened):
    followers = [opened(), opened(in_memory=False)]
    followers[0].add_all(TOOLS)
    code = """
        catalog.add_all([ZEBRA], remove=["play_song"])
        ToolSelector(catalog).learn([("blorp the snark", "book_flight")])
        catalog.usage_log.append("rain tomorrow?", ["get_weather"])
    """
    with other_process(postgres.url, schema_of(followers[0]), code) as process:
        assert (*process.communicate(timeout=60), process.returncode) == ("", "", 0)
    for follower in followers:
        eventually(lambda follower=follower: best(follower, "blorp the snark") == ["book_flight"])
        assert best(follower, "feed the zebra") == ["feed_zebra"]
        assert "play_song" not in follower
        assert list(follower.usage_log) == [("rain tomorrow?", ["get_weather"])]


def langchain_tool():
    from langchain_core.tools import tool

    return tool(get_weather)


def llamaindex_tool():
    from llama_index.core.tools import FunctionTool

    return FunctionTool.from_defaults(get_weather)


@both_modes
@pytest.mark.parametrize("handler", [lambda: get_weather, langchain_tool, llamaindex_tool])
def test_handlers_are_local_and_survive_a_remote_change(opened, in_memory, handler):
    publisher, follower = opened(), opened(in_memory=in_memory)
    tool = publisher.add(get_weather, namespace="sky")
    assert follower.attach(tool.id, handler()).run({"city": "Oslo"}) == "Sunny in Oslo"
    with pytest.raises(ToolCallError, match="no handler"):
        opened(in_memory=in_memory)[tool.id].run({"city": "Oslo"})

    publisher.add(tool.model_copy(update={"description": "Changed."}), replace=True)
    eventually(lambda: follower[tool.id].description == "Changed.")
    assert ToolSelector(follower).select("weather").tools[0].run({"city": "Rome"}) == "Sunny in Rome"


@both_modes
def test_attach_refuses_an_unknown_id_and_what_cannot_run(opened, in_memory):
    catalog = opened(in_memory=in_memory)
    catalog.add(ZEBRA)
    with pytest.raises(UnknownToolError, match="feed_zebra"):
        catalog.attach("feed_zebr", get_weather)
    with pytest.raises(InvalidToolError, match="can run"):
        catalog.attach("feed_zebra", ZEBRA)


@both_modes
def test_an_added_tool_has_its_handler_from_the_moment_of_the_commit(opened, in_memory, monkeypatch):
    catalog, seen = opened(in_memory=in_memory), []
    write = database.Database.write

    def write_and_look(self, work):
        write(self, work)
        seen.append(catalog.snapshot().tools.get("get_weather"))

    monkeypatch.setattr(database.Database, "write", write_and_look)
    catalog.add(get_weather)
    assert [tool.handler for tool in seen if tool] == ([] if in_memory else [get_weather])
    assert catalog["get_weather"].handler is get_weather


@both_modes
def test_a_tool_that_another_replica_published_meanwhile_gets_its_handler(opened, in_memory):
    other = opened(embedder=Counting())

    class Overtaken(Counting):
        def embed_documents(self, texts):
            other.add(get_weather)
            eventually(lambda: "get_weather" in catalog)
            return super().embed_documents(texts)

    catalog = opened(embedder=Overtaken(), in_memory=in_memory)
    catalog.add(get_weather, replace=True)
    assert catalog["get_weather"].handler is get_weather


@both_modes
def test_publishing_the_same_again_writes_and_embeds_nothing(postgres, opened, in_memory):
    opened(embedder=Counting()).add_all([*TOOLS, ZEBRA])
    catalog = opened(embedder=(counting := Counting()), in_memory=in_memory)
    versions = (
        "SELECT xmin::text, xmax::text, (SELECT max(revision) FROM toolpickr_changes) FROM toolpickr_state"
    )
    before = run_sql(postgres.url, versions, schema_of(catalog))
    catalog.add_all([*TOOLS, ZEBRA], replace=True)
    assert run_sql(postgres.url, versions, schema_of(catalog)) == before
    assert counting.documents + counting.queries == []
    assert catalog["get_weather"].handler is get_weather


def together(work, count=6):
    barrier = threading.Barrier(count)

    def run(number):
        barrier.wait(30)
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_replicas_start_together_on_an_empty_database(postgres):
    run_sql(postgres.url, "CREATE DATABASE empty")
    url = postgres.url.removesuffix("postgres") + "empty"

    def start(number):
        with PostgresCatalog(url, embedder=embed, in_memory=number % 2 == 0) as catalog:
            catalog.add_all(TOOLS, replace=True)
            return [tool.handler for tool in catalog]

    assert together(start) == [TOOLS] * 6
    assert run_sql(url, "SELECT max(revision) FROM toolpickr_changes", "toolpickr") == [(1,)]
    assert_sums_equal_a_recount(url, "toolpickr")


def test_concurrent_writers_lose_nothing(postgres, opened):
    catalogs = [opened(in_memory=number % 2 == 0) for number in range(6)]

    def write(number):
        catalog = catalogs[number]
        try:
            won = bool(catalog.add(Tool(name="prize", description=f"Won by {number}")))
        except DuplicateToolError:
            won = False
        for step in range(3):
            own = Tool(name=f"own_{number}_{step}", description=f"Count sheep{number} and goat{step}.")
            shared = Tool(name="shared", description=f"Herd cow{number} " * (step + 1))
            catalog.add_all([own, shared], replace=True, remove=[f"own_{number}_0"] * (step == 2))
            ToolSelector(catalog).learn([("herd them", "shared")])
        return won

    won = together(write)
    assert sum(won) == 1
    expected = {"prize", "shared", *(f"own_{number}_{step}" for number in range(6) for step in (1, 2))}
    for catalog in catalogs:
        eventually(lambda c=catalog: c.backend._usage.pairs == {"herd them": {Use(("shared",)): 18}})
        assert {tool.id for tool in catalog} == expected
        assert catalog["prize"].description == f"Won by {won.index(True)}"
    assert_sums_equal_a_recount(postgres.url, schema_of(catalogs[0]))


def pair(version):
    return [Tool(name=name, description=f"Paint version {version}") for name in ("left", "right")]


@both_modes
def test_a_change_to_several_tools_is_seen_whole(opened, in_memory):
    publisher = opened()
    publisher.add_all(pair(0))
    selector = ToolSelector(opened(in_memory=in_memory))
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [publisher.add_all(pair(n), replace=True) for n in range(1, 21)])
        version = None
        while version != "Paint version 20" and not (writing.done() and writing.exception()):
            version, other = (tool.description for tool in selector.select("paint").tools)
            assert version == other
        writing.result()


@pytest.mark.parametrize("order", [1, -1])
def test_a_window_never_mixes_cached_tools_with_newer_ones(opened, monkeypatch, order):
    publisher = opened()
    publisher.add_all(pair(0))
    monkeypatch.setattr(replica, "POLL_SECONDS", 2)
    window = opened(in_memory=False)
    assert window["left"].description == "Paint version 0"
    publisher.add_all(pair(1), replace=True)
    selector = ToolSelector(window)
    for ask in [lambda text: selector.select(text).tools, selector.bind][::order]:
        assert [tool.description for tool in ask("paint") if tool.id not in OURS] == ["Paint version 1"] * 2


@both_modes
@pytest.mark.parametrize(
    "text",
    ["x'); DROP TABLE toolpickr_tools; --", '%s %(a)s {0} $1 \\. "q"\n', "nul \0 half \ud83d 東京"],
    ids=["sql", "marks", "unicode"],
)
def test_text_stays_text(opened, in_memory, text):
    name = text.replace("\ud83d", "")
    tool = Tool(
        name=name, namespace=name, description=name, examples=[name], provides=[name], metadata={text: text}
    )
    publisher = opened()
    publisher.add_all([tool, ZEBRA])
    ToolSelector(publisher).learn([(text, tool.id)])
    publisher.usage_log.append(text, [tool.id])
    follower = opened(in_memory=in_memory)
    assert follower[name] == follower[tool.qualified_name] == tool
    assert ToolSelector(follower, namespaces=[name]).select(text).ids == [tool.id]
    assert list(follower.usage_log) == [(text, [tool.id])]
    follower.remove(name)
    assert list(follower) == [ZEBRA]


@both_modes
def test_a_failed_change_leaves_tools_and_handlers_as_they_were(postgres, opened, in_memory):
    catalog = opened(in_memory=in_memory)
    tool = catalog.add(get_weather)
    changed = tool.model_copy(update={"description": "Changed.", "handler": print})
    with pytest.raises(InvalidToolError, match="'odd' cannot be shared: its metadata"):
        catalog.add_all([changed, Tool(name="odd", metadata={"key": object()})], replace=True)
    fail_at_commit = """
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''refused''; END';
        CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON toolpickr_changes INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION refuse()"""
    run_sql(postgres.url, fail_at_commit, schema_of(catalog))
    with pytest.raises(DatabaseError, match="refused"):
        catalog.add_all([changed, ZEBRA], replace=True)
    assert list(catalog) == [tool]
    assert catalog["get_weather"].handler is get_weather
