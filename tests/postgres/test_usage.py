import pytest
from psycopg.conninfo import make_conninfo

from tests.postgres.replicas import best, both_modes, embed, run_sql, schema_of
from tests.sample_tools import TOOLS
from tests.waiting import eventually
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.errors import DatabaseError
from toolpickr_integrations.postgres import PostgresCatalog

SECRET = 'blorp "the" snärk'


def texts(postgres, catalog):
    query = "SELECT request FROM toolpickr_learned UNION SELECT request FROM toolpickr_usage_log"
    return [text for (text,) in run_sql(postgres.url, query, schema_of(catalog))]


@pytest.fixture
def writer(opened):
    (catalog := opened()).add_all(TOOLS)
    catalog.usage_log.append(SECRET, ["refund_order"])
    return catalog


def test_a_pruned_request_goes_at_the_next_start_and_a_given_one_stays(postgres, opened, writer):
    ToolSelector(writer, usage_log=writer.usage_log).learn([("is it cold", "get_weather")])
    run_sql(postgres.url, "DELETE FROM toolpickr_usage_log", schema_of(writer))
    ToolSelector(replica := opened(), usage_log=replica.usage_log)
    assert texts(postgres, writer) == ['"is it cold"']


@both_modes
def test_forgetting_reaches_the_tables_and_the_other_replicas(postgres, opened, writer, in_memory, tmp_path):
    other = opened(in_memory=in_memory, cache_dir=tmp_path)
    selector = ToolSelector(other, k=1, usage_log=other.usage_log)
    assert selector.select(SECRET).ids == ["refund_order"]
    writer.usage_log.append("is it cold", ["get_weather"])
    ToolSelector(writer).forget(SECRET)
    assert texts(postgres, writer) == ['"is it cold"']
    eventually(lambda: other._replica.model.learned == ({}, {}))
    assert "usage" not in selector.select(SECRET)[0].signals
    assert not list(tmp_path.glob("requests*"))


@both_modes
@pytest.mark.parametrize("records", [True, False])
def test_a_replica_that_may_not_learn_starts_and_learns_the_log_for_itself(
    postgres, writer, in_memory, records, caplog
):
    name = schema_of(writer)
    run_sql(
        postgres.url,
        f"CREATE ROLE {name} LOGIN; GRANT USAGE ON SCHEMA {name} TO {name};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO {name};"
        + f"GRANT INSERT ON {name}.toolpickr_usage_log TO {name}"
        * records,
    )
    url = make_conninfo(postgres.url, user=name)
    with PostgresCatalog(url, schema=name, embedder=embed, in_memory=in_memory, cache_dir=None) as replica:
        selector = ToolSelector(replica, k=1, usage_log=replica.usage_log)
        ToolSelector(writer).learn([("is it cold", "get_weather")])
        eventually(lambda: len(replica.backend._usage.pairs) == 2)
        assert selector.select(SECRET).ids == ["refund_order"]
        with pytest.raises(DatabaseError, match="Grant this role"):
            selector.learn([("tunes", "play_song")])
        if not records:
            with pytest.raises(DatabaseError):
                replica.usage_log.append("tunes", ["play_song"])
            assert "cannot record usage" in caplog.text
        ToolSelector(writer).forget(SECRET)
        eventually(lambda: list(replica.backend._usage.pairs) == ["is it cold"])


def test_an_outage_before_any_search_is_an_error(opened, writer):
    window = opened(in_memory=False)
    selector = ToolSelector(window, always=["send_email"])
    with window._replica.holding():
        window._replica.database.problem = "The server is down."
        for call in (selector.select, selector.bind):
            with pytest.raises(DatabaseError, match="down"):
                call("weather forecast")
    eventually(lambda: not window._replica.database.problem)
    assert best(window, "weather forecast") == ["get_weather"]
