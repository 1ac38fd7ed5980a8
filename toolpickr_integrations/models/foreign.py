"""Users' own embedders: LangChain and LlamaIndex objects, and functions."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

import numpy as np
from pydantic import SecretStr

from .._support.loop import wait_for
from .base import Embedder, Vectors, normalise
from .cache import PROBE_TOLERANCE

_SETTING = re.compile(
    r"model|deployment|revision|prefix|prompt|instruct|task|dimension|encode_kwargs|max_length"
)
_MANY_QUERIES = 6  # From here on, the two calls that may spare the rest are worth making.
_SECRET = re.compile(r"(key|token|secret|password)$")


class ForeignEmbedder(Embedder):
    """Calls `documents` with a list of texts and `query`, if there is one, with each single text.

    Its name hashes the source's settings and code. The cache's probe alone would confuse two embedders that
    agree on one short query, but differ in how they treat documents or long texts.
    """

    opaque = True

    def __init__(
        self, source: object, documents: Callable[[list[str]], Any], query: Callable[[str], Any] | None = None
    ) -> None:
        self._documents = documents
        self._query = query
        self._source = source
        self.secrets = _secrets(source)
        settings = []
        for name, value in _state(source):
            if _secret(name, value) is not None:
                continue
            if isinstance(value, CodeType):
                constants = [c for c in value.co_consts if isinstance(c, str | int | float | tuple)]
                settings.append(repr((value.co_code, value.co_names, constants)))
            elif isinstance(value, str | int) and _SETTING.search(name.lower()):
                settings.append(repr((name, value)))
        label = getattr(source, "__qualname__", type(source).__qualname__)
        self.name = f"{label}@{hashlib.sha256(repr(sorted(settings)).encode()).hexdigest()[:12]}"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds none of the keys that were found in a function's variables."""
        return vars(self) | {"secrets": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, secrets=_secrets(state["_source"]))

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        return np.array(list(_result(self._documents(list(texts)))), dtype=np.float32)

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        if self._query is None:
            return self.embed_documents(texts)
        if len(texts) < _MANY_QUERIES:
            return np.array([_result(self._query(text)) for text in texts], dtype=np.float32)
        # There is no batch of queries. Most models treat a query as a document, which the longest text shows.
        longest = max(texts, key=len)
        sides = normalise(np.concatenate([self.embed_queries([longest]), self.embed_documents([longest])]))
        if sides.any() and np.linalg.norm(sides[0] - sides[1]) <= PROBE_TOLERANCE:
            return self.embed_documents(texts)
        return np.concatenate([self.embed_queries([text]) for text in texts])


def _secret(name: str, value: object) -> str | None:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return value if isinstance(value, str) and _SECRET.search(name.lower()) else None


def _secrets(source: object) -> list[str]:
    return [secret for name, value in _state(source) if (secret := _secret(name, value))]


def _state(source: object) -> Iterator[tuple[str, object]]:
    """The named values that an object or a function was set up with."""
    values = dict(getattr(source, "__dict__", {}))
    if isinstance(source, functools.partial):
        yield from _state(source.func)
        values |= source.keywords
    elif inspect.ismethod(source):
        yield from _state(source.__self__)
    elif inspect.isfunction(source):
        parameters = inspect.signature(source).parameters
        values |= {name: parameter.default for name, parameter in parameters.items()}
        values |= {"code": source.__code__, **_variables(source)}
    for name, value in values.items():
        yield name, value
        if isinstance(value, dict) and name.endswith("kwargs"):
            yield from ((f"{name}.{key}", item) for key, item in value.items())


def _variables(function: Callable[..., Any]) -> dict[str, object]:
    """The globals and the enclosing variables that the function uses."""
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # It uses a variable that has no value yet.
        return {}
    return {**variables.globals, **variables.nonlocals}


def _result(value: Any) -> Any:
    return wait_for(value) if inspect.isawaitable(value) else value
