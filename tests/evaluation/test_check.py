import json
from pathlib import Path

import pytest

from examples.tools import example_catalog
from tests.evaluation.test_run import keys_of
from toolpickr_integrations import Tool
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.evaluation import check
from toolpickr_integrations.tokens import schema_tokens


def found(report):
    return [(finding.kind, finding.severity, *finding.tools) for finding in report.findings]


def tool(qualified, description, **properties):
    namespace, _, name = qualified.rpartition(".")
    parameters = {"type": "object", "properties": properties}
    return Tool(name=name, namespace=namespace, description=description, parameters=parameters)


def test_a_sound_catalog_has_no_errors():
    assert not check(example_catalog()).errors


@pytest.mark.parametrize(
    ("description", "severity"),
    [
        *((text, "error") for text in ("", " \n", "...", "TODO: write this", "N/A", "Does stuff.", "A tool")),
        *((text, "warning") for text in ("Gets the balance.", "get_balance", "Query endpoint v2.")),
        *((text, None) for text in ("Show what a customer owes.", "Todo lists of a user.", "查询余额")),
    ],
)
def test_descriptions(description, severity):
    expected = [("description", severity, "get_balance")] if severity else []
    assert found(check([tool("get_balance", description)])) == expected


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        (("a", "Get the weather in a city."), ("b", "fetch the weather in a city"), "error"),
        (("a", "Search documents by keyword."), ("b", "Finds a document by its keywords."), "warning"),
        (("x.a", "Click an element."), ("y.b", "Click an element."), "warning"),
        (("get_user", "Show an account."), ("fetchUser_v2", "Load someone's profile."), "warning"),
        (("x.rain", "Hourly rain for a city."), ("y.rain", "Hourly rain for a city today."), "warning"),
        (("get_user", "Show one account."), ("get_users", "Show every account."), None),
        (("jira.create", "Open a new Jira ticket."), ("gitlab.create", "Open a new Gitlab ticket."), None),
        (("up", "Copy a file to the server."), ("down", "Copy a file from the server."), None),
        (("c_to_f", "Convert Celsius to Fahrenheit."), ("f_to_c", "Convert Fahrenheit to Celsius."), None),
        (
            ("set", "Set a reaction on a chat message."),
            ("unset", "Unset a reaction on a chat message."),
            None,
        ),
    ],
)
def test_twins(first, second, severity):
    tools = [tool(*first), tool(*second)]
    assert found(check(tools)) == ([("twins", severity, *(each.id for each in tools))] if severity else [])


def test_many_copies_are_one_finding(capsys):
    report = check([tool(f"t{n}", "Send an invoice.") for n in range(200)])
    assert [len(finding.tools) for finding in report.findings] == [200]
    report.show()
    assert "t0, t1, t2 and 197 more" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("properties", "options", "severity", "problem"),
    [
        ({"a": {"type": "wibble"}}, {}, "error", "malformed schema"),
        ({"a b": {"type": "string"}}, {}, "error", "as anthropic"),
        ({"a": {"type": "object"}}, {"formats": "openai", "strict": True}, "error", "strict openai-chat"),
        ({"a": {"type": "int"}}, {}, "warning", "'int'"),
        ({"a": {"type": "array"}}, {}, "warning", "#/properties/a has no 'items'"),
    ],
)
def test_schemas(properties, options, severity, problem):
    report = check([tool("pay", "Settle an invoice.", **properties)], **options)
    assert found(report) == [("schema", severity, "pay")]
    assert problem in report.findings[0].problem


def test_only_the_chosen_providers_count():
    assert not check([tool("pay", "Settle an invoice.", **{"a b": {}})], formats=["gemini"]).findings


def test_costs_are_the_dearest_first():
    tools = [tool("small", "Ring a bell."), tool("large", "Paint a fence. " * 20)]
    report = check(tools)
    assert [cost.id for cost in report.costs] == ["large", "small"]
    assert report.tokens == schema_tokens(tools)


def test_bad_input_is_refused():
    with pytest.raises(ConfigurationError, match="no tools"):
        check([])
    with pytest.raises(ConfigurationError, match="Unknown api_format"):
        check([tool("a", "")], formats=["claud"])


def sample_check():
    return check([tool("a", "Ring a bell."), tool("b", "Ring a bell."), tool("c", "", n={"type": "int"})])


def test_a_check_keeps_every_key_of_version_1():
    saved = json.loads((Path(__file__).parents[1] / "fixtures" / "check_v1.json").read_bytes())
    assert keys_of(saved) <= keys_of(sample_check().to_dict())
