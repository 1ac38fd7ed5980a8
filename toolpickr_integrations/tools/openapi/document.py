"""An OpenAPI document's parts, with the references between them followed."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ..._support.text import shorten
from ...schema.refs import follow_ref

logger = logging.getLogger(__name__)

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
BUNDLE = "Bundle the document into one file, as `redocly bundle` does, or correct the reference"
_MAX_HOPS = 20  # Of references to references. Real documents have two or three.
_MAX_STEPS = 2_000_000  # Bounds the time that shared parts can take. Far above what Microsoft Graph needs.


def is_openapi(value: Mapping[str, Any]) -> bool:
    """Whether this is a document, and not a tool that has a key of that name."""
    return ("openapi" in value or "swagger" in value) and ("paths" in value or "name" not in value)


def expect(value: Any, kind: type, what: str) -> Any:
    """The value, or an empty one for null. Raises ValueError if it is not of that kind, a dict or a list."""
    if not value:
        return kind()
    if not isinstance(value, kind):
        wanted = "a list" if kind is list else "an object"
        raise ValueError(f"{what} is {shorten(repr(value), 60)}; make it {wanted}")
    return value


class Document:
    """Never reads anything but `root`, and never changes that.

    Attributes:
        credentials: The location and the lower-case name of each key in its security schemes.
    """

    def __init__(self, root: Mapping[str, Any]) -> None:
        self.root = root
        self._steps = 0
        self._targets: dict[str, dict[str, Any] | None] = {}
        self._losses: dict[str, dict[str, None]] = defaultdict(dict)
        version = str(root.get("openapi", root.get("swagger")))
        if not re.match(r"[23](\.|$)", version):
            raise ValueError(f"it has the version {shorten(version, 40)!r}. Convert it to 3.1")
        self.is_swagger = version.startswith("2")
        components = expect(root.get("components"), dict, "'components'")
        schemes = root.get("securityDefinitions") or components.get("securitySchemes")
        keys = (self.follow(scheme) for scheme in expect(schemes, dict, "the security schemes").values())
        self.credentials = {
            (str(key.get("in")), str(key["name"]).lower()) for key in keys if key and "name" in key
        }

    def follow(self, node: Any) -> dict[str, Any] | None:
        """The object that `node` is or refers to. None if that is in another file, missing or a cycle."""
        for _ in range(_MAX_HOPS):
            self.step()
            if not isinstance(node, dict):
                break
            if "$ref" not in node:
                return node
            if (target := self.target(str(node["$ref"]))) is None:
                break
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            node = target | siblings if siblings else target
        return None

    def target(self, ref: str) -> dict[str, Any] | None:
        """What one reference points to, if that is an object in this document."""
        if ref not in self._targets:
            found = follow_ref(pointer := {"$ref": ref}, self.root)
            self._targets[ref] = None if found is pointer else found
        return self._targets[ref]

    def step(self) -> None:
        """Count a part that is read. A shared one is read again wherever it is used."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise ValueError(
                f"its references lead to over {_MAX_STEPS:,} parts. Keep only the paths you need"
            )

    def operations(self) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
        """Each method and path, with the operation and the path item around it."""
        for path, entry in expect(self.root.get("paths"), dict, "'paths'").items():
            if str(path).startswith("x-"):
                continue
            where = f"the path {shorten(repr(path), 80)}"
            if (item := self.follow(expect(entry, dict, where))) is None:
                raise ValueError(f"{where} refers to {reference(entry)}, which is not part of it. {BUNDLE}")
            usual = {key: value for key, value in item.items() if str(key).lower() in METHODS}
            for method, value in (usual | expect(item.get("additionalOperations"), dict, where)).items():
                if (operation := self.follow(expect(value, dict, f"{method} of {where}"))) is None:
                    raise ValueError(
                        f"{where} refers to {reference(value)}, which is not part of it. {BUNDLE}"
                    )
                if not re.fullmatch(r"[A-Za-z-]+", str(method)):
                    raise ValueError(f"{where} has {shorten(repr(method), 40)}, which is no HTTP method")
                yield method.upper(), str(path), operation, item

    def base_path(self) -> str:
        """The prefix of every path, where the document gives that apart from any host."""
        servers = self.root.get("servers")
        server = servers[0] if isinstance(servers, list) and servers else None
        path = self.root.get("basePath") or (server.get("url") if isinstance(server, dict) else None)
        return path.rstrip("/") if isinstance(path, str) and re.fullmatch(r"(/[^/{?#]+)+/?", path) else ""

    def lose(self, kind: str, what: str) -> None:
        """Note something that a tool lacks. `kind` is a sentence with a `{}` for the first few."""
        self._losses[kind][what] = None

    def report_losses(self) -> None:
        """One warning of each kind, since a large document may have thousands."""
        for kind, places in self._losses.items():
            more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
            logger.warning("OpenAPI: %s.", kind.format(", ".join(list(places)[:3]) + more))


def reference(node: Mapping[str, Any]) -> str:
    """A `$ref` for a message, without the password or query that a URL may have."""
    return shorten(repr(re.sub(r"(?<=//)[^/]*@|\?[^#]*", "", str(node.get("$ref"))[:2000])), 120)
