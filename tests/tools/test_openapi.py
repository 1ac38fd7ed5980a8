import copy
import json

import pytest
import yaml
from typer.testing import CliRunner

from toolpickr_integrations import Catalog, ToolSelector
from toolpickr_integrations.cli import app
from toolpickr_integrations.errors import InvalidToolError, ToolCallError
from toolpickr_integrations.tools.openapi import operations

TEXT = {"type": "string"}


def document(paths, **schemas):
    return {"openapi": "3.0.3", "servers": [{"url": "/"}], "paths": paths, "components": {"schemas": schemas}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def posting(schema, **more):
    return {
        "post": {
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
            **more,
        }
    }


def only_tool(schema, **schemas):
    (tool,) = Catalog(document({"/a": posting(schema)}, **schemas))
    return tool.replace(handler=lambda **arguments: "ran")


@pytest.mark.parametrize(("name", "dump"), [("api.json", json.dumps), ("api.yaml", yaml.dump)])
def test_a_file_works_in_a_command_and_a_broken_one_is_not_taken_for_a_config(tmp_path, name, dump):
    def search(text):
        (tmp_path / name).write_text("\ufeff" + text, encoding="utf-8")
        return CliRunner().invoke(
            app, ["search", str(tmp_path / name), "orders", "--embedder", "none", "--json"]
        )

    good = dump(document({"/orders": {"get": {"operationId": "listOrders"}}}))
    assert [row["id"] for row in json.loads(search(good).stdout)] == ["listOrders"]
    assert "OpenAPI operation 'GET /a'" in search(dump(document({"/a": {"get": {"parameters": 3}}}))).stderr
    assert "not valid" in search(good + "\n}{").stderr


def test_every_operation_gets_a_name_of_its_own():
    paths = {
        "/orders/{id}": {"get": {}, "PUT": {"operationId": "save"}, "delete": {"operationId": "x" * 2000}},
        "/orders/by/id": {"get": {}, "post": {"operationId": "save"}, "patch": {"operationId": 7}},
        "x-note": "no path",
    }
    assert [tool.name for tool in Catalog(document(paths))] == [
        *("get_orders_by_id", "save_put_orders_by_id", "x" * 500),
        *("get_orders_by_id_2", "save_post_orders_by_id", "7"),
    ]


def test_tags_are_toolkits():
    paths = {f"/{tag}/{n}": {"get": {"tags": [tag]}} for tag in ("pets", "shops") for n in range(15)}
    assert [group.path for group in ToolSelector(document(paths), embedder=None).browse().groups] == [
        "pets",
        "shops",
    ]


def test_parameters_are_merged_and_kept_apart_and_credentials_are_not_offered():
    def parameter(name, place, **more):
        return {"name": name, "in": place, "schema": TEXT, **more}

    own = [parameter("id", "query", required=True), parameter("a[b]", "query"), parameter("a_b", "query")]
    own += [parameter("x-key", "header"), parameter("Authorization", "header"), parameter("Host", "header")]
    body = {"allOf": [ref("Base"), {"properties": {"id": TEXT}, "required": ["id"]}]}
    base = {"properties": {"made": {"readOnly": True}, "note": TEXT}, "required": ["made"]}
    source = document(
        {"/a/{id}": {"parameters": [parameter("id", "query")], **posting(body, parameters=own)}}, Base=base
    )
    source["components"]["securitySchemes"] = {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}
    before = copy.deepcopy(source)
    (tool,) = Catalog(source)
    assert list(tool.parameters["properties"]) == ["id", "query_id", "query_a_b", "a_b", "note", "body_id"]
    assert tool.parameters["required"] == ["id", "query_id", "body_id"]
    assert tool.metadata["left_to_client"] == ["x-key", "Authorization", "Host"]
    assert source == before


def test_cycles_are_kept_and_checked():
    pet = {"properties": {"name": TEXT, "friend": ref("Pet")}, "oneOf": [ref("Cat"), ref("Dog")]}
    kinds = {"Cat": {"allOf": [ref("Pet")]}, "Dog": {"allOf": [ref("Pet")]}, "Loop": ref("Loop")}
    tool = only_tool(
        {"properties": {"pet": ref("Pet"), "cat": ref("Cat"), "loop": ref("Loop")}}, Pet=pet, **kinds
    )
    assert tool.run({"pet": {"friend": {"name": "Rex"}}, "loop": 1}) == "ran"
    with pytest.raises(ToolCallError, match=r"cat\.friend"):
        tool.run({"cat": {"friend": {"name": 3}}})


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "properties"])
def test_references_that_multiply_give_a_small_tool_that_can_be_checked(keyword, caplog):
    def level(n):
        twice = [ref(f"L{n + 1}")] * 2
        return {keyword: dict(zip("ab", twice, strict=True)) if keyword == "properties" else twice}

    tool = only_tool({"properties": {"top": ref("L0")}}, **{f"L{n}": level(n) for n in range(2000)}, L2000={})
    assert len(json.dumps(tool.parameters)) < 70_000
    assert tool.run({"top": {}}) == "ran"
    assert "too large" in caplog.text


def test_a_document_that_expands_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(operations, "MAX_VALUES", 1000)
    with pytest.raises(InvalidToolError, match="expand to more than 1,000 values"):
        Catalog(document({f"/{n}": posting(ref("A")) for n in range(20)}, A={"enum": list(range(100))}))


def test_what_stands_in_another_file_is_not_read_and_is_told(tmp_path, caplog):
    (tmp_path / "other.json").write_text(json.dumps(TEXT))
    outside = {"$ref": (tmp_path / "other.json").as_uri()}
    (tool,) = Catalog(
        document({"/a": posting({"properties": {"a": outside}}, parameters=[{"$ref": "p.yaml"}])})
    )
    assert tool.parameters["properties"] == {"a": {}}
    assert "any value is accepted for 'file:" in caplog.text
    assert "'p.yaml' of 'POST /a' are left out" in caplog.text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (document({"/a": {"$ref": "a.yaml"}}), "'/a' refers to 'a.yaml'.*Bundle"),
        (document({}), "no operations"),
        (document(["/a"]), "'paths' is"),
        ({"openapi": "4.0.0", "paths": {}}, "version '4.0.0'"),
    ],
)
def test_a_document_that_cannot_be_read_is_refused(source, message):
    with pytest.raises(InvalidToolError, match=message):
        Catalog(source)
