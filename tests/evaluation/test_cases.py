import csv
import itertools
import json

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import ConfigurationError, FileFormatError, UnknownToolError
from toolpickr_integrations.evaluation import Case, read_cases
from toolpickr_integrations.messages.conversation import Event, read_conversation

CATALOG = Catalog(
    [
        Tool(name="send_email"),
        Tool(name="create", namespace="jira"),
        Tool(name="create", namespace="github"),
        Tool(name="Maps, routes"),
    ]
)
EXPECTED = [Case("Mail Zoë, then file it", ("send_email", "jira__create"), id="1"), Case("hi", (), id="2")]
ROWS = [
    {"query": "Mail Zoë, then file it", "relevant": ["send_email", "jira.create"]},
    {"query": "hi", "relevant": []},
]


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return read_cases(tmp_path / name, CATALOG)

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps({"cases": ROWS})),
        ("a.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        (
            "a.yaml",
            "- Query: Mail Zoë, then file it\n  relevant: [send_email, jira__create]\n"
            "- {query: hi, relevant: []}",
        ),
        ("a.csv", 'query,relevant\n"Mail Zoë, then file it","send_email, jira.create"\nhi,[]\n'),
        (
            "a.CSV",
            "\ufeffsep=;\r\nCases;;\r\n\r\n Query ;RELEVANT;\r\n"
            "Mail Zoë, then file it;send_email|jira.create;\r\n;;\r\nhi;[]",
        ),
        ("a.csv", ",query,relevant\r0,\"Mail Zoë, then file it\",\"['send_email', 'jira.create']\"\r1,hi,[]"),
        (
            "a.tsv",
            'query\trelevant\nMail Zoë, then file it\t"send_email\njira.create"\nquery\trelevant\nhi\t[]',
        ),
        ("a.tsv", "relevant\tquery\nsend_email jira.create send_email\tMail Zoë, then file it\n[]\thi"),
    ],
)
def test_every_way_of_saving_gives_the_same_cases(read, name, text):
    assert read(name, text) == EXPECTED


@given(
    query=st.text('a,;"\t\n|é =').filter(lambda text: text and text == text.strip()),
    separator=st.sampled_from(",;\t"),
)
def test_any_query_survives_a_spreadsheet(tmp_path, query, separator):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["query", "relevant"], [query, "Maps, routes"]])
    assert read_cases(tmp_path / "a.csv", CATALOG) == [Case(query, (CATALOG["Maps, routes"].id,), id="1")]


def test_the_server_picks_among_equal_names(read):
    cases = read("a.csv", "query,Expected Server,expectedTool\na,github,create\nb,mail,send_email")
    assert [case.relevant for case in cases] == [("github__create",), ("send_email",)]
    with pytest.raises(UnknownToolError, match=r"no tool 'gitlab\.create'"):
        read_cases([{"query": "a", "expectedServer": "gitlab", "expectedTool": "create"}], CATALOG)


def test_all_bad_labels_are_listed_with_file_row_and_near_names(read):
    with pytest.raises(UnknownToolError) as caught:
        read("a.csv", 'Title\nquery,relevant\n"a\nb",send_emial\nc,create')
    first, second = str(caught.value).splitlines()
    assert first.endswith("a.csv, row 3: The catalog has no tool 'send_emial'. Did you mean: send_email?")
    assert "row 4 (line 5): 2 tools are named 'create'" in second
    with pytest.raises(UnknownToolError, match="And 5 more"):
        read_cases([{"query": "a", "relevant": ["nope"]}] * 25, CATALOG)


def test_tools_called_become_calls_under_ids():
    history = [{"role": "User", "content": "file it"}, {"role": "assistant", "tools_called": ["jira.create"]}]
    cases = read_cases([{"query": "again", "relevant": "jira.create", "history": history}], CATALOG)
    events = [Event("user", "file it"), Event("call", tool="jira__create"), Event("user", "again")]
    assert read_conversation(cases[0].request) == events
    assert history[1]["tools_called"] == ["jira.create"]
    assert read_cases(cases, CATALOG) == cases


def test_a_history_cell_is_json_or_one_earlier_request(read):
    cell = '"[{""role"": ""user"", ""content"": ""mail Sam""}]"'
    first, second = read("a.csv", f"query,relevant,history\nyes,send_email,{cell}\nyes,send_email,mail Sam")
    assert first.history == second.history == ({"role": "user", "content": "mail Sam"},)


