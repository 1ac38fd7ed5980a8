import gzip
import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from tests.platforms import posix_only
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations._support.files import storage
from toolpickr_integrations.errors import DuplicateToolError, FileFormatError
from toolpickr_integrations.tools.files import read_tools, write_tools

BENCHMARKS = Path(__file__).parents[3] / "shared" / "benchmarks"
SUFFIXES = [".json", ".jsonl", ".yaml", ".jsonl.gz"]
TRAPS = ["no", "on", "2024-01-01", "1", "1e3", "+.5", "007", "<<", "~", "", "a\u2028b\x85", "null", "1\n"]
TOOLS = [Tool(name="a", description="Café"), Tool(name="b")]
A, B = '{"name": "a", "description": "Café"}', '{"name": "b"}'

texts = st.sampled_from(TRAPS) | st.text(max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
tools = st.builds(
    Tool,
    name=texts.filter(str.strip),
    description=texts,
    namespace=st.none() | texts,
    parameters=st.just({})
    | st.dictionaries(texts, values.map(lambda v: {"default": v}), max_size=3).map(
        lambda p: {"properties": p}
    ),
    **dict.fromkeys(["tags", "examples", "depends_on", "provides", "requires"], st.lists(texts, max_size=2)),
    metadata=st.dictionaries(texts | st.sampled_from(["name", "tools", "paramters"]), values, max_size=3),
)


@pytest.fixture
def load(tmp_path):
    def load(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tools(tmp_path / name)

    return load


@given(st.lists(tools, max_size=3, unique_by=lambda tool: tool.id))
@example([Tool(name="traps", tags=TRAPS, metadata={trap: trap for trap in TRAPS})])
def test_files_round_trip(tmp_path, catalog):
    for suffix in SUFFIXES:
        write_tools(catalog, tmp_path / f"tools{suffix}")
        assert read_tools(tmp_path / f"tools{suffix}") == catalog
    # Other programs read the same data.
    written = json.loads((tmp_path / "tools.json").read_bytes())
    assert yaml.safe_load((tmp_path / "tools.yaml").read_bytes()) == written
    assert len((tmp_path / "tools.jsonl").read_text("utf-8").splitlines()) == (len(catalog) or 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", f"[{A}, {B}]"),
        ("T.JSON", f'\ufeff{{"Tools": [{A},\r\n{B}], "version": "7.0", "name": "Mine"}}'),
        ("t.json", f'{{"jsonrpc": "2.0", "id": 1, "result": {{"tools": [{A}, {B}]}}}}'),
        ("t.json", f'{{"functionDeclarations": [{A}, {B}]}}'),
        ("t.json", f"{A}\n{B}"),
        ("t.json", f'{{"toolpickr_format": 1.0, "tools": [{A}, {B}]}}'),
        ("t.ndjson", f"\ufeff\r\n{A}\r\n  \r\n{B}\r\n"),
        ("t.jsonl.gz", gzip.compress(f"{A}\r{B}".encode(), mtime=0)),
        ("t.yml", "\ufeff# Mine\r\ntools:\r\n- name: a\r\n  description: Café\r\n- name: b\r\n  tags:\r\n"),
        ("t.yaml", "---\nname: a\ndescription: Café\n---\nname: b\n---\n"),
        ("t.yaml", "base: &base {name: x, description: Café}\ntools: [{name: a, <<: *base}, {name: b}]"),
    ],
)
def test_ordinary_variants_read_alike(load, name, content):
    assert load(name, content) == TOOLS


def test_yaml_words_dates_and_keys_stay_text(load):
    [tool] = load("t.yaml", "name: no\nmetadata: {on: [off, 2024-01-01, 007, 12:30, 1e3, true, ~], 404: 5}")
    assert tool.name == "no"
    assert tool.metadata == {"on": ["off", "2024-01-01", "007", "12:30", 1000.0, True, None], "404": 5}


def test_a_namespace_beside_the_list_is_the_default(load):
    found = load("t.yaml", "namespace: jira\ntools: [{name: a}, {name: b, namespace: git}]")
    assert [tool.id for tool in found] == ["jira__a", "git__b"]


def test_one_page_of_several_warns(load, caplog):
    assert load("t.json", f'{{"tools": [{A}, {B}], "nextCursor": "2"}}') == TOOLS
    assert caplog.text.count("nextCursor") == 1


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(130))
BAD_FILES = [
    ("t.json", "\n", "file is empty"),
    ("t.jsonl", " \r\n", "file is empty"),
    ("t.ndjson.gz", gzip.compress(b"\n", mtime=0), "file is empty"),
    ("t.yaml", "# To do\n---\n", "file is empty"),
    ("t.yaml", "```yaml\nname: a\n```", "code fence"),
    ("t.csv", "name\na", "format is not known.*jsonl"),
    ("t.jsonl", f"{A}\n\n{{name: 1}}", "line 3: not valid JSON"),
    ("t.jsonl", f'{{"name": "a"\n{B}', "starts on line 1"),
    ("t.jsonl", f'{A}\n{{"description": "x"}}', "line 2: .*no 'name'"),
    ("t.json", f"[{A}, 5]", "entry 2: 5 is not a tool definition"),
    ("t.json", f"[{A},\n]", "comma"),
    ("t.json", f"// Mine\n[{A}]", "no comments"),
    ("t.json", f'[{A},\n{{"name": "}}",\n"name": "c"}}]', "line 3: the key 'name' appears twice"),
    ("t.json", '{"toolpickr_format": 2, "tools": {}}', "version 2.*Upgrade"),
    ("t.jsonl", '{"toolpickr_format": 2, "name": "a"}', "version 2.*Upgrade"),
    ("t.json", '{"jsonrpc": "2.0", "error": {"message": "busy"}}', "reply is an error.*busy"),
    ("t.json", f"[\n{A}]".encode("cp1252"), "line 2: .*Save the file as UTF-8"),
    ("t.json.gz", gzip.compress(A.encode(), mtime=0)[:-9], "gzip data is damaged"),
    ("t.json", "[" * 121 + "]" * 121, "more than 120 levels"),
    ("t.json", "[" * 100_000, "more than 120 levels"),
    ("t.yaml", "[" * 100_000, "more than 120 levels"),
    ("t.yaml", DEEP_ALIASES, "more than 120 levels"),
    ("t.yaml", ALIASES, "aliases expand"),
    ("t.yaml", "&a [*a]", "no finished anchor"),
    ("t.yaml", "- name: a\n- name: b\n  name: c", "line 3: the key 'name' appears twice"),
    ("t.yaml", "tools:\n- name: a\n- name: 404", "line 3: .*in quotes"),
    ("t.yaml", "name: a\ndescription: Use: this", "line 2: not valid YAML"),
    ("t.yaml", "name: a\ndescription: \x1b", "line 2: not valid YAML"),
    ("t.yaml", "name: !!python/name:len a", "tag .* not supported"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_errors_name_the_file_the_place_and_the_cause(load, name, content, message):
    with pytest.raises(FileFormatError, match=f"{name}.*{message}"):
        load(name, content)


def test_a_repeated_id_names_both_places(load):
    with pytest.raises(DuplicateToolError, match=r"t.jsonl.*'a'.*line 1.*line 3.*namespace"):
        load("t.jsonl", f"{A}\n{B}\n{A}")


def test_a_missing_file_is_also_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.json: there is no such file"):
        Catalog.from_file(tmp_path / "gone.json")


def test_the_size_limit_holds_after_gunzip_and_for_writing(load, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    assert load("t.json", B.ljust(1000)) == [Tool(name="b")]
    for content in (B.ljust(1001), gzip.compress(B.ljust(1001).encode())):
        with pytest.raises(FileFormatError, match="limit of 1,000 bytes"):
            load("t.json", content)
    with pytest.raises(FileFormatError, match="limit of 1,000 bytes"):
        write_tools([Tool(name="a", description="x" * 1000)], tmp_path / "t.json.gz")


def test_values_are_counted_before_they_are_parsed(load, monkeypatch):
    monkeypatch.setattr(storage, "MAX_VALUES", 100)
    assert load("t.json", f"[{B}]".ljust(1000)) == [Tool(name="b")]
    for name, content in [("t.json", "[" + "{}," * 51), ("t.yaml", "- 1\n" * 101)]:
        with pytest.raises(FileFormatError, match="limit of 100 values"):
            load(name, content)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "tools.json"
    write_tools(TOOLS, path)
    for metadata, message in [({"client": object()}, "not JSON"), ({"most": float("inf")}, "infinity")]:
        with pytest.raises(FileFormatError, match=f"tool 'c'.*{message}"):
            write_tools([Tool(name="c", metadata=metadata)], path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(FileFormatError, match="No space left"):
        write_tools([], path)
    assert read_tools(path) == TOOLS
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_writing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    Catalog(TOOLS).to_file(link)
    assert read_tools(real) == TOOLS
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "path",
    [*sorted(BENCHMARKS.glob("*/tools.jsonl*")), *BENCHMARKS.glob("catalogs/*.jsonl")],
    ids=lambda path: path.parent.name,
)
def test_public_catalogs_load_whole(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        expected = [(row["id"], row["parameters"]) for row in map(json.loads, file)]
    assert [(tool.metadata["id"], tool.parameters) for tool in Catalog.from_file(path)] == expected


def test_the_empty_catalog_of_the_first_release_opens_and_ours_is_not_blank(load, tmp_path, caplog):
    write_tools([], tmp_path / "new.jsonl")
    assert read_tools(tmp_path / "new.jsonl") == []
    assert not caplog.text
    assert load("old.jsonl", "") == []
    assert "old.jsonl: the file is empty" in caplog.text
