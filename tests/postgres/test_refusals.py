import logging
import socket
import subprocess
import sys
import traceback

import pytest

from tests.models.counting import Counting
from tests.postgres.replicas import ZEBRA, best, both_modes, embed, run_sql, schema_of
from tests.sample_tools import TOOLS
from tests.waiting import eventually
from toolpickr_integrations import BindingPolicy, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, DatabaseError
from toolpickr_integrations.postgres import PostgresCatalog, database

PASSWORD = "hunter2"
STRICT = BindingPolicy(strict=True)


@both_modes
def test_another_format_is_refused(postgres, opened, in_memory, caplog):
    running = opened(in_memory=in_memory)
    running.add_all(TOOLS)
    run_sql(postgres.url, "UPDATE toolpickr_state SET format = 3", schema_of(running))
    for attempt in (opened, lambda: running.add(ZEBRA)):
        with pytest.raises(DatabaseError, match="format version 3, and this release reads 2"):
            attempt()
    eventually(lambda: "format version 3" in caplog.text)
    if in_memory:
        assert best(running, "weather forecast") == ["get_weather"]
    else:
        with pytest.raises(DatabaseError, match="format version 3"):
            ToolSelector(running, policy=STRICT).select("weather forecast")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Counting("one"), Counting("two")),
        (Counting(opaque=True), Counting(opaque=True, salt="other")),
        (embed, lambda texts: embed(texts)[:, ::-1]),
        (embed, lambda texts: embed(texts)[:, :16]),
        (embed, Counting()),
        (embed, None),
        (None, embed),
    ],
    ids=["name", "opaque", "function", "dimensions", "kind", "none", "some"],
)
def test_another_embedder_is_refused(postgres, opened, first, second, caplog):
    mirror, window = opened(embedder=first), opened(embedder=first, in_memory=False)
    mirror.add(ZEBRA)
    with pytest.raises(ConfigurationError, match="was made with the embedder"):
        opened(embedder=second)
    if second is not None:
        with pytest.raises(ConfigurationError, match="was made with the embedder"):
            ToolSelector(mirror, embedder=second)

    selectors = [ToolSelector(running, k=1, policy=STRICT) for running in (mirror, window)]
    run_sql(postgres.url, f"DROP SCHEMA {schema_of(mirror)} CASCADE")
    opened(embedder=second).add_all(TOOLS)
    for selector in selectors:
        with pytest.raises(DatabaseError, match="has moved to the embedder"):
            selector.catalog.add(ZEBRA, replace=True)
        [match] = selector.select("weather")
        assert (match.tool.id, list(match.signals)) == ("get_weather", ["bm25"])


def test_the_same_function_under_another_name_is_accepted(opened):
    opened().add(ZEBRA)
    assert best(opened(embedder=lambda texts: embed(texts) * 2), "zebra") == ["feed_zebra"]


def test_other_dimensions_under_the_same_name_are_not_written(opened):
    class Narrow(Counting):
        def embed_documents(self, texts):
            return embed(texts)

    opened(embedder=Counting())
    with pytest.raises(ConfigurationError, match="32 dimensions, and the catalog was made with 256"):
        opened(embedder=Narrow()).add_all(TOOLS)


@pytest.fixture
def no_connections(monkeypatch):
    monkeypatch.setattr(
        database.Connection, "connect", lambda **settings: pytest.fail("It tried to connect.")
    )


@pytest.mark.parametrize(
    "url",
    [
        None,
        " ",
        f"mysql://me:{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:a@{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}/a@127.0.0.1/db",
        f"postgresql://me:12/{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}%zz@127.0.0.1/db",
        f"host=127.0.0.1 password=two {PASSWORD}",
    ],
)
def test_a_malformed_address_is_refused_unquoted(no_connections, url):
    with pytest.raises(ConfigurationError, match="address must be") as caught:
        PostgresCatalog(url, embedder=None)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("schema", ["a; DROP TABLE b", "Upper", "pg_mine", "", "a" * 64, None])
def test_a_bad_schema_name_is_refused(postgres, no_connections, schema):
    with pytest.raises(ConfigurationError, match="schema must be"):
        PostgresCatalog(postgres.url, schema=schema, embedder=None)


