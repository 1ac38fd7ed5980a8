"""The harness, on every peer."""

import json

import numpy as np
import pytest

from benchmarks.peers import accuracy
from benchmarks.peers.retrievers import PEERS
from benchmarks.peers.sets import is_one_sentence

pytestmark = pytest.mark.torch  # One of the peers is toolpickr.

WORDS = ["apple", "brick", "cloud", "drum", "eagle", "flute", "grape"]


def embed(texts):
    return np.array([[float(word in text) + 0.01 for word in WORDS] for text in texts])


def write_set(folder, *queries):
    schema = {"type": "object", "properties": {}}
    tools = [{"id": f"shop.{w}", "namespace": "shop", "description": w, "parameters": schema} for w in WORDS]
    queries = [{"query": text, "relevant": [f"shop.{word}" for word in words]} for text, words in queries]
    folder.mkdir(exist_ok=True)
    for kind, rows in {"tools": tools, "queries": queries}.items():
        (folder / f"{kind}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def test_recall_counts_the_first_five(tmp_path):
    folder = write_set(tmp_path, ("grape", ["grape"]), (" ".join(WORDS), WORDS))
    assert accuracy.measure(folder, embed) == pytest.approx(dict.fromkeys(PEERS, (1 + 5 / 7) / 2))


def test_a_later_run_measures_only_what_changed(tmp_path):
    folders = [write_set(tmp_path / word, (word, [word])) for word in ("apple", "brick")]
    out = tmp_path / "build" / "peers.json"

    def measured(version):
        seen = set()
        accuracy.run(folders, out, {"peer": version}, lambda texts: seen.update(texts) or embed(texts))
        assert set(json.loads(out.read_text())["recall"]) == {"apple", "brick"}
        return seen & set(WORDS)

    assert measured("1") == {"apple", "brick"}
    assert measured("1") == set()
    write_set(folders[1], ("cloud", ["cloud"]))
    assert measured("1") == {"cloud"}
    assert measured("2") == {"apple", "cloud"}


def test_another_file_is_not_overwritten(tmp_path):
    out = tmp_path / "notes.txt"
    out.write_text("mine")
    with pytest.raises(SystemExit, match="does not hold the peers' results"):
        accuracy.run([write_set(tmp_path, ("drum", ["drum"]))], out, {}, embed)
    assert out.read_text() == "mine"


def test_one_sentence_requests_are_told_from_longer_ones():
    texts = ["Add 1.5 and 2. ", "Hello. Add them.", "Add\nthem", "Why?"]
    assert list(filter(is_one_sentence, texts)) == ["Add 1.5 and 2. ", "Why?"]
