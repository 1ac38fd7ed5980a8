"""Writing tools: embedded first, and then stored in one transaction with all that is derived from them."""

import heapq
import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
from pgvector import SparseVector

from ..errors import ConfigurationError, InvalidToolError
from ..models.base import Vectors
from ..models.encoder import Encoder
from ..ranking.scorers.dense import request_vectors, tool_texts, tool_vectors
from ..ranking.scorers.learned import example_requests
from ..ranking.scorers.postings import damping
from ..ranking.text.documents import ALL_WORDS, ToolTerms
from ..ranking.text.words import terms
from ..tools.files import plain_definition
from ..tools.tool import Tool
from ._compat import Connection
from .entries import Entry, label, stored_fields, term_key, terms_json
from .tables import KEY_SPACE, STORED_FIELDS, Totals, announce

_KEYWORDS = 100  # With more, PostgreSQL would move them out of the row, which slows every search.
_MANY = 1_000  # Tools in one change, from which the planner's statistics may be renewed.
_COUNT_TERMS = """INSERT INTO toolpickr_terms AS t
    SELECT * FROM unnest(%b::int[], %b::int[], %b::int[], %b::int[], %b::int[], %b::int[])
    ON CONFLICT (key) DO UPDATE SET names = t.names + excluded.names,
        summaries = t.summaries + excluded.summaries, anywhere = t.anywhere + excluded.anywhere,
        parameters = t.parameters + excluded.parameters, pairs = t.pairs + excluded.pairs"""


def definition_json(tool: Tool) -> str:
    try:
        return json.dumps(plain_definition(tool))
    except ValueError as error:
        raise InvalidToolError(f"Tool '{tool.id}' cannot be shared: {error}.") from None


def new_entries(
    tools: Mapping[str, Tool], held: Mapping[str, Entry], encoder: Encoder | None
) -> dict[str, Entry]:
    """An entry for each tool. A tool is embedded only if its texts differ from those in `held`."""
    definitions = {key: definition_json(tool) for key, tool in tools.items()}
    same = {key for key in tools if key in held and held[key].definition == definitions[key]}
    vectors = {
        key: held[key].vectors
        for key, tool in tools.items()
        if key in same or (key in held and _same_texts(held[key].tool, tool))
    }
    if encoder and (missing := {key: tool for key, tool in tools.items() if key not in vectors}):
        vectors |= embedded_tools(encoder, missing)
    return {
        key: held[key] if key in same else Entry(tool, definitions[key], terms_json(tool), vectors.get(key))
        for key, tool in tools.items()
    }


def embedded_tools(encoder: Encoder, tools: Mapping[str, Tool]) -> dict[str, Vectors]:
    """As in `Snapshot.vectors`."""
    own = tool_vectors(encoder, list(tools.values()))
    examples = {key: example_requests(tool) for key, tool in tools.items()}
    embedded = request_vectors(encoder, list(chain(*examples.values())), {})
    return {
        key: np.vstack([vector, *(embedded[request] for request in examples[key])])
        for key, vector in zip(tools, own, strict=True)
    }


def _same_texts(first: Tool, second: Tool) -> bool:
    return first.examples == second.examples and tool_texts(first) == tool_texts(second)


