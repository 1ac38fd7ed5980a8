"""Every accuracy figure in docs/benchmarks.md: python -m benchmarks.accuracy DATA [SECTION ...]"""

import argparse
import json
import random
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.labelled import LabelledSet, markdown_table, recall
from benchmarks.peers.sets import SETS
from benchmarks.scenarios import SCENARIOS, SMALL_TALK
from benchmarks.stuffing import stuffed_tools
from toolpickr_integrations.evaluation import Case
from toolpickr_integrations.models.loading import UNTUNED_EMBEDDER
from toolpickr_integrations.ranking.rerank import CrossEncoderReranker
from toolpickr_integrations.ranking.weights import Weights

Figures = Iterator[tuple[str, float]]
SAMPLE = 200
RERANK_SAMPLE = 100
FLOORS = Path(__file__).with_name("floors.json")
ABLATIONS = {
    "without clauses": Weights(clause=0),
    "without phrases": Weights(best_phrase=0),
    "without coverage": Weights(name_coverage=0, summary_coverage=0),
    "without typo correction": Weights(typo=0),
}


def headline(data: LabelledSet) -> Figures:
    """Recall at 5"""
    yield "ours", recall(data.default, data.latest)


def untuned(data: LabelledSet) -> Figures:
    """Recall at 5, with the model that ours was tuned from"""
    yield "ours, with the untuned model", recall(data.selector(embedder=UNTUNED_EMBEDDER), data.latest)


def ablations(data: LabelledSet) -> Figures:
    """Recall at 5, with one part left out"""
    for name in ("dense", "bm25"):
        yield f"{name} alone", recall(data.selector(scorers=[name]), data.latest)
    for label, weights in ABLATIONS.items():
        yield label, recall(data.selector(weights=weights), data.latest)


def wording(data: LabelledSet) -> Figures:
    """Recall lost to the way in which a request comes"""
    cases, others = data.latest[:SAMPLE], [case.query for case in data.latest[SAMPLE:]]
    plain = recall(data.default, cases)
    for label, wrap in SCENARIOS.items():
        rng = random.Random(0)
        conversations = [wrap(case.query, others, rng) for case in cases]
        wrapped = [
            replace(case, query=messages[-1]["content"], history=tuple(messages[:-1]))
            for case, messages in zip(cases, conversations, strict=True)
        ]
        yield label, plain - recall(data.default, wrapped)


def typos(data: LabelledSet) -> Figures:
    """Recall at 5 on mistyped requests"""
    rng = random.Random(0)
    cases = [
        replace(case, query=SCENARIOS["typos"](case.query, [], rng)[-1]["content"])
        for case in data.latest[:SAMPLE]
    ]
    yield "with typo correction", recall(data.default, cases)
    yield "without", recall(data.selector(weights=Weights(typo=0)), cases)


def history(data: LabelledSet) -> Figures:
    """Recall at 5, given earlier turns and their calls"""
    if not any(case.history for case in data.cases):
        return
    yield "latest turn alone", recall(data.default, data.latest)
    yield "whole history", recall(data.default, data.cases)


def usage(data: LabelledSet) -> Figures:
    """Recall at 5 after learning, and recall lost by the fifth of the tools that were hidden from the log"""
    if not (pairs := data.usage()):
        return
    yield "no usage", recall(data.default, data.latest)
    selector = data.selector()
    for label, count in (("up to 1,000 pairs", 1_000), ("up to 5,000 pairs", 5_000)):
        selector.learn(pairs[:count])
        yield label, recall(selector, data.latest)
    hidden = {tool.id for tool in data.catalog if zlib.crc32(tool.id.encode()) % 5 == 0}
    cases = [replace(c, relevant=tuple(needed)) for c in data.latest if (needed := hidden & {*c.relevant})]
    selector = data.selector()
    selector.learn((request, tools) for request, tools in pairs if hidden.isdisjoint(tools))
    yield "lost by hidden tools", recall(data.default, cases) - recall(selector, cases)


