import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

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
from tests.postgres_server import Server
from tests.sample_tools import TOOLS
from tests.waiting import eventually
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.errors import DatabaseError
from toolpickr_integrations.postgres import PostgresCatalog, _compat, database, tables, views

IDS = [function.__name__ for function in TOOLS]


@pytest.fixture(scope="module")
def server(postgres):
    """One that the tests may kill, and that syncs to disk. `postgres` skips them if there is none."""
    with Server(fsync="on") as own:
        yield own


@pytest.fixture
def connect(server):
    run_sql(server.url, "DROP SCHEMA IF EXISTS toolpickr CASCADE")
    with ExitStack() as stack:
        yield lambda url=server.url, **options: stack.enter_context(
            PostgresCatalog(url, embedder=embed, **options)
        )


def ids(catalog):
    return [tool.id for tool in catalog]


def test_the_server_is_killed_in_the_middle_of_a_write(server, connect, caplog):
    writer = connect()
    writer.add_all(TOOLS)
    ToolSelector(writer).learn([("blorp the snark", "book_flight")])
    mirror, window = connect(), connect(in_memory=False)
    selectors = [ToolSelector(catalog, k=1, always=["send_email"]) for catalog in (mirror, window)]
    strict = ToolSelector(window, policy=BindingPolicy(strict=True))
    strict.select("book a flight")

    with psycopg.connect(server.url, autocommit=True) as blocker, ThreadPoolExecutor(1) as pool:
        blocker.execute("BEGIN; LOCK toolpickr.toolpickr_changes IN SHARE MODE")  # A write's last step.
        writing = pool.submit(writer.add_all, [ZEBRA], remove=["play_song"])
        eventually(lambda: run_sql(server.url, "SELECT pid FROM pg_locks WHERE NOT granted"))
        server.kill()
        blocker.close()
    try:
        with pytest.raises(DatabaseError, match="Check that the server is running"):
            writing.result()
        for selector in selectors:
            assert {tool.id for tool in selector.bind("weather forecast")} >= {"get_weather", "send_email"}
        with pytest.raises(DatabaseError):
            strict.select("weather forecast")
        eventually(lambda: len(caplog.records) >= 3)
        time.sleep(0.5)  # About ten more attempts by each replica.
    finally:
        server.start()

    assert ids(connect()) == ids(mirror) == IDS
    assert best(connect(), "blorp the snark") == ["book_flight"]
    assert_sums_equal_a_recount(server.url, "toolpickr")
    writer.add(ZEBRA)
    for selector in selectors:
        eventually(lambda selector=selector: selector.select("feed the zebra").ids == ["feed_zebra"])
    eventually(lambda: caplog.text.count("up to date again") == 3)
    assert caplog.text.count("are not arriving") == 3
    assert len(caplog.records) == 6


def test_a_frozen_server_hangs_nobody(server, connect, monkeypatch):
    mirror, window, closing = connect(), connect(in_memory=False), connect()
    mirror.add_all(TOOLS)
    eventually(lambda: len(window) == len(TOOLS))
    best(window, "book a flight")
    monkeypatch.setattr(_compat, "SILENCE_SECONDS", 3600)
    with ThreadPoolExecutor(3) as pool, server.frozen():
        writing = pool.submit(closing.add, ZEBRA)
        eventually(mirror._replica.holding().locked)
        assert pool.submit(best, mirror, "weather forecast").result(30) == ["get_weather"]
        pool.submit(closing.close).result(30)
        with pytest.raises(DatabaseError, match="closed"):
            writing.result(30)

        monkeypatch.setattr(_compat, "SILENCE_SECONDS", 0.2)
        assert pool.submit(best, window, "weather forecast").result(30) == ["get_weather"]
        monkeypatch.setattr(_compat, "SILENCE_SECONDS", 3600)  # Later requests do not wait at all.
        assert pool.submit(best, window, "send an email").result(30) == ["send_email"]
        with pytest.raises(DatabaseError):
            pool.submit(window.usage_log.append, "rain?", ["get_weather"]).result(30)
    mirror.add(ZEBRA)
    eventually(lambda: best(window, "feed the zebra") == ["feed_zebra"])


def test_a_writer_waits_for_another_however_long_it_takes(postgres, opened, monkeypatch):
    catalog = opened()
    monkeypatch.setattr(_compat, "SILENCE_SECONDS", 0.5)
    with ThreadPoolExecutor(1) as pool:
        with psycopg.connect(postgres.url) as other:
            other.execute(f"SELECT FROM {schema_of(catalog)}.toolpickr_state FOR UPDATE")
            writing = pool.submit(catalog.add, ZEBRA)
            time.sleep(1)
            assert not writing.done()
        assert writing.result(30) == ZEBRA


def test_a_standby_follows_and_refuses_changes(server, connect):
    primary = connect()
    primary.add_all(TOOLS)
    with Server(standby_of=server) as standby:
        followers = [connect(standby.url), connect(standby.url, in_memory=False)]
        primary.add(ZEBRA)
        for follower in followers:
            eventually(lambda follower=follower: best(follower, "feed the zebra") == ["feed_zebra"])
            follower.add_all(TOOLS, replace=True)  # Unchanged, so this only keeps their handlers.
            assert follower["get_weather"].run({"city": "Oslo"}) == "Sunny in Oslo"
            with pytest.raises(DatabaseError, match=r"read-only\. Make changes through the primary"):
                follower.remove("feed_zebra")
            follower.close()


