"""What OpenAI's Chat Completions and Responses APIs have in common."""

from .rules import check_names, check_root, require, subschemas


def check_tool_list(tools):
    if tools is not None:
        require(tools, "Invalid 'tools': empty array.")
        require(len(tools) <= 128, f"Invalid 'tools': at most 128 are allowed, but got {len(tools)}.")


def check_functions(functions):
    check_names([function["name"] for function in functions], r"[a-zA-Z0-9_-]{1,64}")
    for function in functions:
        name, root = function["name"], function.get("parameters") or {}
        if root:
            check_root(name, root)
        for schema in subschemas(root):
            kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
            require(
                "array" not in kinds or "items" in schema, f"In {name!r}, an array schema is missing items."
            )
            if function.get("strict") and "object" in kinds:
                closed = schema.get("additionalProperties") is False
                require(closed, f"In strict {name!r}, 'additionalProperties' must be false.")
                complete = set(schema.get("required", [])) == set(schema.get("properties", {}))
                require(complete, f"In strict {name!r}, 'required' must list every property.")


def check_choice(choice, names):
    if isinstance(choice, dict) and choice["type"] == "function":
        name = choice.get("function", choice)["name"]
        require(name in names, f"Invalid 'tool_choice': tool {name!r} is not declared.")


def error(status, message):
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
