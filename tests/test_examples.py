import re
from pathlib import Path

import pytest
from langchain_core.messages import convert_to_messages, convert_to_openai_messages

from examples import demo
from examples.agents import AGENTS
from examples.jobs import JOBS
from examples.measure import converse
from examples.scripted import ScriptedModel, names_in
from examples.tools import example_catalog, office
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.tokens import count_tokens, schema_tokens

from .json_server import JsonServer
from .sample_tools import TOOLS

ROOT = Path(__file__).parents[1]
DAY = "2030-03-04"  # A Monday.

# In order, as later calls see what earlier ones changed: the tool, its arguments, and a part of its result.
CALLS = [
    ("schedule_meeting", ["Lunch", DAY, 12], "at 12:00"),
    ("reschedule_meeting", ["lunch", DAY, 9], "9:00 is not free"),
    ("invite_attendee", ["lunch", "Ada"], "so far: Ada"),
    ("cancel_meeting", ["standup"], "Cancelled"),
    ("list_meetings", [DAY], "12:00"),
    ("find_free_hours", [DAY], "[9, 10, 11, 13, 15, 16]"),
    ("days_between", [DAY, "2030-04-04"], "31"),
    ("day_of_week", [DAY], "Monday"),
    ("add_business_days", [DAY, 5], "2030-03-11"),
    ("convert_time_zone", [f"{DAY} 09:00", "Europe/Paris", "Asia/Tokyo"], "17:00"),
    ("set_light_brightness", ["bedroom", 140], "100%"),
    ("list_lit_rooms", [], "bedroom"),
    ("set_thermostat", ["bedroom", 22], "from 17 to 22"),
    ("read_thermostat", ["bedroom"], "22"),
    ("lock_door", ["back"], "is locked"),
    ("unlock_door", ["front"], "is unlocked"),
    ("check_home_security", [], "Unlocked: front."),
    ("add_to_shopping_list", ["tea"], "milk, tea"),
    ("remove_from_shopping_list", ["milk"], "Removed"),
    ("read_shopping_list", [], "['tea']"),
    ("add_contact", ["Kim", "kim@example.com"], "Saved"),
    ("find_contact", ["ki"], "kim@example.com"),
    ("send_email", ["Kim", "Hi", "Hello"], "to kim@example.com"),
    ("reply_to_email", [2, "Sorry"], "'Re: Broken lamp' to sam@example.com"),
    ("delete_contact", ["Kim"], "Removed"),
    ("forward_email", [1, "Kim"], "No contact"),
    ("read_email", [1], "due on Friday"),
    ("list_unread_emails", [], "{2: 'Broken lamp'}"),
    ("search_emails", ["sorry"], "Re: Broken lamp"),
    ("move_email", [2, "archive"], "to archive"),
    ("convert_currency", [90, "EUR", "GBP"], "80.00 GBP"),
    ("monthly_loan_payment", [200_000, 6, 30], "1199.1"),
    ("compound_interest", [1000, 10, 2], "1210"),
    ("split_bill", [100, 4, 20], "30"),
    ("add_sales_tax", [50, 20], "60"),
    ("transfer_money", [50, "checking", "savings"], "7250.00"),
    ("record_expense", ["groceries", 20], "1780.00"),
    ("get_balance", ["checking"], "1780"),
    ("list_recent_expenses", [1], "[('groceries', 20.0)]"),
    ("spending_by_category", [], "'groceries': 120.0"),
    ("restock_product", ["rug", 2], "2"),
    ("set_product_price", ["rug", 100], "100.00"),
    ("place_order", ["Ada", "rug", 2], "1044"),
    ("cancel_order", [1041], "Cancelled"),
    ("check_stock", ["rug"], "1"),
    ("ship_order", [1044], "to ada"),
    ("track_order", [1044], "in transit"),
    ("list_customer_orders", ["ada"], "[1043, 1044]"),
    ("refund_order", [1042], "49.00"),
    ("total_sales", [], "239"),
    ("count_words", ["to be or not to be"], "6"),
    ("most_common_words", ["To be, to go", 1], "{'to': 2}"),
    ("make_url_slug", ["Hello, World!"], "hello-world"),
    ("extract_links", ["See https://example.com/a."], "['https://example.com/a']"),
    ("replace_text", ["a cat", "cat", "dog"], "a dog"),
    ("compare_texts", ["a\nb", "a\nc"], "['- b', '+ c']"),
    ("sha256_checksum", ["abc"], "ba7816bf"),
    ("encode_base64", ["abc"], "YWJj"),
    ("decode_base64", ["YWJj"], "abc"),
    ("format_json", ['{"a":1}'], '{\n  "a": 1\n}'),
]


def test_every_example_tool_works():
    catalog = example_catalog()
    assert sorted(name for name, _, _ in CALLS) == sorted(tool.id for tool in catalog if not tool.namespace)
    for name, values, expected in CALLS:
        tool = catalog[name]
        result = tool.run(dict(zip(tool.parameters.get("properties", {}), values, strict=False)))
        assert expected in str(result), name


