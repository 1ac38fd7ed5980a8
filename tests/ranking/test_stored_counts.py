import logging

import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.models import cache
from toolpickr_integrations.ranking.scorers import bm25, stored_counts

REQUESTS = ["refund my order", "wether forcast for the city", "退款", "a zebra"]
ODD = Tool(name="odd", description="退款 in € or $")


@pytest.fixture
def counted(monkeypatch):
    """The names of the tools whose words are counted."""
    names, read = [], bm25.ToolTerms.of
    monkeypatch.setattr(stored_counts, "FEWEST_TOOLS", 2)
    monkeypatch.setattr(bm25.ToolTerms, "of", lambda tool: names.append(tool.name) or read(tool))
    return names


def scores(selector):
    return [[(match.tool.id, match.score) for match in selector.select(text)] for text in REQUESTS]


def start(folder, *more):
    selector = ToolSelector(Catalog([*TOOLS, *(more or [ODD])]), embedder=None, cache_dir=folder)
    selector.prepare(progress=False)
    return selector


def test_a_second_start_counts_nothing_and_can_still_be_changed(tmp_path, counted):
    first = start(tmp_path)
    counted.clear()
    second = start(tmp_path)
    assert (scores(second), counted) == (scores(first), [])
    for selector in (first, second):
        selector.catalog.add_all([Tool(name="feed_zebra")], remove=["refund_order"])
    assert (scores(second), counted) == (scores(first), ["feed_zebra"] * 2)


@pytest.mark.parametrize(
    "change",
    [
        {"name": "odd_zebra"},
        {"namespace": "zebra"},
        {"description": "A zebra."},
        {"tags": ("zebra",)},
        {"parameters": {"type": "object", "properties": {"kind": {"enum": [*"1234567", "zebra"]}}}},
    ],
)
def test_counts_are_not_used_for_other_texts(tmp_path, counted, change):
    start(tmp_path)
    changed = ODD.model_copy(update=change)
    assert start(tmp_path, changed).select("a zebra").ids == [changed.id]


def test_another_release_counts_again(tmp_path, counted, monkeypatch):
    start(tmp_path)
    counted.clear()
    monkeypatch.setattr(stored_counts, "__version__", "99")
    start(tmp_path)
    assert "odd" in counted


@pytest.mark.parametrize("marker", [b"SQLite", b"NUMPY"])
def test_damaged_counts_are_replaced(tmp_path, counted, caplog, marker):
    expected = scores(start(tmp_path))
    data = bytearray((path := tmp_path / "words-v1.sqlite3").read_bytes())
    data[data.rindex(marker)] ^= 0xFF
    path.write_bytes(data)
    assert scores(start(tmp_path)) == expected
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    counted.clear()
    assert (scores(start(tmp_path)), counted) == (expected, [])


def test_a_folder_that_cannot_be_written_costs_one_warning(tmp_path, counted, caplog):
    (tmp_path / "file").touch()
    assert scores(start(tmp_path / "file" / "cache")) == scores(start(None))
    assert caplog.text.count("cannot be written") == 1


def test_the_file_is_bounded(tmp_path, counted, monkeypatch):
    monkeypatch.setattr(cache, "MAX_COUNT_BYTES", 100_000)
    for number in range(30):
        start(tmp_path, Tool(name=f"tool{number}"))
    assert 50_000 < (tmp_path / "words-v1.sqlite3").stat().st_size < 150_000


def test_a_small_catalog_stores_nothing(tmp_path):
    start(tmp_path)
    assert not list(tmp_path.iterdir())
