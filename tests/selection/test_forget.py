import copy
import json
import pickle
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.models.counting import Counting
from tests.platforms import posix_only
from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector, UsageLog
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.evaluation import read_cases
from toolpickr_integrations.models.cache import FILE_NAME, PRIVATE_FILE_NAME

LONG = " ".join(f"word{n}" for n in range(1000))


def stored(folder):
    with closing(sqlite3.connect(folder / PRIVATE_FILE_NAME)) as db:
        return [vector for (vector,) in db.execute("SELECT vector FROM vectors")]


@pytest.mark.parametrize(
    "text", ["my_secret pills", ' "Zoë"\n東京 \ud83d ', LONG], ids=["plain", "odd", "long"]
)
@pytest.mark.parametrize("after", ["", "\nyes please"])
def test_it_leaves_the_log_and_the_cache(tmp_path, text, after, caplog):
    log = UsageLog(tmp_path / "usage.jsonl")
    log.append(text.strip() + after, ["refund_order"])
    selector = ToolSelector(TOOLS, embedder=Counting(), cache_dir=tmp_path, usage_log=log)
    selector.prepare(progress=False)
    [vector] = stored(tmp_path)
    log.append("other pills", ["refund_order"])
    selector.forget(text)
    assert list(log) == [("other pills", ["refund_order"])]
    assert len(read_cases(log.path, selector.catalog)) == 1
    assert not selector._ranker.indexes.usage.pairs
    assert stored(tmp_path) == []
    assert vector not in (tmp_path / PRIVATE_FILE_NAME).read_bytes()
    assert not caplog.records


def test_rows_that_are_cut_short_joined_or_from_elsewhere_are_erased(tmp_path):
    row = json.dumps({"usage_log": 1, "query": "secret", "relevant": ["refund_order"]})
    kept = row.replace("secret", "kept")
    path = tmp_path / "usage.jsonl"
    path.write_text(f'{kept}\r\n{row[:-9]}{kept}\n{{"relevant": "x", "query": "secret"}}\r{row}')
    ToolSelector(TOOLS, embedder=None, usage_log=path).forget("secret")
    assert "secret" not in path.read_text()
    assert list(UsageLog(path)) == [("kept", ["refund_order"])] * 2


def test_a_read_only_log_that_holds_it_is_an_error_and_the_rest_is_done(tmp_path):
    UsageLog(path := tmp_path / "usage.jsonl").append("my pills", ["refund_order"])
    selector = ToolSelector(TOOLS, embedder=None, usage_log=UsageLog(path, read_only=True))
    selector.forget("something else")
    with pytest.raises(FileFormatError, match="read_only"):
        selector.forget("my pills")
    assert not selector._ranker.indexes.usage.pairs
    with pytest.raises(ConfigurationError):
        selector.forget(" ")


@posix_only
def test_a_cache_with_requests_is_its_owners_alone(tmp_path):
    selector = ToolSelector(TOOLS, embedder=Counting(), cache_dir=tmp_path)
    selector.prepare(progress=False)
    (tmp_path / FILE_NAME).chmod(0o644)
    selector.learn([("my pills", "refund_order")])
    selector.prepare(progress=False)
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


def embed(texts):
    return [[len(text), 1.0] for text in texts]


@pytest.mark.parametrize("asked", [0, 1])
def test_it_reaches_a_deep_copy_and_the_original(tmp_path, asked):
    original = ToolSelector(TOOLS, embedder=embed, cache_dir=tmp_path)
    original.learn([("my pills", "refund_order")])
    both = original, copy.deepcopy(original)
    both[asked].forget("my pills")
    for selector in both:
        selector.prepare(progress=False)
        assert b"my pills" not in pickle.dumps(selector)
    assert not (tmp_path / PRIVATE_FILE_NAME).exists()


def test_a_request_that_is_forgotten_while_it_is_embedded_leaves_no_vector(tmp_path):
    def interrupted(texts):
        if "my pills" in texts:
            selector.forget("my pills")
        return embed(texts)

    selector = ToolSelector(TOOLS, embedder=interrupted, cache_dir=tmp_path)
    selector.learn([("my pills", "refund_order")])
    selector.prepare(progress=False)
    assert stored(tmp_path) == []


def test_a_log_that_was_pruned_between_two_runs_takes_its_own_vectors_with_it(tmp_path):
    def start(log):
        ToolSelector(TOOLS, embedder=embed, cache_dir=tmp_path, usage_log=log).prepare(progress=False)
        return stored(tmp_path)

    log, other = UsageLog(tmp_path / "a.jsonl"), UsageLog(tmp_path / "b.jsonl")
    other.append("where is my money", ["refund_order"])
    kept = start(other)
    log.append("my pills", ["refund_order"])
    assert len(start(log)) == len(start(log)) == 2
    log.path.unlink()
    assert start(log) == kept
