"""The scripted model behind every mock provider, and the questions tests ask about its requests."""

import difflib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from ..json_server import LocalServer
from .rules import Refusal

# Quotes come with backslashes where the JSON is itself inside a JSON string.
_DEFINITION = re.compile(r'"name\\*": ?\\*"([^"\\]+)\\*", ?\\*"description\\*"')


@dataclass(frozen=True)
class Use:
    """Use a tool as a well-behaved model would: directly, through `call_tool`, or after one search.

    With `force`, call it directly whatever is declared.
    """

    name: str
    arguments: dict = field(default_factory=dict)
    force: bool = False


@dataclass(frozen=True)
class Fail:
    """Answer one valid request with an HTTP error."""

    status: int


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict


class MockProvider(LocalServer):
    """Checks each request against a provider's rules, then plays the next step of `script`.

    A step is a final text, a `Use`, a list of them for parallel calls, or a `Fail`. Bodies that keep the
    rules go to `requests`. The others use up no step, and their error messages go to `refusals`.
    """

    def __init__(self, script=()):
        super().__init__()
        self.script = list(script)
        self.refusals = []
        self.searches = 0
        self._searched_for = None  # The step that is waiting for its search results.
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def declared(self, body):
        """Return the names in `tools`."""
        return [name for name, _ in self._tools(body)]

    def added(self, body):
        """Return the names in the provider's own mid-conversation additions."""
        return [name for name, _ in self._additions(body)]

    def in_text(self, body):
        """Return the names defined in user messages and tool results, in order and with any repeats."""
        return [name for text in self._texts(body) for name in _DEFINITION.findall(text)]

    def assert_only_grows(self):
        """Assert that each request repeats the tools, system and messages of the one before.

        That is what keeps a prompt cache. Key order counts; `cache_control` does not, nor whether a text
        is spelled as a string or as one block.
        """
        __tracebackhide__ = True
        for number, pair in enumerate(itertools.pairwise(self.requests), 1):
            old, new = map(self._prompt, pair)
            new["messages"] = new["messages"][: len(old["messages"])]
            for part in old:
                before, after = (json.dumps(each[part], indent=1).splitlines() for each in (old, new))
                if before != after:
                    labels = f"requests[{number - 1}]", f"requests[{number}]"
                    diff = "\n".join(difflib.unified_diff(before, after, *labels, n=6, lineterm=""))
                    raise AssertionError(f"{labels[1]} changed the {part}:\n{diff}")

    def answer(self, path, headers, body):
        with self._lock:
            if not re.search(self._ROUTE, path.partition("?")[0]):
                return 404, self._error(404, f"{type(self).__name__} does not serve {path}.")
            try:
                self._check(body, headers)
            except (Refusal, AttributeError, LookupError, TypeError) as error:
                message = str(error) if isinstance(error, Refusal) else f"Malformed request: {error!r}"
                self.refusals.append(message)
                return 400, self._error(400, message)
            self.requests.append(body)
            if self.script and isinstance(self.script[0], Fail):
                status = self.script.pop(0).status
                return status, self._error(status, "Scripted failure.")
            reply = self._reply(body, *self._play(body))
            return 200, "".join(self._events(reply)) if body.get("stream") or "alt=sse" in path else reply

    def _play(self, body):
        """Return the next reply's text and calls, of which it has one or the other."""
        step = self.script.pop(0) if self.script else "Done."
        has_searched, self._searched_for = self._searched_for is step, None
        if isinstance(step, str):
            return step, []
        uses = [step] if isinstance(step, Use) else step
        schemas = dict(self._tools(body) + self._additions(body))
        routes = [self._route(use, schemas, body) for use in uses]
        if missing := [use.name for use, route in zip(uses, routes, strict=True) if route is None]:
            if has_searched or "search_tools" not in schemas:
                return f"I cannot reach {missing[0]}", []
            routes = [("search_tools", {"query": name.replace("_", " ")}) for name in dict.fromkeys(missing)]
            self.searches += len(routes)
            self.script.insert(0, step)
            self._searched_for = step
        return None, [Call(self._new_id(self._CALL_PREFIX), *route) for route in routes]

    def _route(self, use, schemas, body):
        if use.force or use.name in schemas:
            return use.name, use.arguments
        if "call_tool" in schemas and use.name in self.in_text(body):
            kind = schemas["call_tool"].get("properties", {}).get("arguments", {}).get("type")
            arguments = json.dumps(use.arguments) if kind in ("string", "STRING") else use.arguments
            return "call_tool", {"name": use.name, "arguments": arguments}
        return None

    def _new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):04}"

    # What each provider supplies.

    _ROUTE: str
    _CALL_PREFIX = "call"

    def _check(self, body, headers):
        """Raise `Refusal` if the request breaks a rule."""
        raise NotImplementedError

    def _tools(self, body):
        """Return the name and schema of each entry in `tools`."""
        raise NotImplementedError

    def _additions(self, body):
        """Return the name and schema of each tool added along the way."""
        return []

    def _texts(self, body):
        """Yield the texts of user messages and tool results."""
        raise NotImplementedError

    def _prompt(self, body):
        """Return the `tools`, `system` and `messages`, without the differences that a cache ignores."""
        raise NotImplementedError

    def _reply(self, body, text, calls):
        raise NotImplementedError

    def _events(self, reply):
        """Yield a reply as server-sent events."""
        raise NotImplementedError

    def _error(self, status, message):
        raise NotImplementedError
