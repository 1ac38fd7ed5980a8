import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.platforms import posix_only
from toolpickr_integrations import UsageLog
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.selection.usage import rows as usage_rows

FIXTURE = Path(__file__).parents[1] / "fixtures" / "usage_v1.jsonl"
PAIRS = [
    ("what do I owe?", ["get_balance"]),
    ("email the forecast to Zoë", ["get_weather", "send_email"]),
    ("refund order 7\nyes please", ["shop__refund_order"]),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "usage.jsonl"


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def exchange(name, call_id):
    return [
        {"role": "assistant", "tool_calls": [{"id": call_id, "function": {"name": name}}]},
        {"role": "tool", "tool_call_id": call_id, "content": "ok"},
    ]


def test_version_1_is_read_and_written_as_ever(path):
    assert list(UsageLog(FIXTURE, read_only=True)) == PAIRS
    UsageLog(path).append(*PAIRS[0])
    assert path.read_bytes() == FIXTURE.read_bytes().splitlines(keepends=True)[0]


@posix_only
def test_a_missing_file_is_empty_and_is_created_for_its_owner_also_after_erasing(path):
    log = UsageLog(path)
    assert list(log) == [] and list(path.parent.iterdir()) == []
    for pair in PAIRS:
        log.append(*pair)
        assert (list(log), path.stat().st_mode & 0o777) == ([pair], 0o600)
        path.unlink()


@given(st.lists(st.tuples(st.text(min_size=1).filter(str.strip), st.text(min_size=1)), max_size=5))
def test_any_text_comes_back(tmp_path_factory, pairs):
    pairs = [*pairs, ('{"usage_log": 2}\r\n\u2028\0\ud800', "a")]
    log = UsageLog(tmp_path_factory.mktemp("log") / "usage.jsonl")
    for request, tool in pairs:
        log.append(request, [tool])
    assert list(log) == [(request, [tool]) for request, tool in pairs]


def test_a_write_cut_at_any_byte_costs_only_itself(path, caplog):
    row = FIXTURE.read_bytes().splitlines(keepends=True)[1]
    first = FIXTURE.read_bytes().splitlines(keepends=True)[0]
    for cut in range(len(row) - 1):
        for before, pairs in [(b"", []), (first, PAIRS[:1])]:
            path.write_bytes(before + row[:cut])
            UsageLog(path).append("next", ["a"])
            assert list(UsageLog(path)) == [*pairs, ("next", ["a"])]
            assert json.loads(path.read_bytes().splitlines()[-1])["query"] == "next"
        path.write_bytes(row[:cut] + first)  # Another writer had already looked at the file's end.
        assert list(UsageLog(path)) == PAIRS[:1]
    assert "skipped 1 line" in caplog.text


WRITER = """
import resource, signal, sys
from toolpickr_integrations import UsageLog
log, name = UsageLog(sys.argv[1]), sys.argv[2]
if name == "dies":  # The system kills it in the middle of its first row.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(flush=True)
sys.stdin.read()
for number in range(int(sys.argv[3])):
    try:
        log.append(f"{number} " + "é" * 1900, [name])
    except ValueError:
        pass
"""


def test_processes_write_at_once_and_some_are_killed(path):
    counts = {"dies": 2, "killed": 10_000, "a": 300, "b": 300}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = {
        name: subprocess.Popen([sys.executable, "-B", "-c", WRITER, path, name, str(count)], **pipes)
        for name, count in counts.items()
    }
    for writer in writers.values():
        writer.stdout.readline()
        writer.stdout.close()
    writers["dies"].stdin.close()
    assert writers["dies"].wait() < 0 and path.stat().st_size == 100
    for writer in writers.values():
        writer.stdin.close()
    while b'"killed"' not in path.read_bytes():
        time.sleep(0.002)
    writers["killed"].kill()
    assert [writers[name].wait() for name in ("a", "b")] == [0, 0]
    writers["killed"].wait()
    written = {name: [] for name in counts}
    for request, (name,) in UsageLog(path):
        number, text = request.split()
        assert text == "é" * 1900
        written[name].append(int(number))
    assert written["a"] == written["b"] == list(range(300))
    assert written["killed"] == list(range(max(written["killed"]) + 1))


@pytest.mark.parametrize("before", [b"", FIXTURE.read_bytes() * 10])
def test_a_newer_version_is_refused_by_name(path, before):
    log = UsageLog(path)
    path.write_bytes(before + b'{"usage_log": 2, "text": "hello"}\n')
    for read in (lambda: UsageLog(path), lambda: list(log)):
        with pytest.raises(FileFormatError, match=r"usage.jsonl: .*version 2.*Upgrade"):
            read()


@pytest.mark.parametrize(
    "content",
    [
        b"query,relevant\nhello,a\n",
        b'{"name": "get_weather"}\n',
        b'[\n{"query": "a", "relevant": ["b"]}\n]',
        b'{\n  "tools": []\n}\n',
        b"[" * 100_000,
        gzip.compress(FIXTURE.read_bytes(), mtime=0),
        FIXTURE.read_text("utf-8").encode("utf-16"),
    ],
    ids=["csv", "catalog", "array", "indented", "nested", "gzip", "utf-16"],
)
def test_another_kind_of_file_is_refused_and_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(FileFormatError, match=r"usage.jsonl: this is not a usage log"):
        UsageLog(path)
    assert path.read_bytes() == content


@posix_only
def test_a_path_that_cannot_be_written_is_refused_up_front(path):
    os.mkfifo(path)
    for bad in (path, path.parent, path.parent / "missing" / "usage.jsonl", path / "usage.jsonl"):
        with pytest.raises(FileFormatError, match=r"not a plain file|folder exists"):
            UsageLog(bad)
    with pytest.raises(ConfigurationError, match="needs a path"):
        UsageLog(True)


def test_bad_arguments_write_nothing(path):
    for request, tools in [(" ", ["a"]), (None, ["a"]), ("hi", []), ("hi", [print]), ("hi", None)]:
        with pytest.raises(ConfigurationError):
            UsageLog(path).append(request, tools)
    with pytest.raises(ConfigurationError, match="read_only"):
        UsageLog(path, read_only=True).append("hi", ["a"])
    assert not path.exists()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n"])
def test_rows_that_people_wrote(path, end):
    rows = ['{"id": 1, "query": "a", "relevant": ["x.y"]}', '{"Query": "b", "Relevant": "z"}']
    for title in ([], ["Our usage"]):
        path.write_bytes(end.join(title + rows).encode("utf-8-sig"))
        UsageLog(path).append("c", ["x"])
        assert list(UsageLog(path)) == [("a", ["x.y"]), ("b", ["z"]), ("c", ["x"])]


def test_only_the_newest_part_of_a_huge_log_is_read(path, monkeypatch):
    rows = (json.dumps({"query": str(number), "relevant": ["a"]}) + "\n" for number in range(20_500))
    path.write_text("".join(rows) + "x" * 3_000_000 + "\n")
    assert [request for request, _ in UsageLog(path)] == [str(number) for number in range(500, 20_500)]
    monkeypatch.setattr(usage_rows, "MAX_READ_BYTES", 3_000_100)
    assert [request for request, _ in UsageLog(path)] == ["20498", "20499"]


def test_a_long_request_keeps_both_ends(path):
    UsageLog(path).record("Translate this: " + "word " * 100_000 + "and email it", "a")
    ((request, _),) = UsageLog(path)
    assert request.startswith("Translate this") and request.endswith("and email it")
    assert len(request) <= 2_000 and path.stat().st_size < 2_200


def test_interleaved_turns_with_the_same_text_stay_apart(path):
    log, one, two = UsageLog(path), [user("go")], [user("go")]
    for messages, name in [(one, "a"), (two, "b"), (one, "c"), (two, "d"), (one, "a")]:
        messages += exchange(name, f"call_{name}")
        log.record(messages[:-1], name)
        log.record(messages, name)
    assert list(log) == [("go", ["a", "c"]), ("go", ["b", "d"])]


ASKED = {"role": "assistant", "content": "Are you sure?"}


@pytest.mark.parametrize(
    ("messages", "requests"),
    [
        ([user("refund it"), ASKED, user("yes please")], ["refund it\nyes please"]),
        ([user("weather"), *exchange("a", "1"), ASKED, user("refund it")], ["refund it"]),
        ([user("refund it"), *exchange("search_tools", "1"), ASKED, user("yes")], ["refund it\nyes"]),
        ([message for text in "abcde" for message in (ASKED, user(text))], ["c\nd\ne"]),
        ([user("tell me a joke"), user("lock the door")], ["lock the door"]),
        ([user("weather"), *exchange("a", "1"), ASKED, user([{"type": "image_url"}])], []),
        # Straight after a result, an image is the tool's, and the turn goes on.
        ([user("weather"), *exchange("a", "1"), user([{"type": "image_url"}])], ["weather"]),
        ([{"role": "system", "content": "Be brief."}], []),
    ],
)
def test_the_request_is_the_latest_message_and_those_that_it_answers_for(path, messages, requests):
    UsageLog(path).record([*messages, *exchange("tool", "2")], "tool")
    assert list(UsageLog(path)) == [(request, ["tool"]) for request in requests]


@pytest.mark.parametrize(
    "call",
    [
        lambda i: {"role": "assistant", "content": [{"type": "tool_use", "id": i, "name": "a"}]},
        lambda i: {"role": "model", "parts": [{"functionCall": {"id": i, "name": "a"}}]},
        lambda i: {"type": "function_call", "call_id": i, "name": "a"},
    ],
    ids=["anthropic", "gemini", "responses"],
)
def test_the_first_call_tells_turns_apart_in_every_layout(path, call):
    log = UsageLog(path)
    for ids, name in [("1", "a"), ("2", "b"), ("13", "c")]:
        log.record([user("go"), *map(call, ids)], name)
    assert list(log) == [("go", ["a", "c"]), ("go", ["b"])]
