import copy
import json
import socket
import traceback

import httpx
import httpx2
import pytest

from toolpickr_integrations import Catalog
from toolpickr_integrations.errors import ConfigurationError, ToolCallError
from toolpickr_integrations.langchain.tools import to_langchain
from toolpickr_integrations.llamaindex.tools import to_llamaindex
from toolpickr_integrations.openapi import openapi_tools

KEY = "sk-live/12345"
ORDER = {"id": "7", "body_id": "b"}


@pytest.fixture(params=[None, httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient])
async def connect(request, shop):
    """Makes the shop's catalog, with each kind of client."""
    client = request.param and request.param(base_url=shop.url, follow_redirects=True)
    url = None if client else shop.url
    yield lambda **options: Catalog(
        openapi_tools(shop.document, url, client=client, headers={"X-API-Key": KEY}, **options)
    )
    if client:
        await client.aclose() if hasattr(client, "aclose") else client.close()


def one_tool(shop, path, operation, version=None, **options):
    document = {**(version or {"openapi": "3.1.0"}), "paths": {path: {"post": operation}}}
    return openapi_tools(document, shop.url, **options)[0]


async def test_each_argument_arrives_in_its_place(connect):
    api, odd = connect(), "a b?c=1&d#e%2F..\né"
    arguments = {
        "id": odd,
        "body_id": "b",
        "note": None,
        "x-trace": "t",
        "tag": [odd, "y"],
        "parts": [{"id": "p"}],
    }
    order = {"id": "b", "note": None, "parts": [{"id": "p", "note": "none", "parts": []}]}
    assert await api["save"].arun(arguments) == {"id": odd, "order": order, "trace": "t", "tag": [odd, "y"]}
    assert await api["login"].arun({"user": odd, "roles": ["a", "b"]}) == [odd, ["a", "b"]]
    assert await api["upload"].arun({"file": "notes.txt", "title": odd}) == [odd, "notes.txt"]


async def test_redirects_are_followed_on_the_same_server_alone(connect, shop):
    go = connect()["go"]
    assert await go.arun({"to": "/whoami"}) == ["[hidden]", None, None, ""]
    with pytest.raises(ToolCallError, match="redirect to another server") as caught:
        await go.arun({"to": f"{shop.other_url}/x?signature=abc"})
    assert "signature" not in str(caught.value)
    with pytest.raises(ToolCallError, match="more than 5 times"):
        await go.arun({"to": "#again"})
    assert {f"http://127.0.0.1:{scope['server'][1]}" for scope in shop.seen} == {shop.url}


async def test_a_reply_is_bounded_in_size_and_time(connect):
    api = connect(max_reply=101)
    assert (await api["stream"].arun()).startswith("é" * 50 + "\n\n[Cut: the reply is over 101 bytes")
    assert await api["image"].arun() == "The reply is 6 bytes of image/png, which cannot be shown."
    with pytest.raises(ToolCallError, match="timed out"):
        await connect(timeout=0.1)["stream"].arun({"pause": 0.02})


@pytest.mark.parametrize(
    "wrong",
    [
        *({"id": value} for value in ("..", ".", "", "../login", "7/refund", "7\\refund", None)),
        *({"x-trace": value} for value in ("a\r\nX-Admin: 1", "a\n", "é")),
        {"X-API-Key": "mine"},
    ],
)
def test_an_argument_that_would_leave_its_place_is_not_sent(shop, wrong):
    save = Catalog(openapi_tools(shop.document, shop.url))["save"]
    for tool in (save, save.replace(parameters={"type": "object"})):
        with pytest.raises(ToolCallError, match="Invalid arguments for tool 'save'"):
            tool.run(ORDER | wrong)
    assert shop.seen == []


@pytest.mark.parametrize(
    ("path", "options", "target"), [("/f/{+p}", {}, "/f/a/b"), ("/f/{p}", {"slashes_in": ["p"]}, "/f/a%2Fb")]
)
def test_a_slash_can_be_allowed_but_never_dots(shop, path, options, target):
    tool = one_tool(shop, path, {}, **options)
    assert tool.run({"p": "a/b"})["target"] == target
    with pytest.raises(ToolCallError, match="segment"):
        tool.run({"p": "a/../../login"})


@pytest.mark.parametrize("path", ["/{other}/x", "@{other}/x", "{other}/x"])
def test_the_document_cannot_choose_the_host(shop, path):
    host = shop.other_url.removeprefix("http://")
    operation = {"servers": [{"url": shop.other_url}]}
    one_tool(shop, path.format(other=f"/{host}"), operation).run()
    assert [f"http://127.0.0.1:{scope['server'][1]}" for scope in shop.seen] == [shop.url]
    with pytest.raises(ConfigurationError, match="Give base_url"):
        openapi_tools(shop.document | operation, headers={"X-API-Key": KEY})


