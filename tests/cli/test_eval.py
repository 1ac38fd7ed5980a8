import json

import pytest
from typer.testing import CliRunner

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog
from toolpickr_integrations.cli import app
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Catalog(TOOLS).to_file("tools.yaml")
    (tmp_path / "cases.csv").write_text("query,relevant\nwill it rain?,get_weather\nplay a song,play_song\n")


def run(*options):
    return CliRunner().invoke(app, ["eval", "tools.yaml", "cases.csv", *options])


def test_json_has_the_default_retrievers():
    report = json.loads(run("--json", "-k", "1").stdout)
    recalls = {name: figures["recall"] for name, figures in report["retrievers"].items()}
    assert recalls == {"all-tools": 1, "bm25": 0.5, "embeddings": 1, "hybrid": 1}
    assert report["retrievers"]["hybrid"]["differences"]["recall"] == {"mean": 0.5, "low": 0, "high": 1}


def test_the_tables_list_the_misses():
    printed = run("-r", "all-tools,tfidf", "-r", "bm25", "--baseline", "bm25", "--details").stdout
    assert all(text in printed for text in ("tfidf", "Lead over bm25", "Misses of bm25: 1", "will it rain?"))


def test_without_an_embedder_the_defaults_are_lexical():
    assert list(json.loads(run("--json", "--embedder", "none").stdout)["retrievers"]) == ["all-tools", "bm25"]


def test_an_unknown_label_fails_with_its_place(tmp_path):
    (tmp_path / "cases.csv").write_text("query,relevant\nrain,get_wether\n")
    done = run("--json")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "cases.csv, row 2: The catalog has no tool 'get_wether'. Did you mean: get_weather" in done.stderr


def test_several_values_of_k_and_embedders():
    done = run("--json", "-r", "hybrid", "-k", "1,2", "--embedder", "none", "--embedder", DEFAULT_EMBEDDER)
    labels = [f"hybrid ({model})@{k}" for model in ("none", DEFAULT_EMBEDDER) for k in (1, 2)]
    assert list(json.loads(done.stdout)["retrievers"]) == labels
    assert "whole numbers" in run("-k", "few").stderr
