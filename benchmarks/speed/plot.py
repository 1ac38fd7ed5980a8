"""Median select against the size of the catalog."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .bench import GIVEN_OURS, LIMIT, OURS, PEERS
from .targets import Section, shared_medians

_PEER_COLOURS = ("#D55E00", "#009E73", "#CC79A7")
_STYLES = {
    **{peer: {"color": colour, "marker": "o"} for peer, colour in zip(PEERS, _PEER_COLOURS, strict=True)},
    **{
        peer: {"color": colour, "linestyle": "--", "linewidth": 1}
        for peer, colour in zip(GIVEN_OURS, _PEER_COLOURS, strict=True)
    },
    OURS: {"color": "#0072B2", "marker": "o", "linewidth": 3, "label": "toolpickr-integrations"},
    LIMIT: {"color": "grey", "linestyle": ":", "label": "one encoder pass"},
}


def draw(select: Section, path: Path) -> None:
    sets = sorted(select, key=lambda name: select[name]["tools"])
    sizes, medians = [select[name]["tools"] for name in sets], [shared_medians(select[name]) for name in sets]
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for system, style in _STYLES.items():
        if system in medians[0]:
            axes.loglog(sizes, [1000 * row[system] for row in medians], **{"label": system, **style})
    axes.set(
        title="Median time to select tools",
        xlabel="Tools in the catalog (the sets also differ in the length of their requests)",
        ylabel="Milliseconds",
    )
    axes.set_xticks(sizes, [f"{size:,}\n{name}" for size, name in zip(sizes, sets, strict=True)])
    axes.set_xticks([], minor=True)
    axes.yaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
    )
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=150, metadata={"Date": None} if path.suffix == ".svg" else None)
