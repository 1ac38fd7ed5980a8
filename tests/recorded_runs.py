"""Short recorded conversations, in OpenAI's chat layout."""

import json


def exchange(name, arguments=None, result="ok", **extra):
    """A call and its result."""
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    return [
        {
            "role": "assistant",
            "tool_calls": [{"id": name, "type": "function", "function": function, **extra}],
        },
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def recorded(request, *steps):
    """A run whose steps are exchanges, or the names of tools to call."""
    middle = [m for step in steps for m in (exchange(step) if isinstance(step, str) else step)]
    return [{"role": "user", "content": request}, *middle, {"role": "assistant", "content": "Done."}]
