"""One labelled set, with selectors over it that share their work."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from toolpickr_integrations import BindingPolicy, Catalog, ToolSelector
from toolpickr_integrations.evaluation import Case, read_cases
from toolpickr_integrations.models.base import Vectors
from toolpickr_integrations.models.minilm import TunedMiniLM


class _Remembering(TunedMiniLM):
    """The default embedder, which embeds a request once however many selectors are asked."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[tuple[str, ...], list[Vectors]] = {}

    def embed_phrases(self, texts: Sequence[str]) -> list[Vectors]:
        if (message := tuple(texts)) not in self._known:
            self._known[message] = super().embed_phrases(texts)
        return self._known[message]


class LabelledSet:
    """`cases` are as given, and `latest` are the same without their earlier turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.catalog = Catalog.from_file(next(folder.glob("tools.jsonl*")))
        self.cases = self.read("queries.jsonl")
        self.latest = [replace(case, history=()) for case in self.cases]
        self._embedder = _Remembering()

    def read(self, name: str, labels: str = "relevant") -> list[Case]:
        return read_cases(self.folder / name, self.catalog, labels=labels)

    def usage(self) -> list[tuple[str, tuple[str, ...]]]:
        cases = self.read("usage.jsonl") if (self.folder / "usage.jsonl").exists() else []
        return [(case.query, case.relevant) for case in cases]

    def selector(self, **options: Any) -> ToolSelector:
        policy = replace(options.pop("policy", BindingPolicy()), strict=True)
        return ToolSelector(self.catalog, policy=policy, **{"embedder": self._embedder, **options})

    @functools.cached_property
    def default(self) -> ToolSelector:
        return self.selector()


def recall(selector: ToolSelector, cases: Sequence[Case]) -> float:
    return mean(len({*selector.select(c.request).ids} & {*c.relevant}) / len(c.relevant) for c in cases)


def markdown_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    """A column per set, and their mean where a row has them all."""
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [["", *names, "Mean"], ["---", *["--:"] * (len(names) + 1)]]
    for label, row in rows.items():
        cells = [f"{row[name]:z.3f}" if name in row else "not run" for name in names]
        lines.append([label, *cells, f"{mean(row.values()):z.3f}" if len(row) == len(names) else ""])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