def test_every_kind_of_record_can_be_created_found_changed_and_deleted():
    catalog = example_catalog()
    for app, kinds in office.APPS.items():
        for kind, (_, fields) in kinds.items():
            create, search, update, get, delete = (
                catalog[f"{app}.{verb}_{kind}"].run
                for verb in ("create", "search", "update", "get", "delete")
            )
            field, key = fields.split()[0], {f"{kind}_id": 2}
            create({field: "Acme"})
            assert search({"words": "acme"}) == [{**key, field: "Acme"}]
            update({**key, field: "Globex"})
            assert get(key) == {field: "Globex"}
            delete(key)
            assert all(str(run(key)).startswith("No such") for run in (get, update, delete))


def test_the_catalog_is_not_sent_whole_and_the_calls_of_the_jobs_work():
    catalog = example_catalog()
    assert len(catalog) == 210  # As the README and the notebooks say.
    assert len(ToolSelector(catalog).bind("Where is order 1042?")) < 50
    for job in JOBS.values():
        assert not any(str(catalog[name].run(arguments)).startswith("No ") for name, arguments in job.calls)


async def test_the_demo_runs_every_request_in_both_agents(capsys):
    await demo.main()
    notice, *reports = re.split(r"=== .* ===", capsys.readouterr().out)
    assert "scripted" in notice
    assert len(reports) == 2
    for report in reports:
        assert re.findall(r"answer  (.*)", report) == [
            "37500.00 JPY",
            "The bedroom goes from 17 to 21 degrees.",
            "Order 1042 (2 x lamp) is delivered.",
            "Order 1043 (1 x kettle) is in transit.",
            "Sent 'Re: Broken lamp' to sam@example.com.",
        ]
        assert "Follow-up: And 1043?" in report
        assert "called  track_order(order_id=1043)" in report
        assert min(map(int, re.findall(r"saved \((\d+)%\)", report))) > 70
    assert "before any prompt-cache discount" in reports[-1]


@pytest.mark.parametrize("agent", AGENTS)
async def test_the_demos_long_task_finds_a_tool_that_was_not_offered(agent):
    selector, (model, _) = ToolSelector(example_catalog()), demo.choose_model()
    (turn,) = [turn async for turn in converse(AGENTS[agent], model, selector, demo.CONVERSATIONS[-1])]
    names = [arguments["name"] if name == "call_tool" else name for name, arguments in turn.calls]
    assert names == ["list_unread_emails", "read_email", "search_tools", "refund_order", "reply_to_email"]
    assert ["refund_order" in shown.names for shown in turn.shown] == [False] * 3 + [True] * 3
    assert "is refunded" in selector.catalog["track_order"].run({"order_id": 1042})


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("searches", [{}, {"delete_file": "get_weather"}], ids=["no search", "a miss"])
async def test_the_scripted_model_cannot_call_a_tool_that_it_was_not_shown(agent, searches):
    model = ScriptedModel(script={"weather in Oslo": [("delete_file", {"path": "a"})]}, searches=searches)
    selector = ToolSelector(TOOLS, k=1)
    (turn,) = [turn async for turn in converse(AGENTS[agent], model, selector, ["weather in Oslo"])]
    assert turn.offered == ["search_tools", "call_tool", "get_weather"]
    assert [name for name, _ in turn.calls] == ["search_tools"] * len(searches)
    assert turn.answer == "I was not offered delete_file."


@pytest.fixture
def openai_requests(monkeypatch):
    scripted, _ = demo.choose_model()

    def respond(body):
        reply = scripted.bind_tools(body["tools"]).invoke(convert_to_messages(body["messages"]))
        return {
            "model": body["model"],
            "choices": [{"index": 0, "message": convert_to_openai_messages(reply)}],
        }

    with JsonServer(respond) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(name, f"{server.url}/v1")
        yield server.requests


async def test_with_a_key_both_agents_use_chatopenai_and_report_what_was_on_the_wire(openai_requests, capsys):
    await demo.main()
    output = capsys.readouterr().out
    assert "ChatOpenAI" in output and "scripted" not in output
    assert output.count("answer  Sent 'Re: Broken lamp' to sam@example.com.") == 2

    def definitions(body):
        text = "".join(message["content"] or "" for message in body["messages"])
        return re.findall(r"(?s)<tool_definitions>.*?</tool_definitions>", text)

    starts = [at for at, body in enumerate(openai_requests) if body["messages"][-1]["role"] == "user"]
    last_calls = [openai_requests[at - 1] for at in (*starts[1:], 0)]
    assert len(last_calls) == 10 and any(map(definitions, last_calls))
    assert re.findall(r"offered (.*)", output) == [
        ", ".join([*(tool["function"]["name"] for tool in body["tools"]), *names_in(definitions(body))])
        for body in (openai_requests[at] for at in starts)
    ]
    assert re.findall(r"tokens  (\d+)", output.replace(",", "")) == [
        str(schema_tokens(body["tools"]) + sum(map(count_tokens, definitions(body)))) for body in last_calls
    ]
