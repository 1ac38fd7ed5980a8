"""Building a set from a real git repository, which stands in for the one on GitHub."""

import json
import subprocess
import sys

import pytest

from benchmarks.data import __main__ as command
from benchmarks.data.layout import Transcript, merged_queries
from benchmarks.data.sources import Sources
from benchmarks.peers.sets import read_rows


@pytest.fixture
def pinned(tmp_path):
    """The first of two commits of owner/tools."""
    folder = tmp_path / "hub/owner/tools"
    folder.mkdir(parents=True)
    git = ["git", "-C", folder, "-c", "user.name=Sam", "-c", "user.email=sam@example.com"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for name in ("é", "later"):
        (folder / "tools.json").write_text(json.dumps([{"id": name}], ensure_ascii=False), "utf-8")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--quiet", "--no-gpg-sign", "-m", "Add"], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD~"], text=True).strip()


def test_a_download_has_the_pinned_commit_and_is_kept(pinned, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{(tmp_path / 'hub').as_uri()}/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    sources = Sources(tmp_path / "downloads")
    assert sources.commit("owner/tools", pinned).paths(".", ".json") == ["tools.json"]
    (tmp_path / "hub").rename(tmp_path / "gone")
    assert sources.commit("owner/tools", pinned).text("tools.json") == '[{"id": "é"}]'


def test_a_missing_source_is_named_and_the_other_sets_are_built(pinned, tmp_path, monkeypatch):
    def builder(repository):
        return lambda sources: {"tools": json.loads(sources.commit(repository, pinned).text("tools.json"))}

    monkeypatch.setattr(command, "BUILDERS", {"lost": builder("owner/lost"), "found": builder("owner/tools")})
    monkeypatch.setattr(sys, "argv", ["data", str(tmp_path / "out"), "--clones", str(tmp_path / "hub")])
    for _ in range(2):  # The second time, one set is already there.
        with pytest.raises(SystemExit, match=r"^lost was not built\. No clone .* of owner/lost\. .*$"):
            command.main()
    assert [folder.name for folder in (tmp_path / "out").iterdir()] == ["found"]
    assert read_rows(tmp_path / "out/found", "tools") == [{"id": "é"}]


def test_one_text_gets_all_its_labels():
    assert merged_queries("set", [("Hi", "a"), ("Bye", "b"), ("Hi", "c"), ("Hi", "a")]) == [
        {"id": "set_0", "query": "Hi", "relevant": ["a", "c"]},
        {"id": "set_1", "query": "Bye", "relevant": ["b"]},
    ]


def test_results_answer_calls_in_order_and_are_cut():
    said = Transcript()
    said.say("assistant", "", [("a", {"x": 1}), ("b", "{}")])
    said.answer({"ok": True})
    said.answer("x" * 2_000)
    reply, *results = said.messages
    assert [call["function"]["arguments"] for call in reply["tool_calls"]] == ['{"x": 1}', "{}"]
    assert [result["tool_call_id"] for result in results] == [call["id"] for call in reply["tool_calls"]]
    assert [result["content"] for result in results] == ['{"ok": true}', "x" * 1_500]
