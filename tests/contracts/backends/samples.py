"""Tools, and a selector that embeds as the `make` fixture's catalogs do."""

import itertools

import pytest

from tests.models.counting import Counting
from toolpickr_integrations import Catalog, Tool, ToolSelector

_VERBS = ["create", "delete", "list", "update", "export", "archive", "approve", "merge", "scan", "tag"]
_THINGS = [
    "invoice",
    "bucket",
    "cluster",
    "payroll",
    "badge",
    "sensor",
    "parcel",
    "lesson",
    "recipe",
    "lease",
]


def crowd(count):
    """Look-alike tools, a hundred to a namespace."""
    names = ((f"team{n}", verb, thing) for n in itertools.count() for thing in _THINGS for verb in _VERBS)
    return [
        Tool(name=f"{verb}_{thing}", namespace=team, description=f"{verb} the {thing} records of {team}.")
        for team, verb, thing in itertools.islice(names, count)
    ]


def selector_of(catalog, **options):
    own = {"embedder": Counting()} if type(catalog) is Catalog else {}
    return ToolSelector(catalog, **{"cache_dir": None, **own, **options})


def assert_alike(found, expected):
    """The same tools, except where scores tie. Scores are near: a database's are weighed among candidates."""
    scores = [match.score for match in expected]
    assert [match.score for match in found] == pytest.approx(scores, abs=0.005), [
        [(m.tool.id, m.signals) for m in each] for each in (found, expected)
    ]
    for match, other in zip(found, expected, strict=True):
        tied = sum(abs(score - other.score) < 1e-4 for score in scores) > 1
        assert match.tool.id == other.tool.id or tied
