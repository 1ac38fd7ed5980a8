"""Finding out how one tool fares for a request. The pipeline is asked, and none of its rules is repeated."""

import re
from collections.abc import Sequence
from itertools import chain, islice, takewhile
from typing import TYPE_CHECKING, Any

from ..errors import ConfigurationError
from ..messages.conversation import Event, Request, dialogue
from ..ranking.protocols import Match, Search
from ..ranking.request.plan import plan_texts
from ..ranking.scorers.learned import example_requests
from ..ranking.scoring import word_scores
from ..ranking.text.documents import name_text, parameter_text, summary_text
from ..ranking.text.words import split_identifiers, terms
from ..tools.access import Among
from ..tools.tool import Tool
from .explain_rules import Trial, Verdict, barred, left_out, let_in
from .explanation import Explanation, Standing
from .view import View

if TYPE_CHECKING:
    from .selector import ToolSelector

_RIVALS = 5
_DATABASE_DEPTH = 200  # Tools that are ranked if the catalog is not in memory, so that it is not all read.
_WORDS = 300  # Of a request. Each is scored alone.
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")  # All but spaces and ASCII punctuation.
_TERMS_OF_A_WORD = 3  # As of "YouTube". More come from a phrase in a script without spaces.


def explain(selector: "ToolSelector", request: Request, name: str | Tool, context: Any) -> Explanation:
    """See `ToolSelector.explain`."""
    if not isinstance(name, (str, Tool)):
        raise ConfigurationError(f"Give the tool's name or id, not a {type(name).__name__}.")
    view, failed = View(selector, context), selector._scoring.failures.count
    tool = view.snapshot.resolve(name if isinstance(name, str) else name.id, view._may_run)
    trial = Trial(view, view.read(request), tool)
    if verdict := barred(trial):
        return _explanation(Standing(tool.id, False, None, None, {}, None), verdict)

    plain = trial.changed(min_score=None, filters=())
    ranking = _ranking(plain)
    chances = {each.tool.id: each.chance for each in plain.view.foresee(trial.events)}

    def standing(tool_id: str, rank: int | None, match: Match | None) -> Standing:
        score, signals = (match.score, dict(match.signals)) if match else (None, {})
        return Standing(tool_id, tool_id in trial.offered, rank, score, signals, chances.get(tool_id))

    above = list(takewhile(lambda match: match.tool.id != tool.id, ranking))
    alone = View(plain.view.selector, context, Among({tool.id}))
    if len(above) < len(ranking):
        own = standing(tool.id, len(above) + 1, ranking[len(above)])
    else:
        own = standing(tool.id, None, next(iter(alone.select(trial.events)), None))
    verdict = let_in(trial) if own.offered else left_out(trial, own)
    if selector._scoring.failures.count != failed:
        verdict = verdict._replace(
            reason=f"{verdict.reason} A model failed, and this is the ranking without it."
        )
    rivals = [standing(match.tool.id, rank, match) for rank, match in enumerate(above[:_RIVALS], 1)]
    if not own.offered:  # After a call, the likeliest take the places, however they rank.
        rivals += [
            standing(match.tool.id, rank, match)
            for rank, match in enumerate(ranking, 1)
            if rank > len(rivals)
            and match.tool.id in trial.offered
            and chances.get(match.tool.id, 0) > (own.chance or 0)
        ]
    return _explanation(
        own,
        verdict,
        _matched_words(alone, trial.events, tool, own),
        _indexed(tool),
        rivals[:_RIVALS],
    )


def _explanation(
    own: Standing,
    verdict: Verdict,
    words: dict[str, list[str]] | None = None,
    indexed: dict[str, str] | None = None,
    rivals: Sequence[Standing] = (),
) -> Explanation:
    return Explanation(
        **vars(own),
        rule=verdict.rule,
        reason=verdict.reason,
        words=words or {},
        indexed=indexed or {},
        rivals=list(rivals),
        advice=list(verdict.advice),
    )


def _ranking(trial: Trial) -> list[Match]:
    """The allowed tools, best first. A reranker sees only as many as it always does."""
    selector = trial.view.selector
    depth = len(trial.view.snapshot.tools) if selector.catalog.in_memory else _DATABASE_DEPTH
    ranker = selector._ranker
    reranked = (
        trial.view.select(trial.events, max(selector.k, ranker.rerank_depth)) if ranker.reranker else ()
    )
    rest = trial.changed(reranker=None).view.select(trial.events, depth)
    seen = {match.tool.id for match in reranked}
    return [*reranked, *(match for match in rest if match.tool.id not in seen)]


def _indexed(tool: Tool) -> dict[str, str]:
    texts = {
        "name": name_text(tool),
        "description": summary_text(tool),
        "parameters": parameter_text(tool),
        "examples": "\n".join(example_requests(tool)),
    }
    return {part: text for part, text in texts.items() if text.strip()}


def _matched_words(alone: View, events: Sequence[Event], tool: Tool, own: Standing) -> dict[str, list[str]]:
    """The request's words that the tool's texts have, or that BM25 takes for a slip of one that they have."""
    ranker, said = alone.selector._ranker, dialogue(events)
    if (plan := plan_texts(said, ranker.scoring.weights)) is None:
        return {}
    looks_back = not own.signals.keys().isdisjoint(("history", "question"))
    text = " ".join(chain(*plan.texts()) if looks_back else (part.text for part in plan.turns[0].parts))
    parts = {part: set(terms(text)) for part, text in _indexed(tool).items()}
    index = next(ranker.indexes.widening(Search(said, alone.snapshot, 1, alone.keep, alone.scope), plan))
    found = {}
    for word in islice(dict.fromkeys(_WORD.findall(split_identifiers(text))), _WORDS):
        stems = terms(word)
        if places := [part for part, known in parts.items() if known.intersection(stems)]:
            shared = (stem for stem in dict.fromkeys(stems) if any(stem in known for known in parts.values()))
            found[word.lower() if len(stems) <= _TERMS_OF_A_WORD else " ".join(shared)] = places
        elif word_scores(word, index, ranker.scoring)[index.columns([tool.id])].any():
            found[word.lower()] = ["a typo away"]
    return found
