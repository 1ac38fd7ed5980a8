"""What a check can find, and how to put each kind right."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["schema", "description", "twins"]
Severity = Literal["error", "warning"]

HEADINGS: dict[Kind, str] = {
    "schema": "Schemas that a provider would refuse",
    "description": "Missing or useless descriptions",
    "twins": "Tools that cannot be told apart",
}


@dataclass(frozen=True)
class Finding:
    """One fault of one tool or, for `twins`, of a group.

    Attributes:
        severity: An `error` is certain. A `warning` is for a person to judge.
        tools: The ids.
    """

    kind: Kind
    severity: Severity
    tools: list[str]
    problem: str
    fix: str
