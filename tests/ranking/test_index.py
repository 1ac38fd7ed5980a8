import asyncio
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.models.minilm import default_embedder
from toolpickr_integrations.selection.view import View

PLANTS = Tool(name="water_plants", description="Water the plants in the garden.")


class Watched:
    """The real embedder, which records its texts and can be made to wait or to fail."""

    def __init__(self):
        self.texts, self.broken = [], False
        self.entered, self.release = threading.Event(), threading.Event()
        self.release.set()

    def __call__(self, texts):
        if self.broken:
            raise OSError("service is down")
        if any("garden" in text for text in texts):
            self.entered.set()
            assert self.release.wait(30)
        self.texts += texts
        return default_embedder().embed_documents(texts)


def test_a_change_shows_at_once_and_only_changed_tools_are_embedded():
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    selector.select("my ferns are dry")
    embedder.texts.clear()
    selector.catalog.add_all([PLANTS, TOOLS[0]], replace=True)
    assert selector.select("my ferns are dry").ids[0] == "water_plants"
    assert embedder.texts
    assert all("plants" in text for text in embedder.texts)
    selector.catalog.remove("water_plants")
    assert "water_plants" not in selector.select("my ferns are dry").ids


def test_a_reader_whose_tools_are_all_indexed_does_not_wait_and_removal_is_immediate():
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    selector.prepare(progress=False)
    embedder.release.clear()
    selector.learn([("tend the garden", ["play_song"])])
    with ThreadPoolExecutor(1) as pool:
        indexing = pool.submit(selector.select, "my ferns are dry")
        assert embedder.entered.wait(30)
        assert selector.select("weather in Oslo").ids[0] == "get_weather"
        selector.catalog.remove("get_weather")
        assert "get_weather" not in selector.select("weather in Oslo").ids
        assert not indexing.done()
        embedder.release.set()
    assert "get_weather" not in selector.select("weather", k=20).ids


def test_threads_select_while_others_change_the_catalog():
    selector = ToolSelector(TOOLS, k=2)

    def change(worker):
        for n in range(15):
            tool = selector.catalog.add(Tool(name=f"t{worker}_{n}", description="Count sheep."))
            selector.catalog.add(tool.model_copy(update={"description": "Count goats."}), replace=True)
            selector.select("count")
            selector.catalog.remove(tool.id)

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(change, worker) for worker in range(2)]
        firsts = set(pool.map(lambda _: selector.select("weather in Oslo").ids[0], range(100)))
        for writer in writers:
            writer.result()
    assert firsts == {"get_weather"}
    assert len(selector.select("count sheep", k=99)) == len(TOOLS)


@pytest.mark.parametrize("indexed", [False, True])
def test_a_failing_embedder_gives_lexical_results_and_a_warning_until_it_recovers(indexed, caplog):
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    if indexed:
        selector.prepare(progress=False)
    embedder.broken = True
    assert selector.select("weather in Oslo").ids == ["get_weather"]
    assert "service is down" in caplog.text
    embedder.broken = False
    assert selector.select("do I need an umbrella?").ids[0] == "get_weather"


def test_strict_raises_instead():
    embedder = Watched()
    embedder.broken = True
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None, policy=BindingPolicy(strict=True))
    with pytest.raises(ModelError, match="service is down"):
        selector.select("weather")


TEXTS = ["Read mail.", "Send mail.", "Water plants.", ""]


@given(st.lists(st.tuples(st.sampled_from("wxyz"), st.none() | st.sampled_from(TEXTS)), max_size=8))
def test_any_sequence_of_changes_ranks_like_a_fresh_catalog(changes):
    selector = ToolSelector(Catalog())
    for name, description in changes:
        if description is not None:
            selector.catalog.add(Tool(name=name, description=description), replace=True)
        elif name in selector.catalog:
            selector.catalog.remove(name)
        selector.select("mail")
    assert selector.select("send mail") == ToolSelector(list(selector.catalog)[::-1]).select("send mail")


