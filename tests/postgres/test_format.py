"""Tables of each format version, as `pg_dump --inserts` wrote them. Every later release must open them."""

from pathlib import Path

import numpy as np
import pytest

from tests.postgres.replicas import best, both_modes, embed, run_sql, schema_of
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.postgres import PostgresCatalog
from toolpickr_integrations.postgres.tables import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOOLS = [
    Tool(
        name="getWeather",
        namespace="sky",
        description="Gets the weather forecasts for a city. Temperatures are in °C.",
        parameters={
            "type": "object",
            "properties": {"city_name": {"type": "string", "description": "A town"}},
        },
        examples=["do I need an umbrella"],
        tags=["outdoors"],
    ),
    Tool(
        name="send email", description="Send an email to Zoë in 東京.", provides=["mail"], metadata={"v": 2}
    ),
    Tool(name="refund_order", description="Refund an order.", examples=["money back", "it came broken"]),
]


def fill(catalog):
    catalog.add_all(TOOLS)
    ToolSelector(catalog).learn([("blorp the snark", "refund_order")])
    catalog.usage_log.append("rain tomorrow?", ["sky__getWeather"])


def restored(postgres, version, name):
    run_sql(postgres.url, f"CREATE DATABASE {name}")
    url = postgres.url.removesuffix("postgres") + name
    run_sql(url, (FIXTURES / f"postgres_v{version}.sql").read_text(encoding="utf-8"))
    return url


@pytest.fixture(scope="module", params=[1, 2])
def stored(postgres, request):
    return restored(postgres, request.param, f"stored_{request.param}")


def test_version_1_becomes_2_when_something_is_learned(postgres):
    url = restored(postgres, 1, "migrated")
    with PostgresCatalog(url, embedder=embed) as catalog:
        assert run_sql(url, "SELECT format FROM toolpickr_state", "toolpickr") == [(1,)]
        ToolSelector(catalog, usage_log=catalog.usage_log)
    assert run_sql(url, "SELECT format FROM toolpickr_state", "toolpickr") == [(2,)]
    with PostgresCatalog(url, embedder=embed) as catalog:
        assert best(catalog, "blorp the snark") == ["refund_order"]
        assert best(catalog, "rain tomorrow?") == ["sky__getWeather"]


@both_modes
def test_it_opens_and_selects(stored, in_memory):
    with PostgresCatalog(stored, embedder=embed, in_memory=in_memory) as catalog:
        assert list(catalog) == TOOLS
        assert catalog["send email"] == TOOLS[1]
        assert best(catalog, "do I need an umbrella") == ["sky__getWeather"]
        assert best(catalog, "blorp the snark") == ["refund_order"]
        assert list(catalog.usage_log) == [("rain tomorrow?", ["sky__getWeather"])]


def test_the_same_is_derived_today(postgres, stored, opened):
    """If this fails, raise FORMAT_VERSION and convert older tables. The dump stays as it is."""
    fill(catalog := opened())

    def both(query):
        return run_sql(postgres.url, query, schema_of(catalog)), run_sql(stored, query, "toolpickr")

    for query in (
        "SELECT * FROM toolpickr_tools ORDER BY id",
        "SELECT * FROM toolpickr_terms ORDER BY key",
        "SELECT id, namespace, weights FROM toolpickr_keywords ORDER BY id",
        "SELECT id, unnest(keys) FROM toolpickr_keywords ORDER BY 1, 2",
        "SELECT id, part, namespace FROM toolpickr_vectors ORDER BY id, part",
        "SELECT position, request FROM toolpickr_learned",
        "SELECT tools, lengths FROM toolpickr_state",
    ):
        today, then = both(query)
        assert today == then != []
    if stored.endswith(str(FORMAT_VERSION)):
        today, then = both("SELECT format, l.tools FROM toolpickr_state, toolpickr_learned l")
        assert today == then
    for query in (
        "SELECT vector::real[] FROM toolpickr_vectors ORDER BY id, part",
        "SELECT probe FROM toolpickr_state",
    ):
        np.testing.assert_allclose(*both(query), atol=1e-6)
