import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiktoken
from hypothesis import example, given
from hypothesis import strategies as st

from toolpickr_integrations import Tool, tokens
from toolpickr_integrations.tokens import count_tokens, is_estimate, schema_tokens


@given(st.text())
@example("It's 12345 <|endoftext|>  \r\n\n 使用必应搜索 ")
@example("half a pair: \ud83d")
def test_counts_equal_tiktokens(text):
    assert count_tokens(text) == len(tiktoken.get_encoding("cl100k_base").encode_ordinary(text))


def test_the_longest_description_can_be_counted():
    assert count_tokens(" " * 999_999 + "x") > 1_000


def test_a_tool_counts_as_its_definition_on_the_wire():
    wire = (
        '{"type":"function","function":{"name":"web__search","description":"搜索",'
        '"parameters":{"type":"object","properties":{}}}}'
    )
    tool = Tool(name="search", namespace="web", description="搜索", tags=["never", "sent"])
    assert schema_tokens([tool]) == schema_tokens([json.loads(wire)]) == count_tokens(wire)
    assert schema_tokens([tool, tool]) == 2 * count_tokens(wire)
    assert schema_tokens([]) == 0


def test_the_bundled_table_needs_no_download_import_or_setting():
    script = """
import os, sys, tiktoken.load
from toolpickr_integrations.tokens import count_tokens, is_estimate
del os.environ["TIKTOKEN_CACHE_DIR"], tiktoken.load.read_file_cached
before = dict(os.environ)
print(count_tokens("hello world"), is_estimate(), "llama_index" in sys.modules, os.environ == before)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("2 False False True\n", "")


@pytest.fixture
def no_bundle(monkeypatch):
    monkeypatch.setattr(tokens, "_BUNDLED", "absent")
    tokens._load.cache_clear()
    yield
    tokens._load.cache_clear()


@pytest.mark.parametrize("bundled", ["absent", "llama_index/core/__init__.py"])
def test_tiktokens_own_cache_serves_when_the_bundle_is_absent_or_damaged(no_bundle, monkeypatch, bundled):
    monkeypatch.setattr(tokens, "_BUNDLED", bundled)
    assert (count_tokens("hello world"), is_estimate()) == (2, False)


@pytest.mark.parametrize("stall_seconds", [0, 600], ids=["refused", "stalled"])
def test_a_failed_download_gives_a_flagged_estimate_and_one_warning(
    no_bundle, monkeypatch, caplog, stall_seconds
):
    finished = threading.Event()

    def download(*_):
        finished.wait(stall_seconds)
        raise OSError("proxy http://me:secret@proxy refused")

    monkeypatch.setattr("tiktoken.load.read_file_cached", download)
    monkeypatch.setattr(tokens, "DOWNLOAD_SECONDS", 0.1)
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(count_tokens, ["", "hello world", "搜索搜索", "\ud83d"]))
    finished.set()
    assert counts == [0, 3, 3, 1]
    assert is_estimate()
    (warning,) = caplog.messages
    assert "estimates" in warning and "TIKTOKEN_CACHE_DIR" in warning and "secret" not in warning
