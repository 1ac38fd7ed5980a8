"""Which tools a model could see, however they were delivered."""

import json
import re

OURS = ("search_tools", "call_tool")

_DEFINITIONS = re.compile(r"(?s)<tool_definitions>\n[^\n]*\n(.*?)\n</tool_definitions>")


def without_ours(names):
    return [name for name in names if name not in OURS]


def defined_in(texts):
    """The definitions that were added to these messages, in order."""
    blocks = (block for text in texts for block in _DEFINITIONS.findall(text))
    return [json.loads(line) for block in blocks for line in block.split("\n")]
