"""What a tool's name and parameters say about its place in a task."""

import json
from typing import NamedTuple

from ...tools.tool import Tool
from ..text.words import terms

_SEARCHES = frozenset(terms("list search find lookup query browse filter resolve"))
_READS = frozenset(terms("get read fetch retrieve show view describe check look count"))
_REMOVES = frozenset(terms("delete remove drop clear archive unset revoke"))
_WRITES = frozenset(terms("add create update set edit modify send post put patch make new run execute write"))
VERBS = _SEARCHES | _READS | _REMOVES | _WRITES
_KEYS = frozenset(terms("id ids uuid guid key slug number code sha arn uri token"))
_VERB_PLACES = 3  # A name's verb is among its first words, after a prefix at most.


class Traits(NamedTuple):
    """What is read from one definition.

    Attributes:
        searches: It lists or finds things. `reads` is true for those too.
        subjects: The terms of its name, but for verbs.
        keys: The names of its required parameters that hold an id or the like.
        needs: The subjects of all such parameters: "movi" for `movie_id`, and its own for a bare `id`.
        tokens: The size of its definition, at four characters to a token.
    """

    searches: bool
    reads: bool
    removes: bool
    subjects: frozenset[str]
    keys: frozenset[str]
    needs: frozenset[str]
    tokens: int


def traits(tool: Tool) -> Traits:
    # Kept on the tool, since every model call asks. `model_copy` may bring it along to another definition.
    definition = tool.namespace, tool.name, tool.description, tool.parameters
    known: tuple[object, Traits] | None = vars(tool).get("_traits")
    if known is None or known[0] != definition:
        known = vars(tool)["_traits"] = definition, _read(tool)
    return known[1]


def _read(tool: Tool) -> Traits:
    name = terms(tool.name)
    candidates = (*name[:_VERB_PLACES], *name[-1:], *terms(tool.description[:40])[:1])
    verb = next((word for word in candidates if word in VERBS), "")
    subjects = frozenset(name) - VERBS - _KEYS
    properties, required = tool.parameters.get("properties"), tool.parameters.get("required")
    words = {key: terms(key) for key in properties} if isinstance(properties, dict) else {}
    keyed = {key: own[:-1] for key, own in words.items() if own and own[-1] in _KEYS}
    return Traits(
        searches=verb in _SEARCHES,
        reads=verb in _SEARCHES or verb in _READS,
        removes=verb in _REMOVES,
        subjects=subjects,
        keys=frozenset(key.lower() for key in keyed if isinstance(required, list) and key in required),
        needs=frozenset(word for own in keyed.values() for word in own or subjects),
        tokens=len(json.dumps([tool.id, tool.description, tool.parameters], default=str)) // 4 + 10,
    )