def test_credentials_are_sent_and_never_shown(shop):
    options = {"headers": {"X-API-Key": KEY}, "auth": ("me", "hunter2"), "params": {"key": "q-secret"}}
    with httpx.Client(base_url=shop.url, **options) as client:
        whoami = copy.deepcopy(Catalog(openapi_tools(shop.document, client=client)))["whoami"]
        assert list(whoami.parameters["properties"]) == ["fail", "page_token"]
        assert whoami.run({"page_token": "next-page"}) == [*["[hidden]"] * 3, "next-page"]
        with pytest.raises(ToolCallError, match=r"HTTP 401 Unauthorized.*hidden") as refused:
            whoami.run({"fail": True})
        client.event_hooks["response"] = [httpx.Response.raise_for_status]
        with pytest.raises(ToolCallError, match="HTTP 401") as hooked:
            whoami.run({"fail": True})
    shown = repr(
        [whoami, vars(whoami.handler), *map(traceback.format_exception, (refused.value, hooked.value))]
    )
    assert not any(secret in shown for secret in (KEY, "q-secret", "hunter2"))
    assert dict(shop.seen[0]["headers"])[b"x-api-key"] == KEY.encode()
    cut = Catalog(openapi_tools(shop.document, shop.url, headers=options["headers"], max_reply=10))["whoami"]
    assert cut.run().startswith('["\n\n[Cut')


def test_an_object_cannot_set_the_clients_parameters(shop):
    with httpx2.Client(params={"tenant": "a"}) as client:
        tool = one_tool(
            shop, "/x", {"parameters": [{"name": "f", "in": "query", "schema": {}}]}, client=client
        )
        assert tool.run({"f": {"size": 1}})["target"] == "/x?tenant=a&size=1"
        with pytest.raises(ToolCallError, match="may not set the parameter 'Tenant'"):
            tool.run({"f": {"Tenant": "b"}})


@pytest.mark.parametrize(
    ("parameter", "value", "target"),
    [
        ({"in": "query"}, True, "/x?v=true"),
        ({"in": "query", "explode": False}, ["a,b", 2.0], "/x?v=a%2Cb,2"),
        ({"in": "query", "style": "pipeDelimited"}, [1, 2], "/x?v=1%7C2"),
        ({"in": "query", "style": "deepObject"}, {"a": {"b": [1]}}, "/x?v%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ({"in": "query", "content": {"application/json": {}}}, [1], "/x?v=%5B1%5D"),
        ({"in": "path"}, {"a": 1, "b": 2}, "/x/a,1,b,2"),
        ({"in": "path", "style": "label", "explode": True}, [1, 2], "/x/.1.2"),
        ({"in": "path", "style": "matrix", "explode": True}, [1, 2], "/x/;v=1;v=2"),
    ],
)
def test_styles(shop, parameter, value, target):
    path = "/x/{v}" if parameter["in"] == "path" else "/x#variant"
    tool = one_tool(shop, path, {"parameters": [{"name": "v", "schema": {}, **parameter}]})
    assert tool.run({"v": value})["target"] == target


def test_a_cookie_joins_the_users_own(shop):
    tool = one_tool(shop, "/x", {"parameters": [{"name": "v", "in": "cookie"}]}, headers={"Cookie": "a=1"})
    assert tool.run({"v": "x; a=2"})["cookie"] == "a=1; v=x%3B%20a%3D2"


def test_swagger(shop):
    swagger = {"swagger": 2.0, "host": "shop.test", "basePath": "/v2"}
    ids = {"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}}
    tags = {"name": "tags", "in": "formData", "type": "array", "collectionFormat": "multi"}
    reply = one_tool(shop, "/x", {"parameters": [ids, tags]}, swagger).run(
        {"ids": [1, 2], "tags": ["a", "b"]}
    )
    assert (reply["target"], reply["body"]) == ("/v2/x?ids=1,2", "tags=a&tags=b")
    body = {"name": "pets", "in": "body", "schema": {"type": "array"}}
    assert one_tool(shop, "/x", {"parameters": [body]}, swagger).run({"body": [1]})["body"] == "[1]"


def test_frameworks_run_the_tools_and_get_errors_as_results(shop, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(shop.document))
    api = Catalog(
        openapi_tools(tmp_path / "api.json", shop.url, headers={"X-API-Key": KEY}, namespace="shop")
    )
    call = {"type": "tool_call", "id": "1", "name": "shop__whoami", "args": {"fail": True}}
    message = to_langchain(api["whoami"]).invoke(call)
    assert message.status == "error"
    assert "'shop__whoami' failed with HTTP 401" in message.content
    assert to_llamaindex(api["save"]).call(**ORDER).raw_output["id"] == "7"


def test_a_server_that_is_down_gives_an_error_result(shop):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        api = Catalog(openapi_tools(shop.document, f"http://127.0.0.1:{unused.getsockname()[1]}"))
        with pytest.raises(ToolCallError, match="could not connect"):
            api["image"].run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_url": f"http://shop.test?key={KEY}"}, "cannot have a user, a query"),
        ({"base_url": "shop.test"}, "Give base_url"),
        ({"headers": {"X-Key": f"{KEY}\nb"}}, "'X-Key' must be one line"),
        ({"client": object()}, "httpx"),
        ({"slashes_in": ["nope"]}, "no path has"),
        ({"document": "http://shop.test/openapi.json"}, "Fetch or parse it first"),
    ],
)
def test_options_that_cannot_work_are_refused(shop, options, message):
    with pytest.raises(ConfigurationError, match=message) as caught:
        openapi_tools(**{"document": shop.document, "base_url": shop.url} | options)
    assert KEY not in str(caught.value)
