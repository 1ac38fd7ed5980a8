"""What the tests of the shared catalog have in common. Other processes import it too."""

import json
import re
import subprocess
import sys
import textwrap
import zlib
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psycopg
import pytest

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.postgres.entries import stored_fields, term_key
from toolpickr_integrations.postgres.tables import STORED_FIELDS
from toolpickr_integrations.ranking.text.documents import ToolTerms

both_modes = pytest.mark.parametrize("in_memory", [True, False], ids=["mirror", "window"])

ZEBRA = Tool(name="feed_zebra", description="Feed the zebra some hay.", examples=["stripes are hungry"])


def embed(texts):
    """The stored fixture was made with this, so it must not change."""
    vectors = np.zeros((len(texts), 32))
    for row, text in enumerate(texts):
        for word in re.findall(r"[a-z]+", text.lower()):
            vectors[row, zlib.crc32(word.encode()) % 32] += 1
    return vectors + 0.01


def best(catalog, request):
    return ToolSelector(catalog, k=1).select(request).ids


def schema_of(catalog):
    return catalog._replica.database.schema


def run_sql(url, statement, schema="public"):
    with psycopg.connect(url, autocommit=True, options=f"-c search_path={schema},public") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def assert_sums_equal_a_recount(url, schema):
    def rows(statement):
        return run_sql(url, statement, schema)

    tools = [Tool(**json.loads(text)) for (text,) in rows("SELECT definition FROM toolpickr_tools")]
    lengths, counts = [0] * STORED_FIELDS, defaultdict(lambda: [0] * STORED_FIELDS)
    for tool in tools:
        for field, words in enumerate(stored_fields(ToolTerms.of(tool))):
            lengths[field] += len(words)
            for word in set(words):
                counts[term_key(word)][field] += 1
    assert {key: stored for key, *stored in rows("SELECT * FROM toolpickr_terms")} == counts
    [(*totals, vector_sum)] = rows("SELECT tools, lengths, vector_sum FROM toolpickr_state")
    assert totals == [len(tools), lengths]
    assert rows("SELECT count(*) FROM toolpickr_keywords") == [(len(tools),)]
    vectors = [vector for (vector,) in rows("SELECT vector::real[] FROM toolpickr_vectors WHERE part = 0")]
    assert len(vectors) == len(tools)
    np.testing.assert_allclose(vector_sum, np.sum(vectors, axis=0), atol=1e-4)


@contextmanager
def other_process(url, schema, code, in_memory=True):
    """Runs `code` with `catalog` open."""
    start = f"""
        import os, sys
        from tests.postgres.replicas import ZEBRA, best, embed
        from tests.waiting import eventually
        from toolpickr_integrations import Tool, ToolSelector
        from toolpickr_integrations.postgres import PostgresCatalog
        catalog = PostgresCatalog({url!r}, schema={schema!r}, embedder=embed, in_memory={in_memory})
    """
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", "".join(map(_block, (start, code)))]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def _block(code):
    return textwrap.dedent(code) + "\n"
