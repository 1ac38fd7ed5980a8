"""Which rule let a tool in or kept it out. To know, the pipeline is run again with one rule lifted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._support.forking import cached_property
from .._support.tables import percent
from ..errors import InvalidToolError
from ..messages.conversation import Event, turn_ends
from ..ranking.foresight.traits import traits
from ..schema.formats.layouts import check_well_formed
from ..tools.tool import Tool
from .delivery.lists import with_results
from .explanation import Standing
from .pipeline import tool_list
from .reasons import Reason
from .view import View
from .worth import worthwhile

_UNLIMITED = 10**9
_REASONS = {
    "pinned": "It is in always.",
    "whole": "The allowed tools are so few that all are sent.",
    "named": "A message names it.",
    "ranked": "It is among the best matches for a request.",
    "planned": "It matches a step of the plan that the user agreed to.",
    "foreseen": "It is likely enough to be needed, for its {size}.",
    "prerequisite": "A tool that is offered requires it.",
    "searched": "The model found it with the search tool.",
    "called": "The conversation has called it.",
}


class Verdict(NamedTuple):
    rule: str
    reason: str
    advice: Sequence[str] = ()


@dataclass(frozen=True)
class Trial:
    """One tool and one conversation, under one selector's settings."""

    view: View
    events: Sequence[Event]
    tool: Tool

    @cached_property
    def offered(self) -> dict[str, Reason]:
        """The tools that the model would see. No event is published."""
        listed = tool_list(self.view, self.events).visible
        return {tool.id: tool.reason for tool in with_results(self.view, self.events, listed)}

    @property
    def succeeds(self) -> bool:
        return self.tool.id in self.offered

    def changed(self, **settings: Any) -> "Trial":
        """The same with other attributes of the selector, its ranker or its policy. The index is shared."""
        selector = self.view.selector._sharing()
        for name, value in settings.items():
            if hasattr(selector._ranker, name):
                selector._ranker = replace(selector._ranker, **{name: value})
            elif hasattr(selector.policy, name):
                selector._policy = replace(selector.policy, **{name: value})
            else:
                setattr(selector, name, value)
        view = View(selector, self.view.context)
        view.snapshot = self.view.snapshot  # The catalog may be changing.
        view.whole = self.view.whole  # Else lifting `min_score` could send a small catalog whole.
        return replace(self, view=view)


def barred(trial: Trial) -> Verdict | None:
    """The rule by which the tool is not even ranked, if there is one."""
    view, tool = trial.view, trial.tool
    if view.scope is not None and tool.namespace not in view.scope:
        advice = f"Add {tool.namespace!r} to namespaces, or pass the context of a caller who has it."
        return Verdict("namespaces", "Its namespace is not one of this caller's.", [advice])
    if not view._may_run(tool):
        advice = "Pass the context of a caller who may use it, or change allow. An exception in allow denies."
        return Verdict("allow", "allow denies it to this caller.", [advice])
    try:
        if not view.keep(tool):
            check_well_formed(tool.id, tool.parameters)
    except InvalidToolError as error:
        return Verdict("schema", "Its schema is malformed, and would fail the whole request.", [str(error)])
    return None


def let_in(trial: Trial) -> Verdict:
    """What first brought an offered tool into the conversation."""
    rule = trial.offered[trial.tool.id]
    return Verdict(rule, _REASONS[rule].format(size=_size(trial)))


def left_out(trial: Trial, own: Standing) -> Verdict:
    """Why an allowed tool is not offered."""
    if not turn_ends(trial.events):
        return Verdict("no request", "No user message asks for anything.", ["Add one, or put it in always."])
    verdict = next(_obstacles(trial, own))
    return verdict._replace(advice=[*verdict.advice, *_remedies(trial, own)])


def _obstacles(trial: Trial, own: Standing) -> Iterator[Verdict]:
    """First the rules without which the tool would be offered, and then what is weak about the tool."""
    view, events, selector = trial.view, trial.events, trial.view.selector
    if own.id in (tool.id for tool in tool_list(view, events, may_freeze=False).tools):
        reason = "The list froze at an earlier reply. From then on, the model has to search for more."
        yield Verdict("frozen", reason, ["Use providers.Conversation or the middleware, which can add it."])
    if selector.min_score is not None and own.score is not None and own.score < selector.min_score:
        helps = trial.changed(min_score=None).succeeds
        yield Verdict(
            "min_score",
            f"Its score of {own.score:.3f} is under min_score={selector.min_score}.",
            ["Lower min_score to under that, or leave it out."] if helps else [],
        )
    if selector._ranker.filters and trial.changed(filters=()).succeeds:
        yield Verdict("navigator", "The navigator does not reach it.", ["Leave out navigator, or widen it."])
    for option in ("token_budget", "max_sticky"):
        if trial.changed(**{option: _UNLIMITED}).succeeds:
            reason = (
                f"Too little of {option}={getattr(view.policy, option):,} is left for its {_size(trial)}."
            )
            yield Verdict("budget", reason, [f"Raise {option} in BindingPolicy."])
    if selector._k is None and own.id in worthwhile(view, events, view.foresee(events), trial.offered):
        reason = (
            "It is worth its size now, but a list that is rebuilt grows only after some rounds of results."
        )
        yield Verdict(
            "later", reason, ["Use providers.Conversation or the middleware, which add it at once."]
        )
    if own.score is None:
        advice = [] if selector._scoring.encoder else ["Use an embedder, which also matches by meaning."]
        yield Verdict("no match", "Nothing in the request matches it.", advice)
    if selector._k:
        helps = bool(own.rank and own.rank > selector._k and trial.changed(_k=own.rank).succeeds)
        reason = f"Other tools take the k={selector._k} places."
        yield Verdict("k", reason, [f"Raise k to {own.rank}."] if helps else [])
    chance = "very small" if own.chance is None else percent(own.chance)
    yield Verdict("size", f"Its chance of being needed is {chance}, which is not worth its {_size(trial)}.")


def _remedies(trial: Trial, own: Standing) -> Iterator[str]:
    if not trial.tool.description.strip():
        yield "Give it a description."
    if own.rank != 1:
        yield "Add the words that users say to its description, or such requests to its examples."
        yield f"Teach the selector: learn([(request, [{own.id!r}])]), or learn(runs)."
    yield "If every call needs it, put it in always."


def _size(trial: Trial) -> str:
    return f"{traits(trial.tool).tokens:,} tokens"
