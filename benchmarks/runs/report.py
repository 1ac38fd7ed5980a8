"""The figures of all sets, as tables and a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean, geometric_mean

from matplotlib.figure import Figure

from .systems import LEARNED, OURS, Figures

Results = Mapping[str, Mapping[str, Figures]]  # By set, then by system.

_COLUMNS = {
    "finished": ("Runs finished", "{:.0%}"),
    "searches": ("Extra model calls a run", "{:.2f}"),
    "billed": ("Billed input tokens a run", "{:,.0f}"),
}


def overall(results: Results) -> dict[str, Figures]:
    """Each set counts alike. Bills differ tenfold between sets, so theirs is the geometric mean."""
    return {
        system: {
            key: (geometric_mean if key == "billed" else fmean)(
                each[system][key] for each in results.values()
            )
            for key in _COLUMNS
        }
        for system in next(iter(results.values()))
    }


def tables(results: Results) -> Iterator[str]:
    parts = {f"{name}, {each[OURS]['runs']} runs": each for name, each in results.items()}
    for title, systems in {"All sets": overall(results), **parts}.items():
        yield f"| {title} | {' | '.join(heading for heading, _ in _COLUMNS.values())} |\n|---|--:|--:|--:|"
        for system, figures in systems.items():
            cells = (style.format(figures[key]) for key, (_, style) in _COLUMNS.items())
            yield f"| {system} | {' | '.join(cells)} |"
        yield ""


def draw(results: Results, path: Path) -> None:
    systems = overall(results)
    colours = ["#0072B2" if system in (OURS, LEARNED) else "#999999" for system in systems]
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    for axes, (key, (title, style)) in zip(figure.subplots(1, 3, sharey=True), _COLUMNS.items(), strict=True):
        bars = axes.barh(list(systems), [figures[key] for figures in systems.values()], color=colours)
        for bar, figures in zip(bars, systems.values(), strict=True):
            if key != "finished" and figures["finished"] < 1:
                bar.set(facecolor="white", edgecolor=bar.get_facecolor(), hatch="///")
        axes.bar_label(bars, fmt=style, padding=3)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.set(xticks=[], xmargin=0.22, ylim=(len(systems) - 0.4, -0.6))
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    runs = sum(each[OURS]["runs"] for each in results.values())
    figure.supxlabel(
        f"A replay of {runs} recorded runs from {len(results)} sets, with a scripted model and a "
        "modelled prompt cache.\nHatched: some runs lacked a tool, and are billed as if they had gone on.",
        fontsize=9,
        color="#555555",
    )
    figure.savefig(path, dpi=150)