def test_labels_can_come_from_another_key():
    row = {"query": "a", "relevant": [], "with_more": ["send_email"]}
    assert read_cases([row], CATALOG, labels="with_more")[0].relevant == ("send_email",)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "query,relevant\nhi,", r"row 2: the case has no labels.*write \[\]"),
        ("a.csv", "query,relevant\nhi,;", "names no tool"),
        ("a.csv", "query,relevant\n,send_email", "row 2: the query is missing"),
        ("a.csv", "query,relevant\na,send_email,jira.create", "no heading"),
        ("a.csv", "query,relevant,\na,send_email,jira.create", "no heading"),
        ("a.csv", "query,relevant,relevant\na,send_email,jira.create", "two columns"),
        ("a.csv", 'query,relevant\n"a,send_email\nb,send_email', "row 2: the row cannot be read"),
        ("a.csv", "Request,Tool\na,send_email", "'query' and 'relevant'; the first line is 'Request,Tool'"),
        ("a.csv", "", "no header"),
        (
            "a.csv",
            "query,relevant,history\na,jira.create,send_email",
            "history 'send_email' is a tool's name",
        ),
        ("a.csv", "query,relevant", "has no cases"),
        ("a.csv", "```csv\nquery,relevant\na,send_email\n```", "code fence"),
        ("a.xlsx", "", r"Save the cases as .*\.csv"),
        ("a.json", '["a"]', "entry 1: 'a' is not a case"),
        ("a.json", '{"query": "a", "relevant": [1]}', "list of tool names"),
        ("a.json", '{"query": "a", "relevant": [], "expectedTool": "x"}', "both"),
        ("a.json", '{"query": "a", "relevant": [], "history": [{"role": "usr"}]}', "the role 'usr'"),
        ("a.json", '{"query": "a", "relevant": [], "history": [3]}', "line 1: 3 is not a chat message"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, name, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(name, text)


@pytest.mark.parametrize(
    ("name", "start", "piece", "times", "message"),
    [
        ("a.csv", "query,relevant", "\r", 2_000_001, "more than 2,000,000 lines"),
        ("a.csv", "query,relevant\n", ",", 1_000_001, "line 2: is longer than 1,000,000"),
        ("a.csv", "query,relevant\n", "a", 131_073, "row 2: .* Use JSON Lines"),
        ("a.yaml", "query: a\nrelevant: ", "x,", 50_001, "labels are longer than 100,000"),
    ],
)
def test_a_file_past_a_limit_is_refused(read, name, start, piece, times, message):
    with pytest.raises(FileFormatError, match=message):
        read(name, start + piece * times)


def test_too_many_cases_are_refused_without_reading_the_rest(monkeypatch):
    monkeypatch.setattr("toolpickr_integrations.evaluation.cases.MAX_CASES", 2)
    assert read_cases(ROWS, CATALOG) == EXPECTED
    with pytest.raises(ConfigurationError, match="Case 3: there are more than 2 cases"):
        read_cases(itertools.cycle(ROWS), CATALOG)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_data_frame_reads_like_its_sheet(dtype):
    rows = [[ROWS[0]["query"], "send_email, jira.create", None], [None] * 3, ["hi", "[]", None]]
    frame = pandas.DataFrame(rows, columns=["Query", "Relevant", "History"], dtype=dtype)
    assert read_cases(frame, CATALOG) == EXPECTED
    with pytest.raises(ConfigurationError, match="Row 0: the case has no labels"):
        read_cases(frame[["Query"]], CATALOG)


def test_a_data_frame_may_hold_arrays_and_blank_ids_but_no_heading_twice():
    frame = pandas.DataFrame({"id": [7, None], "query": "a", "relevant": [numpy.array(["send_email"])] * 2})
    assert [(case.id, *case.relevant) for case in read_cases(frame, CATALOG)] == [
        ("7", "send_email"),
        ("2", "send_email"),
    ]
    with pytest.raises(ConfigurationError, match="two columns"):
        read_cases(frame[["query", "relevant", "relevant"]], CATALOG)


def test_a_bad_dict_is_named_by_its_position():
    with pytest.raises(ConfigurationError, match="Case 3: the query is missing"):
        read_cases([*ROWS, {"relevant": []}], CATALOG)


@pytest.mark.parametrize("heading", ["tool", "Tools", "expected_tools", "Expected", "label", "Ground Truth"])
def test_one_label_column_is_found_under_its_usual_names(read, heading):
    assert read("a.csv", f"query,{heading},notes\na,send_email,x")[0].relevant == ("send_email",)


def test_labels_are_never_guessed_between_two_columns(read):
    with pytest.raises(FileFormatError, match=r"could be under \['tool', 'label'\]"):
        read("a.csv", "query,tool,label\na,send_email,jira.create")
    with pytest.raises(FileFormatError, match="row 3: the case has no labels"):
        read("a.csv", "query,relevant,tool\na,send_email,jira.create\nb,,jira.create")


def test_a_context_cell_is_json_or_text(read):
    cases = read("a.csv", 'query,relevant,context\na,[],"{""plan"": 1}"\nb,[],[old] admin\nc,[],')
    assert [case.context for case in cases] == [{"plan": 1}, "[old] admin", None]
    with pytest.raises(FileFormatError, match="row 2: in the context"):
        read("a.csv", "query,relevant,context\na,[],{plan")