def test_a_writer_is_killed_in_its_transaction_and_its_child_lives_on(postgres, opened):
    mirror, window = opened(), opened(in_memory=False)
    mirror.add_all(TOOLS)
    code = """
        from toolpickr_integrations.postgres import publishing
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        announce = publishing.announce
        def announce_and_wait(*arguments):
            announce(*arguments)
            print("written", flush=True)
            sys.stdin.read()
        publishing.announce = announce_and_wait
        catalog.add_all([ZEBRA], remove=["play_song"])
    """
    with ThreadPoolExecutor(1) as pool, other_process(postgres.url, schema_of(mirror), code) as process:
        assert process.stdout.readline() == "written\n"
        assert "feed_zebra" not in opened()
        process.kill()
        pool.submit(window.add, Tool(name="later")).result(30)
    eventually(lambda: ids(mirror) == ids(window) == [*IDS, "later"])
    assert_sums_equal_a_recount(postgres.url, schema_of(mirror))


@both_modes
def test_a_replica_that_missed_pruned_revisions_reloads(opened, in_memory, monkeypatch):
    monkeypatch.setattr(tables, "CHANGES_KEPT", 2)
    publisher, follower = opened(), opened(in_memory=in_memory)
    follower.add(ZEBRA)
    assert follower["feed_zebra"] == ZEBRA
    with follower._replica.holding():
        publisher.remove("feed_zebra")
        for tool in TOOLS[:3]:
            publisher.add(tool)
    eventually(lambda: ids(follower) == IDS[:3] and "feed_zebra" not in follower)


@both_modes
def test_a_schema_made_again_is_reloaded_even_at_the_same_revision(postgres, opened, in_memory):
    follower = opened(in_memory=in_memory)
    follower.add(ZEBRA)
    assert follower["feed_zebra"] == ZEBRA
    with follower._replica.holding():
        run_sql(postgres.url, f"DROP SCHEMA {schema_of(follower)} CASCADE")
        opened().add_all(TOOLS)
    eventually(lambda: ids(follower) == IDS and "feed_zebra" not in follower)


def test_a_restored_database_is_reloaded(server, connect):
    catalogs = [connect(), connect(in_memory=False)]
    catalogs[0].add_all(TOOLS)
    server.run("pg_dump", "-d", server.url, "-Fc", "-f", "backup")
    catalogs[0].add(ZEBRA)
    ToolSelector(catalogs[0]).learn([("blorp", "feed_zebra")])
    eventually(lambda: best(catalogs[1], "blorp") == ["feed_zebra"])
    server.run("pg_restore", "-d", server.url, "--clean", "backup")  # pgvector's types get other numbers.
    for catalog in catalogs:
        eventually(lambda catalog=catalog: "feed_zebra" not in catalog and not catalog.backend._usage.pairs)
    catalogs[0].add(ZEBRA)
    eventually(lambda: best(catalogs[1], "feed the zebra") == ["feed_zebra"])
    assert_sums_equal_a_recount(server.url, "toolpickr")


def test_polling_outlives_an_unexpected_exception(opened, monkeypatch, caplog):
    refresh, broken = views.Mirror.refresh, threading.Event()
    monkeypatch.setattr(views.Mirror, "refresh", lambda *given: 1 / 0 if broken.is_set() else refresh(*given))
    follower = opened()
    broken.set()
    opened(in_memory=False).add(ZEBRA)
    eventually(lambda: "ZeroDivisionError" in caplog.text)
    broken.clear()
    eventually(lambda: "feed_zebra" in follower)


@both_modes
@pytest.mark.parametrize("closed", [True, False], ids=["closed", "dropped"])
def test_no_thread_or_connection_is_left(postgres, opened, in_memory, closed):
    schema = schema_of(publisher := opened())
    publisher.add_all(TOOLS)
    before = set(threading.enumerate())
    url = f"{postgres.url}?application_name={schema}"
    sessions = f"SELECT pid FROM pg_stat_activity WHERE application_name = '{schema}'"
    held = [PostgresCatalog(url, schema=schema, embedder=embed, in_memory=in_memory)]
    assert together_best(held[0]) == [["get_weather"]] * 32
    assert 1 <= len(run_sql(postgres.url, sessions)) <= database.MAX_REQUESTS + 1
    if closed:
        held[0].close()
    else:
        held.clear()

    def gone():
        gc.collect()
        return set(threading.enumerate()) <= before and not run_sql(postgres.url, sessions)

    eventually(gone)


def together_best(catalog):
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(best, [catalog] * 32, ["weather forecast"] * 32))


@both_modes
def test_forked_children_and_their_parent_all_go_on(postgres, opened, in_memory):
    catalog = opened()
    catalog.add_all(TOOLS)
    code = """
        sessions = lambda: {c.info.backend_pid for c in catalog._replica.database._live() if not c.closed}
        selector = ToolSelector(catalog, k=1)
        selector.prepare(progress=False)
        before, children = sessions(), []
        for number in range(3):
            if (pid := os.fork()) == 0:
                catalog.add(Tool(name=f"child_{number}"))
                eventually(lambda: all(f"child_{n}" in catalog for n in range(3)))
                eventually(lambda: selector.select("feed the zebra").ids == ["feed_zebra"])
                if number:
                    catalog.close()
                sys.exit()
            children.append(pid)
        catalog.add(ZEBRA)
        assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
        catalog.add(Tool(name="parent"))
        assert before and before <= sessions()
        print(len(catalog))
    """
    with other_process(postgres.url, schema_of(catalog), code, in_memory) as process:
        assert process.communicate(timeout=100) == (f"{len(TOOLS) + 5}\n", "")