def test_a_port_without_a_server():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(DatabaseError, match=r"refused.*Check that the server is running") as caught:
            PostgresCatalog(
                f"postgresql://me:{PASSWORD}@127.0.0.1:{reserved.getsockname()[1]}/db", embedder=None
            )
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_the_password_stays_out_of_errors_logs_and_reprs(postgres, caplog):
    caplog.set_level(logging.DEBUG)
    run_sql(postgres.url, f"CREATE ROLE guarded LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
    rules = postgres.folder / "pg_hba.conf"
    rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    run_sql(postgres.url, "SELECT pg_reload_conf(), pg_sleep(0.2)")
    url = f"postgresql+psycopg://guarded:{PASSWORD}@127.0.0.1:{postgres.port}/postgres"
    with PostgresCatalog(url, schema="guarded", embedder=None) as catalog:
        run_sql(postgres.url, "ALTER ROLE guarded PASSWORD 'changed'")
        run_sql(
            postgres.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'guarded'"
        )
        eventually(lambda: "password authentication failed" in caplog.text)
        with pytest.raises(DatabaseError, match="password authentication failed") as caught:
            catalog.add(ZEBRA)
        shown = [
            caplog.text,
            repr(catalog),
            repr(catalog.usage_log),
            *traceback.format_exception(caught.value),
        ]
    assert PASSWORD not in "".join(shown)


def test_an_old_pgvector_is_refused_until_it_is_updated(postgres):
    run_sql(postgres.url, "CREATE DATABASE outdated")
    url = f"postgresql://postgres@127.0.0.1:{postgres.port}/outdated"
    run_sql(url, "CREATE EXTENSION vector")
    # Only the newest version can be installed, so the server is told that this one is older.
    run_sql(url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    with pytest.raises(DatabaseError, match=r"pgvector is 0\.7\.4, and 0\.8 is needed.*ALTER EXTENSION"):
        PostgresCatalog(url, embedder=embed)
    run_sql(url, "UPDATE pg_extension SET extversion = '0.10.0' WHERE extname = 'vector'")
    with PostgresCatalog(url, embedder=embed) as catalog:
        catalog.add_all(TOOLS)
        assert best(catalog, "weather forecast") == ["get_weather"]


def test_missing_pgvector_and_rights_are_named_until_they_are_granted(postgres):
    run_sql(postgres.url, "CREATE DATABASE rights")
    run_sql(postgres.url, "CREATE ROLE agent LOGIN")
    admin, url = (f"postgresql://{role}@127.0.0.1:{postgres.port}/rights" for role in ("postgres", "agent"))
    with pytest.raises(DatabaseError, match=r"lacks pgvector.*CREATE EXTENSION vector"):
        PostgresCatalog(url, embedder=embed)
    run_sql(admin, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    with pytest.raises(DatabaseError, match="USAGE on the schema extensions"):
        PostgresCatalog(url, embedder=embed)
    run_sql(admin, "GRANT USAGE ON SCHEMA extensions TO agent")
    with pytest.raises(DatabaseError, match=r"permission denied for database.*Grant"):
        PostgresCatalog(url, embedder=embed)
    with PostgresCatalog(admin, embedder=embed) as owner:
        owner.add_all(TOOLS)
    with pytest.raises(DatabaseError, match="USAGE on the schema"):
        PostgresCatalog(url, embedder=embed)

    run_sql(admin, "GRANT USAGE ON SCHEMA toolpickr TO agent")
    run_sql(admin, "GRANT SELECT ON ALL TABLES IN SCHEMA toolpickr TO agent")
    with PostgresCatalog(url, embedder=embed, in_memory=False) as catalog:
        assert best(catalog, "weather forecast") == ["get_weather"]
        with pytest.raises(DatabaseError, match=r"permission denied for table.*Grant"):
            catalog.add(ZEBRA)
        run_sql(admin, "GRANT INSERT ON toolpickr.toolpickr_usage_log TO agent")
        catalog.usage_log.append("rain?", ["get_weather"])
        run_sql(admin, "GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA toolpickr TO agent")
        catalog.add_all([ZEBRA], remove=["play_song"])
        ToolSelector(catalog).learn([("blorp", "feed_zebra")])
        assert best(catalog, "blorp") == ["feed_zebra"]


def test_a_dropped_catalog_does_not_fall_through_to_one_in_public(postgres):
    run_sql(postgres.url, "CREATE DATABASE neighbours")
    url = postgres.url.removesuffix("postgres") + "neighbours"
    with (
        PostgresCatalog(url, schema="public", embedder=None) as public,
        PostgresCatalog(url, embedder=None) as own,
    ):
        run_sql(url, "DROP SCHEMA toolpickr CASCADE")
        with pytest.raises(DatabaseError, match="cannot be found"):
            own.add(ZEBRA)
        assert run_sql(url, "SELECT id FROM toolpickr_tools") == list(public) == []


@both_modes
def test_a_closed_catalog_says_so(opened, in_memory):
    catalog = opened(in_memory=in_memory)
    catalog.add_all(TOOLS)
    selector = ToolSelector(catalog)
    catalog.close()
    catalog.close()
    for attempt in (
        lambda: catalog.add(ZEBRA),
        lambda: selector.learn([("rain?", "get_weather")]),
        lambda: catalog.usage_log.append("rain?", ["get_weather"]),
    ):
        with pytest.raises(DatabaseError, match="is closed"):
            attempt()


def test_a_missing_extra_gives_the_install_command():
    code = "import sys; sys.modules['psycopg'] = None; import toolpickr_integrations.postgres"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "toolpickr-integrations[postgres]"' in done.stderr


@pytest.mark.parametrize("query", ["pgbouncer=true", "schema=public&connect_timeout=9&connection_limit=1"])
def test_parameters_for_other_drivers_are_ignored(postgres, query):
    PostgresCatalog(f"{postgres.url}?{query}", schema="other_drivers", embedder=None).close()


@pytest.mark.parametrize("address", ["{}?sslmod=require", "{}?options=a@b&sslmod=1", "dbname=d sslmod = x"])
def test_an_unknown_parameter_is_named(postgres, address):
    with pytest.raises(ConfigurationError, match="'sslmod'"):
        PostgresCatalog(address.format(postgres.url), embedder=None)
