"""The speed benchmark's machinery. No test here depends on a timing."""

import json

import numpy as np
import pytest

from benchmarks.peers import timed
from benchmarks.speed import report
from benchmarks.speed.__main__ import main
from benchmarks.speed.bench import PEERS, SETS
from benchmarks.speed.concurrency import group, seen_as
from benchmarks.speed.enlarged import EnlargedEmbedder, enlarge, original_name
from benchmarks.speed.samples import new_tools
from benchmarks.speed.sections import SECTIONS
from benchmarks.speed.targets import verdicts
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.models.base import normalise
from toolpickr_integrations.models.minilm import MiniLM, default_embedder
from toolpickr_integrations.ranking.text.documents import full_text, name_text

pytestmark = pytest.mark.slow

WORDS = ["apple", "brick", "cloud", "drum", "eagle", "flute", "grape", "house"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLPICKR_CACHE_DIR", str(tmp_path / "cache"))
    common = {"namespace": "shop", "parameters": {"type": "object", "properties": {}}}
    tools = [{"id": f"shop.{w}", "name": w, "description": f"Buy one {w}.", **common} for w in WORDS]
    queries = [{"query": f"I need a new {w}", "relevant": [f"shop.{w}"]} for w in WORDS]
    for name in SETS:
        (tmp_path / name).mkdir()
        for kind, rows in {"tools": tools, "queries": queries}.items():
            (tmp_path / name / f"{kind}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path


def test_a_run_saves_every_section_and_prints_the_same_again(data, capsys):
    out, plot = data / "speed.json", data / "speed.svg"
    main([str(data), "--quick", "--out", str(out), "--variant", '{"weights": {"bm25": 2}}'])
    printed, sections = capsys.readouterr().out, json.loads(out.read_text())["sections"]
    assert list(sections) == list(SECTIONS)
    assert [(size["tools"], size["recall"]) for size in sections["scale"].values()] == [
        (8, 1),
        (8, 1),
        (16, 1),
        (16, 1),
    ]
    assert sections["turn"]["sticky"]["first_passes"] > 0
    report.main([str(out), "--plot", str(plot)])
    assert capsys.readouterr().out == printed
    assert "one encoder pass" in plot.read_text()


def test_another_file_is_not_overwritten(data):
    (data / "notes.json").write_text("[]")
    with pytest.raises(SystemExit, match="does not hold results"):
        main([str(data), "--out", str(data / "notes.json")])
    assert (data / "notes.json").read_text() == "[]"


@pytest.mark.parametrize(("fastest", "met"), [(4.0, True), (3.9, False)])
def test_a_target_is_judged_against_the_fastest_peer_on_shared_requests(fastest, met):
    seconds = {"ours": [1, 0.1, 0.1], **{peer: [9] for peer in PEERS}, "LlamaIndex": [fastest]}
    [verdict] = verdicts({"select": {"bfcl_live": {"tools": 1, "shared": 1, "seconds": seconds}}})
    assert verdict.met is met
    assert "LlamaIndex" in verdict.against


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.torch
def test_a_peer_starts_warm_without_embedding_a_tool(name, data, monkeypatch):
    folder, first, second = data / "aws", timed.load(name, True), timed.load(name, True)
    first.index(folder, data)
    first.persist(data)
    embedded, real = [], MiniLM.embed_documents
    monkeypatch.setattr(
        MiniLM,
        "embed_documents",
        lambda self, texts: embedded.extend(texts) or real(self, texts),
    )
    second.restore(folder, data)
    assert second.search("a flute")[0] == "shop.flute"
    assert embedded == ["a flute"]


@pytest.mark.parametrize(("name", "texts"), [*zip(PEERS, [len(WORDS) + 1, 1, 1], strict=True)])
@pytest.mark.torch
def test_a_peer_finds_an_added_tool(name, texts, data):
    peer = timed.load(name, True)
    peer.index_for_adding(data / "aws", data)
    figures = peer.add_and_search(*new_tools(1)[0])
    assert figures["found"]
    assert figures["texts"] == texts


@pytest.mark.parametrize("namespace", ["shop", None])
def test_copies_have_repeatable_stand_in_vectors_and_new_texts_real_ones(namespace, data):
    tools = [Tool(name=word, namespace=namespace, description=f"Buy one {word}.") for word in WORDS]
    enlarged, embedder = enlarge(tools, 3), EnlargedEmbedder(tools, 3)
    assert len(Catalog(enlarged)) == 3 * len(tools)
    assert list(map(original_name, enlarged)) == 3 * [tool.qualified_name for tool in tools]
    texts = [full_text(tools[0]), "something new", full_text(enlarged[-1]), name_text(enlarged[-1])]
    vectors, real = embedder.embed_documents(texts), normalise(default_embedder().embed_documents(texts))
    assert list(np.linalg.norm(vectors - real, axis=1) < 1e-4) == [True, True, False, False]
    assert np.allclose(vectors[::-1], EnlargedEmbedder(tools, 3).embed_documents(texts[::-1]))
    distances = embedder.distances()
    assert distances["stand_in"] == pytest.approx(distances["real"], rel=0.25)


def test_anything_but_one_whole_group_is_half_applied():
    views = [group(1), group(1)[1:], group(1)[:2] + group(2)[2:], group(1) + group(2), []]
    assert list(map(seen_as, views)) == ["whole", "part", "part", "part", "none"]