def store(connection: Connection, totals: Totals, old: Mapping[str, Entry], new: Mapping[str, Entry]) -> None:
    """Put `new` in place of `old`. The caller holds the lock."""
    [(last,)] = connection.execute("SELECT coalesce(max(position), 0) FROM toolpickr_tools").fetchall()
    connection.execute("DELETE FROM toolpickr_tools WHERE id = ANY(%s)", [list(old)])
    totals = _count(connection, totals, old.values(), new.values())
    positions = (old[key].position if key in old else last + n for n, key in enumerate(new, 1))
    copy_rows(
        connection,
        "toolpickr_tools",
        ["text", "int8", "text[]", "text", "text"],
        (
            (key, position, _labels(entry.tool), entry.definition, entry.terms_json)
            for (key, entry), position in zip(new.items(), positions, strict=True)
        ),
    )
    copy_rows(
        connection,
        "toolpickr_vectors",
        ["text", "int4", "text", "vector"],
        (
            (key, part, label(entry.tool.namespace), vector)
            for key, entry in new.items()
            for part, vector in enumerate(() if entry.vectors is None else entry.vectors)
        ),
    )
    usual_length = totals.lengths[ALL_WORDS] / max(totals.tools, 1)
    copy_rows(
        connection,
        "toolpickr_keywords",
        ["text", "text", "int4[]", "sparsevec"],
        (
            (key, label(entry.tool.namespace), list(weights), SparseVector(weights, KEY_SPACE))
            for key, entry in new.items()
            for weights in [_keywords(entry.terms, entry.tool, usual_length)]
        ),
    )
    announce(connection, old.keys() | new.keys())
    if len(new) >= max(_MANY, totals.tools // 10):  # Until autovacuum does this, searches get poor plans.
        connection.execute("ANALYZE toolpickr_tools, toolpickr_vectors, toolpickr_keywords, toolpickr_terms")


def _labels(tool: Tool) -> list[str]:
    return sorted(set(map(label, (tool.name, tool.qualified_name, *tool.provides))))


def _keywords(own: ToolTerms, tool: Tool, usual_length: float) -> dict[int, float]:
    """A weight for each of the tool's main terms, by key: a rough BM25 that only has to find candidates."""
    words = own.brief + own.parameters + [word for text in example_requests(tool) for word in terms(text)]
    saturation = float(damping(len(words), usual_length))
    weights = {word: count / (count + saturation) for word, count in Counter(words).items()}
    for covered in (set(own.name), set(own.summary)):
        for word in covered & weights.keys():
            weights[word] += 1 / len(covered)
    return {
        term_key(word): weight for word, weight in heapq.nlargest(_KEYWORDS, weights.items(), itemgetter(1))
    }


def _count(connection: Connection, totals: Totals, old: Collection[Entry], new: Collection[Entry]) -> Totals:
    """Bring the sums over all tools, and the number of tools that have each term, up to date."""
    lengths, vector_sum = list(totals.lengths), totals.vector_sum.copy()
    changes: dict[int, list[int]] = {}
    for sign, entries in ((-1, old), (1, new)):
        matching: list[Counter[str]] = [Counter() for _ in range(STORED_FIELDS)]
        for entry in entries:
            for field, document in enumerate(stored_fields(entry.terms)):
                lengths[field] += sign * len(document)
                matching[field].update(set(document))
            if entry.vectors is not None:
                if (width := entry.vectors.shape[1]) != len(vector_sum):
                    raise ConfigurationError(
                        f"The embedder gives {width} dimensions, and the catalog was made with "
                        f"{len(vector_sum)}. Pass the same embedder, or run toolpickr reembed."
                    )
                vector_sum += sign * entry.vectors[0]
        for field, counts in enumerate(matching):
            for term, count in counts.items():
                changes.setdefault(term_key(term), [0] * STORED_FIELDS)[field] += sign * count
    if rows := [(key, *counts) for key, counts in changes.items() if any(counts)]:
        connection.execute(_COUNT_TERMS, list(map(list, zip(*rows, strict=True))))
        connection.execute(
            "DELETE FROM toolpickr_terms WHERE key = ANY(%b::int[]) AND names + anywhere + pairs = 0",
            [[key for key, *counts in rows if min(counts) < 0]],
        )
    totals = Totals(totals.tools + len(new) - len(old), lengths, vector_sum)
    connection.execute(
        "UPDATE toolpickr_state SET tools = %s, lengths = %s, vector_sum = %s",
        [totals.tools, lengths, vector_sum.tolist()],
    )
    return totals


def copy_rows(connection: Connection, table: str, types: list[str], rows: Iterable[Sequence[object]]) -> None:
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)