def prerequisites(data: LabelledSet) -> Figures:
    """Recall of the needed tools and all that they depend on"""
    if not any(tool.depends_on for tool in data.catalog):
        return

    def listed(case: Case) -> list[str]:
        """A selection of the first n matches lists their prerequisites in the matches' order."""
        ids: list[str] = []
        for k in range(1, 11):
            if len(ids) < 10:
                selection = data.default.select(case.query, k=k)
                ids = list(dict.fromkeys([*ids, *selection.ids, *(t.id for t in selection.prerequisites)]))
        return ids[:10]

    ways = {
        "first ten matches": lambda case: data.default.select(case.query, k=10).ids,
        "first ten, each match then its prerequisites": listed,
        "bound by default": lambda case: [tool.id for tool in data.default.bind(case.query)],
    }
    cases = data.read("queries.jsonl", "relevant_with_dependencies")
    for label, ids in ways.items():
        yield label, mean(len({*ids(case)} & {*case.relevant}) / len(case.relevant) for case in cases)


def thresholds(data: LabelledSet) -> Figures:
    """What `min_score` costs and what it saves"""
    full = recall(data.default, data.latest)
    selector = data.selector()
    for threshold in (0.2, 0.25, 0.3, 0.35):
        selector.min_score = threshold
        yield f"{threshold}: recall lost", full - recall(selector, data.latest)
        silent = mean(not selector.select(text) for text in SMALL_TALK)
        yield f"{threshold}: small talk left without tools", silent


def stuffing(data: LabelledSet) -> Figures:
    """The share of requests for which one stuffed tool comes first, and among the first five"""
    for label, tool in stuffed_tools(list(data.catalog)).items():
        data.catalog.add(tool)
        selected = [data.default.select(case.query).ids for case in data.latest[:SAMPLE]]
        data.catalog.remove(tool.id)
        yield f"{label}: first", mean(ids[0] == tool.id for ids in selected)
        yield f"{label}: in five", mean(tool.id in ids for ids in selected)


def rerank(data: LabelledSet) -> Figures:
    """Recall at 5 with the cross-encoder over the first 15"""
    cases = data.latest[:RERANK_SAMPLE]
    yield "no reranker", recall(data.default, cases)
    for label, weight in (("blended at 0.01", 0.01), ("blended at 0.03", 0.03), ("replacing", 1e4)):
        reranker = CrossEncoderReranker("cross_encoder/ms-marco-MiniLM-L6-v2", weight)
        yield label, recall(data.selector(reranker=reranker), cases)


SECTIONS = {
    f.__name__: f
    for f in (
        headline,
        untuned,
        ablations,
        wording,
        typos,
        history,
        usage,
        prerequisites,
        thresholds,
        stuffing,
        rerank,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--peers", type=Path, help="the output of benchmarks.peers.accuracy")
    parser.add_argument("--sets", nargs="+", default=SETS, help="measure only these")
    parser.add_argument("--check", action="store_true", help="fail if a figure is worse than floors.json")
    options = parser.parse_args()
    names = [name for name in options.sets if (options.data / name).is_dir()]
    if not names or set(options.sections) - SECTIONS.keys():
        parser.error(f"give a folder with any of {', '.join(options.sets)}, and sections from the list")
    tables: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    peers = json.loads(options.peers.read_text("utf-8"))["recall"] if options.peers else {}
    for name in names:
        data = LabelledSet(options.data / name)
        for section in options.sections or SECTIONS:
            for label, value in SECTIONS[section](data):
                tables[section][label][name] = value
                print(f"{name}, {label}: {value:.4f}", file=sys.stderr, flush=True)
        if name in peers and "headline" in tables:
            lead = tables["headline"]["ours"][name] - max(peers[name].values())
            for label, value in {**peers[name], "lead over the best peer": lead}.items():
                tables["headline"][label][name] = value
    for section, rows in tables.items():
        print(f"\n{SECTIONS[section].__doc__}\n\n{markdown_table(rows)}")
    if options.check and (drops := list(_drops(tables["headline"]["ours"], options.sets))):
        sys.exit("Accuracy dropped:\n" + "\n".join(drops))


def _drops(measured: dict[str, float], names: list[str]) -> Iterator[str]:
    floors = json.loads(FLOORS.read_text("utf-8"))
    for name in names:
        if measured.get(name, 0) < floors[name]:
            yield f"{name}: {measured.get(name, 'not measured')}, below {floors[name]}"


if __name__ == "__main__":
    main()
