import multiprocessing
import os
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.platforms import posix_only
from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.models import cache
from toolpickr_integrations.models.cache import FILE_NAME
from toolpickr_integrations.models.encoder import PROBE, Encoder
from toolpickr_integrations.models.loading import load_embedder

from .counting import Counting, assert_vectors, expected

TEXTS = [f"confidential tool {i}" for i in range(30)]
NOBODY = 65534


def start(folder, texts=TEXTS, **options):
    """One start of a program, which must get the right vectors. Returns its embedder."""
    embedder = Counting(**options)
    assert_vectors(Encoder(embedder, folder).documents(texts), texts, embedder.salt)
    return embedder


def forked(workers=1):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))


def test_a_second_start_embeds_nothing_and_no_text_is_stored(tmp_path, caplog):
    folder, texts = tmp_path / "not yet" / "there?", [f"confidential {i}" for i in range(2000)]
    assert start(folder, texts).documents == texts
    second = start(folder, texts)
    assert second.documents == second.queries == []
    assert b"confidential" not in (folder / FILE_NAME).read_bytes()
    assert not caplog.records


def test_another_model_reuses_nothing(tmp_path):
    start(tmp_path)
    assert start(tmp_path, name="other", salt="other").documents == TEXTS
    assert start(tmp_path).documents == []


def test_a_probe_tells_apart_models_of_one_name(tmp_path):
    starts = [start(tmp_path, opaque=True, salt=salt) for salt in "abab"]
    assert [embedder.documents for embedder in starts] == [TEXTS, TEXTS, [], []]
    assert [embedder.queries for embedder in starts] == [[PROBE]] * 4
    assert start(None, opaque=True).queries == []


def test_a_probe_allows_for_noise(tmp_path):
    start(tmp_path, opaque=True)
    noisy = Counting(opaque=True)
    noisy.embed_queries = lambda texts: expected(texts) + np.random.default_rng(0).normal(0, 1e-4, 256)
    Encoder(noisy, tmp_path).documents(TEXTS)
    assert noisy.documents == []


@posix_only
def test_models_that_give_zeros_for_the_probe_share_nothing(tmp_path):
    def counts(words):
        return load_embedder(lambda texts: [[text.count(word) for word in words] for text in texts])

    assert Encoder(counts(["cat", "dog"]), tmp_path).documents(["cat"]).tolist() == [[1, 0]]
    assert Encoder(counts(["dog", "cat"]), tmp_path).documents(["cat"]).tolist() == [[0, 1]]


def test_functions_that_agree_on_the_probe_and_differ_on_long_texts_share_nothing(tmp_path):
    text = " ".join(TEXTS)
    whole = Encoder(load_embedder(lambda texts: expected(texts)), tmp_path)
    cutting = Encoder(load_embedder(lambda texts: expected([text[:200] for text in texts])), tmp_path)
    assert (whole.probe() == cutting.probe()).all()
    assert_vectors(whole.documents([text]), [text])
    assert_vectors(cutting.documents([text]), [text[:200]])


def test_a_selector_gives_the_same_scores_from_the_cache(tmp_path):
    def scores(folder):
        return [match.score for match in ToolSelector(TOOLS, cache_dir=folder).select("will it rain?")]

    assert scores(tmp_path) == scores(tmp_path) == scores(None)


def test_processes_share_the_cache(tmp_path):
    shares = [[f"text {i}" for i in range(first, first + 500)] for first in range(0, 1000, 250)]
    with forked(4) as pool:
        list(pool.map(start, [tmp_path] * 4, shares))
    assert start(tmp_path, [text for share in shares for text in share]).documents == []


def run_sql(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:10_000]),
        run_sql("UPDATE vectors SET vector = zeroblob(1024) WHERE rowid < 4"),
        run_sql("UPDATE vectors SET vector = 7, checksum = 'x'"),
        run_sql("DROP TABLE vectors; CREATE TABLE vectors (other)"),
    ],
    ids=["overwritten", "cut short", "zeroed vectors", "wrong types", "another table"],
)
def test_a_damaged_cache_warns_once_and_heals(tmp_path, caplog, damage):
    start(tmp_path)
    damage(tmp_path / FILE_NAME)
    assert start(tmp_path).documents
    assert start(tmp_path).documents == []
    assert ["damaged" in message for message in caplog.messages] == [True]


@given(st.integers(0, 50_000), st.binary(min_size=1, max_size=300), st.booleans())
def test_no_damage_gives_a_wrong_vector(tmp_path_factory, offset, noise, opaque):
    folder = tmp_path_factory.mktemp("vectors")
    start(folder, opaque=opaque)
    with (folder / FILE_NAME).open("r+b") as file:
        file.seek(offset)
        file.write(noise)
    start(folder, opaque=opaque)


@pytest.mark.parametrize("offset", range(8, 68, 6))
def test_a_garbled_index_heals(tmp_path, offset):
    start(tmp_path)
    data = bytearray((tmp_path / FILE_NAME).read_bytes())
    data[2 * 4096 + offset + 1] ^= 0x15  # The third page is the index; this is where it points at its rows.
    (tmp_path / FILE_NAME).write_bytes(data)
    embedded = [start(tmp_path).documents for _ in range(3)]
    assert embedded[0]
    assert embedded[-1] == []


def start_without_privileges(folder):
    if os.geteuid() == 0:  # Permissions do not hold for root.
        os.setuid(NOBODY)
    warnings = []
    cache.logger.addFilter(lambda record: warnings.append(record.getMessage()))
    return start(folder, TEXTS).documents, start(folder, [*TEXTS, "new"]).documents, warnings


def test_a_read_only_cache_is_still_read():
    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's own folder.
        folder = Path(name)
        start(folder)
        (folder / FILE_NAME).chmod(0o444)
        folder.chmod(0o555)
        with forked() as pool:
            first, second, warnings = pool.submit(start_without_privileges, folder).result()
    assert (first, second) == ([], ["new"])
    assert ["readonly" in warning for warning in warnings] == [True]


def test_a_folder_that_cannot_be_made_costs_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    start(tmp_path / "file" / "cache", opaque=True)
    assert ["cache_dir" in message for message in caplog.messages] == [True]


def test_a_locked_cache_is_left_whole(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(cache, "BUSY_SECONDS", 0.01)
    start(tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert start(tmp_path).documents == TEXTS
    assert start(tmp_path).documents == []
    assert ["locked" in message for message in caplog.messages] == [True]


def test_past_its_size_the_cache_drops_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 500_000)
    texts = [f"text {i}" for i in range(3000)]
    start(tmp_path, texts)
    assert (tmp_path / FILE_NAME).stat().st_size < 1_000_000
    assert start(tmp_path, texts[-100:]).documents == []
    assert start(tmp_path, texts[:100]).documents == texts[:100]
