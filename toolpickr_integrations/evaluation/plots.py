"""Recall against k or against tokens, and searches against cost."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Literal

from .._support.text import printable
from ..errors import needs_extra
from .results import Result, counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_curves(results: Mapping[str, Result], x: Literal["k", "tokens"], ax: "Axes | None") -> "Axes":
    """A line for each retriever, with a marker at its k."""
    ax = _axes(ax)
    from matplotlib import ticker

    lines, labels = [], []
    markers = cycle("osD^vP")
    for label, result in results.items():
        if curve := result.curve:
            xs, ys = ([point[name] for point in curve] for name in (x, "recall"))
            lines += ax.plot(xs, ys, marker=next(markers), markevery=[min(result.k or 1, len(curve)) - 1])
        elif result.outcomes is None and x == "tokens":
            lines += ax.plot([result.figures["tokens"] or 0], [1], "*", color="black", markersize=11)
        elif result.outcomes is None:
            lines.append(ax.axhline(1, color="black", linestyle=":", linewidth=1))
        else:
            continue
        labels.append(printable(label))
    if x == "k":
        ax.set_xlabel("Tools selected (k)")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    else:
        ax.set_xlabel("Tokens of the selected tools, per request")
        _scale_for_tokens(ax)
    ax.set_ylabel("Recall")
    ax.grid(alpha=0.3)
    for text in ax.legend(
        lines, labels, loc="lower right", title=f"Markers: k = {counts(results)}"
    ).get_texts():
        text.set_parse_math(False)
    return ax


def plot_searches(figures: Mapping[str, Mapping[str, float]], ax: "Axes | None") -> "Axes":
    """A point for each way of offering tools. The best is nearest the lower left corner."""
    ax = _axes(ax)
    for (label, point), marker in zip(figures.items(), cycle("*so")):
        ax.plot(point["billed"], point["searches"], marker, markersize=11, alpha=0.8, label=label)
    billed = [max(point["billed"], 1) for point in figures.values()]
    _scale_for_tokens(ax)
    ax.set_xlim(min(billed) / 2, max(billed) * 2)
    most = max(1.0, *(point["searches"] for point in figures.values()))
    ax.set_ylim(-0.06 * most, 1.12 * most)
    ax.set_xlabel("Input tokens billed under a prompt cache, per run")
    ax.set_ylabel("Searches (extra model calls), per run")
    ax.grid(alpha=0.3)
    ax.legend(markerscale=0.7)
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    with needs_extra("notebooks"):
        from matplotlib import pyplot

    return pyplot.subplots(figsize=(6, 4), layout="constrained")[1] if ax is None else ax


def _scale_for_tokens(ax: "Axes") -> None:
    from matplotlib import ticker

    ax.set_xscale("log")  # The whole catalog is often a hundred times a selection.
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
