"""Moving a catalog to another embedder."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest
from typer.testing import CliRunner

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
from tests.postgres.test_format import TOOLS as STORED_TOOLS
from tests.postgres.test_format import restored
from tests.sample_tools import TOOLS
from tests.waiting import eventually
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.cli import app
from toolpickr_integrations.errors import ConfigurationError, DatabaseError, ModelError
from toolpickr_integrations.models.encoder import PROBE
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER
from toolpickr_integrations.postgres import PostgresCatalog, candidates, models, reembed, reembedding, replica

STRICT = BindingPolicy(strict=True)
REQUEST = "blorp the weather forecast"
STORED = """SELECT id, part, vector::real[], NULL FROM toolpickr_vectors
    UNION ALL SELECT request, 0, NULL, vector FROM toolpickr_learned ORDER BY 1, 2"""


def mirrored(texts):
    """It gives the cosines that `embed` does, so a score changes only if the two are mixed."""
    return embed(texts)[:, ::-1]


def wider(texts):
    return np.pad(mirrored(texts), ((0, 0), (0, 16)))


class Interrupted:
    """An embedder that runs `self.action` once, when it is next given more than the probe."""

    def __init__(self, function, action=None):
        self.function, self.action = function, action

    def __call__(self, texts):
        if texts != [PROBE] and (action := self.action):
            self.action = None
            action()
        return self.function(texts)


@pytest.fixture
def filled(opened):
    catalog = opened()
    catalog.add_all([*TOOLS, ZEBRA])
    ToolSelector(catalog).learn([("blorp the snark", "book_flight")])
    return catalog


@pytest.fixture
def move(postgres, filled):
    return lambda embedder: reembed(postgres.url, schema=schema_of(filled), embedder=embedder, cache_dir=None)


@pytest.fixture
def following(opened, monkeypatch):
    """Opens a replica with no embedder, for which two tiny models stand in for the two local ones."""

    def open_following(new, old=embed, **options):
        monkeypatch.setattr(models, "DEFAULT_EMBEDDER", new)
        monkeypatch.setattr(models, "UNTUNED_EMBEDDER", old)
        return opened(embedder=..., **options)

    return open_following


@pytest.fixture
def assert_all_made_by(postgres, filled, opened):
    """Compares the tables with those of a catalog that had the embedder from the start."""

    def check(embedder):
        schema, moved = schema_of(filled), opened(embedder=embedder)
        fresh = opened(embedder=embedder, schema=f"{schema}_fresh")
        fresh.add_all(list(moved))
        ToolSelector(fresh).learn((request, "feed_zebra") for request in moved.backend._usage.pairs)
        indexes = "SELECT replace(indexdef, schemaname, '') FROM pg_indexes WHERE schemaname = current_schema"
        for query in (STORED, f"{indexes} ORDER BY 1"):
            assert run_sql(postgres.url, query, schema) == run_sql(postgres.url, query, schema_of(fresh))
        assert_sums_equal_a_recount(postgres.url, schema)

    return check


def scores(selector):
    return pytest.approx({match.tool.id: match.score for match in selector.select(REQUEST)}, abs=1e-5)


def assert_scores(selector, expected):
    assert {match.tool.id: match.score for match in selector.select(REQUEST)} == expected


@pytest.mark.parametrize("version", [1, 2])
def test_stored_tables_are_moved(postgres, version):
    url = restored(postgres, version, f"moved_{version}")
    assert reembed(url, embedder=wider)
    assert not reembed(url, embedder=wider)
    assert run_sql(url, "SELECT format FROM toolpickr_state", "toolpickr") == [(version,)]
    for in_memory in (True, False):
        with PostgresCatalog(url, embedder=wider, in_memory=in_memory) as catalog:
            assert list(catalog) == STORED_TOOLS
            assert best(catalog, "do I need an umbrella") == ["sky__getWeather"]
            assert best(catalog, "blorp the snark") == ["refund_order"]
    with pytest.raises(ConfigurationError, match="toolpickr reembed URL --schema toolpickr"):
        PostgresCatalog(url, embedder=embed)


def test_writes_during_the_move_are_caught_up_with(filled, move, assert_all_made_by, monkeypatch):
    def write(name):
        changed = Tool(name="get_weather", description=f"Tell {name} of the rain.", examples=[name])
        filled.add_all([changed, Tool(name=name, description="New.")], replace=True, remove=[next(doomed)])
        ToolSelector(filled).learn([(f"learned {name}", name)])

    def switch(self, width, switch=reembedding._Move._switch):
        write("late")
        switch(self, width)

    doomed = iter(["play_song", "send_email"])
    monkeypatch.setattr(reembedding, "PAGE", 2)
    monkeypatch.setattr(reembedding._Move, "_switch", switch)
    move(Interrupted(wider, lambda: write("early")))
    eventually(lambda: {"early", "late"} <= {tool.id for tool in filled})
    assert_all_made_by(wider)


@pytest.mark.parametrize("new", [mirrored, wider])
def test_selects_and_writes_go_on_through_moves(move, following, assert_all_made_by, monkeypatch, new):
    monkeypatch.setattr(candidates, "EXACT_UP_TO", 0)
    selectors = [ToolSelector(following(new, in_memory=mode), policy=STRICT) for mode in (True, False)]
    writer, done = following(new), threading.Event()

    def select(selector, expected):
        while not done.is_set():
            assert_scores(selector, expected)
        assert_scores(selector, expected)

    def write():  # It changes no text, and so no score.
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            writer.add(ZEBRA.model_copy(update={"metadata": {"n": number}}), replace=True)

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(write), *(pool.submit(select, each, scores(each)) for each in selectors)]
        try:
            for embedder in (new, embed, new):
                assert move(embedder)
                stamp = opened_stamp(writer)
                eventually(lambda s=stamp: all(each.catalog._replica.model.stamp == s for each in selectors))
        finally:
            done.set()
        for each in running:
            each.result()
    assert_all_made_by(new)


def opened_stamp(catalog):
    catalog._replica.catch_up()
    return catalog._replica.model.stamp


@both_modes
@pytest.mark.parametrize("new", [mirrored, wider])
@pytest.mark.parametrize("noticed", [True, False])
def test_a_move_in_the_middle_of_a_request(filled, move, following, monkeypatch, in_memory, new, noticed):
    def interrupt():
        move(new)
        if noticed:
            catalog._replica.catch_up()

    monkeypatch.setattr(replica, "POLL_SECONDS", 60)
    expected = scores(ToolSelector(following(new, in_memory=in_memory)))
    catalog = following(new, old := Interrupted(embed), in_memory=in_memory)
    selector = ToolSelector(catalog, policy=STRICT)
    selector.select("Fill the caches")
    old.action = interrupt
    assert_scores(selector, expected)
    assert old.action is None
    catalog._replica.catch_up()
    assert_scores(selector, expected)


def test_a_request_that_waits_for_the_switch(postgres, move, following, monkeypatch):
    def switch(self, width, switch=reembedding._Move._switch):
        switch(self, width)
        waiting.append(pool.submit(assert_scores, selector, expected))
        eventually(lambda: run_sql(postgres.url, "SELECT 1 FROM pg_locks WHERE NOT granted"))

    monkeypatch.setattr(replica, "POLL_SECONDS", 60)
    monkeypatch.setattr(reembedding._Move, "_switch", switch)
    selector, waiting = ToolSelector(following(wider, in_memory=False), policy=STRICT), []
    expected = scores(selector)
    with ThreadPoolExecutor() as pool:
        move(wider)
        waiting[0].result()


@pytest.mark.parametrize("follows", [True, False])
@pytest.mark.parametrize("learns", [True, False])
def test_a_writer_that_the_move_overtakes(opened, move, following, assert_all_made_by, follows, learns):
    old = Interrupted(embed)
    writer = following(mirrored, old) if follows else opened(embedder=old)
    selector, old.action = ToolSelector(writer), lambda: move(mirrored)

    def write():
        selector.learn([("late", "feed_zebra")]) if learns else writer.add(Tool(name="late", description="x"))

    if follows:
        write()
    else:
        with pytest.raises(DatabaseError, match="has moved to the embedder mirrored"):
            write()
    assert ("late" in (writer.backend._usage.pairs if learns else writer)) == follows
    assert_all_made_by(mirrored)


@both_modes
def test_a_replica_with_the_old_embedder_matches_words(filled, opened, move, in_memory, caplog):
    filled.close()
    pinned = opened(in_memory=in_memory)
    selectors = [ToolSelector(pinned, k=1, policy=STRICT, scorers=s) for s in (["dense", "bm25"], ["dense"])]
    assert [each.select("weather forecast").ids for each in selectors] == [["get_weather"]] * 2
    move(wider)
    opened(embedder=wider).add(Tool(name="walk_dog", description="Walk the dog."))
    eventually(lambda: "walk_dog" in pinned)

    # Start-up code still runs.
    pinned.add_all(TOOLS, replace=True)
    pinned.usage_log.append("snarf the poodle", ["walk_dog"])
    selectors.append(ToolSelector(pinned, k=1, embedder=embed, usage_log=pinned.usage_log))
    for request, wanted in (("weather forecast", "get_weather"), ("the dog", "walk_dog")):
        assert [each.select(request).ids for each in selectors] == [[wanted]] * 3
    assert selectors[2].select("snarf the poodle").ids == ["walk_dog"]
    assert ["matches words alone" in record.message for record in caplog.records] == [True]

    selectors[0].forget("blorp the snark")
    assert not opened(embedder=wider).backend._usage.pairs
    move(embed)
    pinned.add(Tool(name="back", description="Its embedder is the catalog's again."))
    assert "dense" in selectors[0].select("weather forecast")[0].signals


def test_a_killed_move_leaves_nothing_and_is_run_again(postgres, filled, move, assert_all_made_by):
    def everything():
        relations = "SELECT oid FROM pg_class WHERE relnamespace = current_schema::regnamespace ORDER BY 1"
        queries = STORED, relations, "SELECT * FROM toolpickr_state"
        return [run_sql(postgres.url, query, schema_of(filled)) for query in queries]

    before = everything()
    code = f"""
        from toolpickr_integrations.postgres import reembed, reembedding
        def stall(self, width, switch=reembedding._Move._switch):
            switch(self, width)
            print("all but committed", flush=True)
            sys.stdin.read()
        reembedding._Move._switch = stall
        reembed({postgres.url!r}, schema={schema_of(filled)!r}, embedder=lambda texts: -embed(texts))
    """
    with other_process(postgres.url, schema_of(filled), code) as process:
        assert process.stdout.readline() == "all but committed\n"
    assert everything() == before
    with pytest.raises(ModelError):
        move(lambda texts: wider(texts) if texts == [PROBE] else 1 / 0)
    assert everything() == before
    assert move(wider)
    assert_all_made_by(wider)


def test_a_long_reader_holds_up_the_move_and_nobody_else(postgres, filled, opened, move, caplog):
    with ThreadPoolExecutor() as pool, psycopg.connect(postgres.url) as backup:
        backup.execute(f"SELECT FROM {schema_of(filled)}.toolpickr_vectors")
        moving = pool.submit(move, wider)
        eventually(lambda: "waits for a long transaction" in caplog.text)
        filled.add(Tool(name="walk_dog", description="Walk the dog."))
        assert best(opened(in_memory=False), "walk the dog") == ["walk_dog"]
        assert not moving.done()
    assert moving.result()
    assert best(opened(embedder=wider, in_memory=False), "walk the dog") == ["walk_dog"]


def test_the_owner_and_the_rights_stay(postgres, filled, move):
    schema = schema_of(filled)
    run_sql(
        postgres.url,
        f"""CREATE ROLE "An owner"; CREATE ROLE "A reader" LOGIN; GRANT USAGE ON SCHEMA {schema} TO PUBLIC;
        GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO "A reader";
        ALTER TABLE toolpickr_vectors OWNER TO "An owner" """,
        schema,
    )
    rights = "SELECT relowner, relacl::text FROM pg_class WHERE oid = 'toolpickr_vectors'::regclass"
    before, reader = run_sql(postgres.url, rights, schema), f"{postgres.url}?user=A%20reader"
    with pytest.raises(DatabaseError, match="permission denied"):
        reembed(reader, schema=schema, embedder=wider)
    move(wider)
    assert run_sql(postgres.url, rights, schema) == before
    with PostgresCatalog(reader, schema=schema, embedder=wider, in_memory=False) as catalog:
        assert best(catalog, "weather forecast") == ["get_weather"]


def test_a_catalog_without_vectors_gets_them(postgres, opened):
    (lexical := opened(embedder=None)).add_all([*TOOLS, ZEBRA])
    reembed(postgres.url, schema=schema_of(lexical), embedder=embed)
    assert_sums_equal_a_recount(postgres.url, schema_of(lexical))
    assert best(opened(in_memory=False), "stripes are hungry") == best(lexical, "zebra") == ["feed_zebra"]


@both_modes
def test_the_untuned_model_is_kept_until_the_command_is_run(postgres, open_replica, in_memory, monkeypatch):
    def load(spec, load=models.load_embedder):
        loaded.append(spec)
        return load(spec)

    def made_by(embedder):
        return scores(ToolSelector(TOOLS, embedder=embedder))

    open_replica(embedder=UNTUNED_EMBEDDER).add_all(TOOLS)
    loaded = []
    monkeypatch.setattr(models, "load_embedder", load)
    catalog = open_replica(in_memory=in_memory)
    assert loaded == [UNTUNED_EMBEDDER]
    selector = ToolSelector(catalog, embedder=UNTUNED_EMBEDDER, policy=STRICT)
    assert_scores(selector, made_by(UNTUNED_EMBEDDER))
    with pytest.raises(ConfigurationError, match="toolpickr reembed"):
        open_replica(embedder=DEFAULT_EMBEDDER)

    command, environment = (
        ["reembed", "--schema", schema_of(catalog)],
        {"TOOLPICKR_DATABASE_URL": postgres.url},
    )
    assert "now uses" in CliRunner().invoke(app, command, env=environment).stdout
    assert "already uses" in CliRunner().invoke(app, command, env=environment).stdout
    catalog._replica.catch_up()
    assert_scores(selector, made_by(DEFAULT_EMBEDDER))
    loaded.clear()
    open_replica()
    open_replica(schema=f"{schema_of(catalog)}_new")
    assert set(loaded) == {DEFAULT_EMBEDDER}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--schema", "absent"], "no catalog in schema 'absent'"),
        (["--embedder", "none"], "cannot be moved to no embedder"),
        (["--embedder", "nobody/model"], "Unknown provider"),
    ],
)
def test_the_command_refuses_without_showing_the_address(postgres, filled, options, message):
    url = postgres.url.replace("postgres@", "postgres:hunter2@")
    result = CliRunner().invoke(app, ["reembed", url, "--schema", schema_of(filled), *options])
    assert result.exit_code == 1
    assert message in result.output
    assert "hunter2" not in result.output
    assert not run_sql(postgres.url, "SELECT 1 FROM pg_namespace WHERE nspname = 'absent'")