@pytest.mark.parametrize("removed", [[], ["irrigate"]])
def test_a_tool_is_found_once_it_is_added_even_while_another_thread_indexes(removed):
    embedder = Watched()
    selector = ToolSelector([*TOOLS, Tool(name="irrigate")], embedder=embedder, cache_dir=None)
    selector.prepare(progress=False)
    embedder.release.clear()
    selector.catalog.add(PLANTS)
    with ThreadPoolExecutor(2) as pool:
        indexing = pool.submit(selector.select, "my ferns are dry")
        assert embedder.entered.wait(30)
        selector.catalog.add_all([Tool(name="feed_zebra")], remove=removed)
        reading = pool.submit(selector.select, "feed the zebra", k=99)
        wait([reading], timeout=0.2)  # Time in which to answer from the earlier index, which would be wrong.
        embedder.release.set()
    assert indexing.result().ids[0] == "water_plants"
    assert reading.result().ids[0] == "feed_zebra"
    assert set(reading.result().ids) == {tool.id for tool in selector.catalog}


@pytest.mark.parametrize("removed", [[], ["irrigate"]])
def test_a_view_from_before_a_change_ranks_all_of_its_own_tools(removed):
    selector = ToolSelector([*TOOLS, Tool(name="irrigate")])
    view, before = View(selector, None), {tool.id for tool in selector.catalog}
    assert view.get("irrigate")
    selector.catalog.add_all([PLANTS], remove=removed)
    assert selector.select("my ferns are dry").ids[0] == "water_plants"
    assert set(view.select(view.read("my ferns are dry"), k=99).ids) == before
    assert selector.select("my ferns are dry").ids[0] == "water_plants"


async def test_the_event_loop_goes_on_while_a_change_is_embedded():
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    selector.prepare(progress=False)
    embedder.release.clear()
    selector.catalog.add(PLANTS)
    indexing = asyncio.create_task(selector.aselect("my ferns are dry"))
    assert await asyncio.to_thread(embedder.entered.wait, 30)
    others = asyncio.gather(*(selector.aselect("weather in Oslo" + "!" * n) for n in range(64)))
    await asyncio.sleep(0.05)
    assert not indexing.done()
    embedder.release.set()
    assert {selection.ids[0] for selection in await others} == {"get_weather"}
    assert (await indexing).ids[0] == "water_plants"
    assert sum("garden" in text for text in embedder.texts) == 1


def test_later_model_calls_in_a_turn_embed_nothing():
    embedder = Watched()
    selector = ToolSelector(TOOLS, k=3, embedder=embedder, cache_dir=None)
    messages = [{"role": "user", "content": "Check the weather in Oslo, and then email it to Sam."}]
    first = selector.bind(messages)
    embedder.broken, embedder.texts = True, []
    call = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    messages += [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Sunny"},
    ]
    assert [tool.id for tool in selector.bind(messages)] == [tool.id for tool in first]
    assert "dense" in selector.select(messages).matches[0].signals


def test_long_turnover_leaves_no_trace():
    selector = ToolSelector(TOOLS, embedder=None)
    for turn in range(4):
        added = selector.catalog.add_all(
            Tool(name=f"wether{turn}_{n}", description="forcast") for n in range(400)
        )
        assert selector.select("forcast").ids[0].startswith("wether")
        selector.catalog.add_all([], remove=[tool.id for tool in added])
        assert selector.select("forcast") == ToolSelector(TOOLS, embedder=None).select("forcast")
        assert selector.select("forcast").ids == ["get_weather"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_while_a_thread_indexes_finishes_the_work_itself():
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    selector.select("weather")
    embedder.release.clear()
    selector.catalog.add(PLANTS)

    def work():
        embedder.entered, embedder.release = threading.Event(), threading.Event()
        embedder.release.set()
        os._exit(selector.select("my ferns are dry").ids[0] != "water_plants")

    with ThreadPoolExecutor(1) as pool:
        indexing = pool.submit(selector.select, "my ferns are dry")
        assert embedder.entered.wait(30)
        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
        child.join(30)
        embedder.release.set()
    assert child.exitcode == 0
    assert indexing.result().ids[0] == "water_plants"
