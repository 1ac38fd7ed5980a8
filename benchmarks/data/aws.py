"""The set aws: botocore's operations as tools, and the headings of the AWS CLI's examples as queries.

Both are by Amazon Web Services and the AWS CLI's contributors (Apache-2.0).
"""

import gzip
import html
import json
import re
import zipfile
from collections.abc import Iterator

from .layout import Files, Row, merged_queries, object_schema, split, tool
from .sources import Sources

_DESCRIPTION_CHARACTERS, _PARAMETER_CHARACTERS = 500, 150
_TYPES = {
    **dict.fromkeys(["structure", "map"], "object"),
    **dict.fromkeys(["integer", "long"], "integer"),
    **dict.fromkeys(["float", "double"], "number"),
    "list": "array",
    "boolean": "boolean",
}
_CLI_NAMES = {"s3api": "s3", "deploy": "codedeploy", "configservice": "config"}


def aws(sources: Sources) -> Files:
    tools, operations = [], {}
    with sources.wheel("botocore", "1.45.8") as wheel:
        for service, model in _newest_models(wheel):
            for name, operation in model["operations"].items():
                description = _cut(_plain(operation.get("documentation", "")), _DESCRIPTION_CHARACTERS)
                tools.append(tool(service, name, description, _parameters(operation, model["shapes"])))
                operations[service, name.lower()] = model["metadata"]["serviceFullName"], tools[-1]["id"]
    labelled = []
    with sources.wheel("awscli", "1.46.3") as wheel:
        for path in sorted(wheel.namelist()):
            if match := re.fullmatch(r"awscli/examples/([^/]+)/([^/]+)\.rst", path):
                key = _CLI_NAMES.get(match[1], match[1]), match[2].replace("-", "")
                if key in operations:  # Some commands exist in the CLI alone.
                    service, label = operations[key]
                    labelled += [
                        (f"{service}: {text}", label) for text in _headings(wheel.read(path).decode())
                    ]
    return {"tools": tools, **split(merged_queries("aws", labelled))}


def _newest_models(wheel: zipfile.ZipFile) -> Iterator[tuple[str, Row]]:
    paths = sorted(path for path in wheel.namelist() if re.search(r"/service-2\.json(\.gz)?$", path))
    for service, path in {path.split("/")[2]: path for path in paths}.items():
        content = wheel.read(path)
        yield service, json.loads(gzip.decompress(content) if path.endswith(".gz") else content)


def _parameters(operation: Row, shapes: Row) -> Row:
    """The top-level members of the input, each with its first sentence."""

    def typed(member: Row) -> Row:
        return {"type": _TYPES.get(shapes[member["shape"]]["type"], "string")}

    given = shapes[operation["input"]["shape"]] if "input" in operation else {}
    properties = {}
    for name, member in given.get("members", {}).items():
        schema = properties[name] = typed(member)
        if schema["type"] == "array":
            schema["items"] = typed(shapes[member["shape"]]["member"])
        if text := _plain(member.get("documentation", "")):
            schema["description"] = _cut(
                re.split(r"(?<=[.!?]) (?=[A-Z])", text, maxsplit=1)[0], _PARAMETER_CHARACTERS
            )
    return object_schema(properties, given.get("required", ()))


def _headings(example: str) -> Iterator[str]:
    for heading in re.findall(r"^\*\*(.+?)\*\*\s*$", example, re.MULTILINE):
        words = " ".join(heading.replace("``", "").split())
        text = re.sub(r"^(Example ?)?(\d+ ?[.:]?|:)? ?(To )?", "", words, flags=re.IGNORECASE).strip(" .:")
        if len(text.split()) > 1:
            yield text


def _plain(documentation: str) -> str:
    spaced = re.sub(r"</?(p|li|ul|ol|dl|dt|dd|br|note|important)\b[^>]*>", " ", documentation)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", spaced)).split())


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most + 1].rpartition(" ")[0]
