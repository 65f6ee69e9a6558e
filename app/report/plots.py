"""The report's plots, as inline SVG. Names are drawn as text, and never parsed as mathematics."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from app.report.costs import Cost
from app.report.findings import Curve
from app.wording import figure, percent, printable

BLUE, ORANGE, GREY = "#1f63b5", "#d2691e", "#8b95a1"
COLOURS = [BLUE, ORANGE, "#2b8a63", "#8a56b8"]
WIDTH = 8.6  # inches
LONGEST_LABEL = 26
LEGEND_BELOW: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, -0.22), "borderpad": 0}
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bicplan",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


@dataclass(slots=True)
class _Canvas:
    axes: list[Axes]
    svg: str = ""


@contextmanager
def _canvas(height: float, columns: int = 1, *, sharey: bool = False) -> Iterator[_Canvas]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser brings the fonts
        drawing = Figure(figsize=(WIDTH, height), layout="constrained")
        canvas = _Canvas(list(drawing.subplots(1, columns, sharey=sharey, squeeze=False)[0]))
        yield canvas
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        drawing.savefig(text := io.StringIO(), format="svg", metadata=blank)
        canvas.svg = text.getvalue()[text.getvalue().index("<svg") :]


def _label(name: str) -> str:
    text, half = printable(name), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def _tick(value: float, _: object = None) -> str:
    return (
        figure(value) if abs(value) < 1e6 else f"{value:.3g}".replace("e+0", "e").replace("+", "")
    )


def _power(exponent: float, _: object = None) -> str:
    """Plots hold logarithms themselves, since shares and rounds outrun a double's range."""
    return _tick(10**exponent) if abs(exponent) < 300 else f"1e{exponent:.0f}"


def _log_axis(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(_power))


def _scaled(axis: Axis, values: Sequence[float], logarithmic: bool) -> list[float]:
    if logarithmic:
        _log_axis(axis)
        return [math.log10(max(value, 1)) for value in values]
    axis.set_major_locator(MaxNLocator(5, integer=True))
    axis.set_major_formatter(FuncFormatter(_tick))
    return list(values)


def _wide(values: Sequence[float]) -> bool:
    """Whether the values need a logarithmic scale."""
    return max(values) > 50 * min((value for value in values if value > 0), default=1)


def _bars(axes: Axes, names: list[str], rounds: list[float], colours: list[str]) -> None:
    lengths = _scaled(axes.xaxis, rounds, _wide(rounds))
    bars = axes.barh(range(len(names)), lengths, color=colours, height=0.62)
    axes.bar_label(bars, [figure(count) for count in rounds], padding=4)
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.set(xlim=(0, 1.36 * max(*lengths, 1)), ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("rounds (logarithmic scale)" if _wide(rounds) else "rounds")
    axes.tick_params(axis="y", length=0)


def comparison(rounds: dict[str, float]) -> str:
    """The lower bound, the plan, and the other method if it has a plan."""
    with _canvas(0.6 + 0.36 * len(rounds)) as canvas:
        colours = [GREY, BLUE, ORANGE][: len(rounds)]
        _bars(canvas.axes[0], list(rounds), list(rounds.values()), colours)
    return canvas.svg


def item_costs(rows: Sequence[Cost], regrets: Mapping[str, float]) -> str:
    """An item's regret is how far its best action trails under the prior."""
    with _canvas(0.9 + 0.28 * len(rows), 2, sharey=True) as canvas:
        left, right = canvas.axes
        _bars(left, [row.name for row in rows], [round(row.rounds, 0) for row in rows], [BLUE])
        left.set_title("What it costs")
        for place, row in enumerate(rows):
            low, high = (row.prior_mean + sign * 2 * row.prior_deviation for sign in (-1, 1))
            right.plot([max(low, 0), min(high, 1)], [place, place], color=GREY)
            right.plot(row.prior_mean, place, "o", color=BLUE, markersize=4.5)
            right.plot(row.prior_mean + regrets[row.name], place, "|", color=ORANGE, markersize=13)
        right.xaxis.set_major_locator(MaxNLocator(5))
        right.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: percent(round(rate, 12))))
        right.set(title="Prior, and mean to beat (orange)")
        right.set_xlabel("success rate ± 2 deviations")
        right.tick_params(axis="y", length=0)
    return canvas.svg


def growth(coverage: Sequence[Curve], spreads: Sequence[Curve]) -> str:
    with _canvas(3.4, 2 if spreads else 1) as canvas:
        left, right = canvas.axes[0], canvas.axes[-1]
        logarithmic = _wide(coverage[0].rounds)
        for curve, style in zip(coverage, ["-", "--"], strict=True):
            rounds = _scaled(left.xaxis, curve.rounds, logarithmic)
            colour = BLUE if style == "-" else ORANGE
            left.step(rounds, curve.heights, style, where="post", color=colour, label=curve.name)
        left.set_xlim(left=max(rounds[1] - 0.5, 0) if logarithmic else 0)
        left.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        left.set(title="Items covered in every run", xlabel="round", ylabel="items")
        left.legend(**LEGEND_BELOW)
        if spreads:
            _spreads(right, spreads)
    return canvas.svg


def _spreads(axes: Axes, curves: Sequence[Curve]) -> None:
    logarithmic = _wide([count for curve in curves for count in curve.rounds])
    lines = []
    for curve, colour in zip(curves, COLOURS, strict=False):
        rounds = _scaled(axes.xaxis, curve.rounds, logarithmic)
        lines += axes.plot(rounds, curve.heights, ".-", color=colour, markersize=3, linewidth=1.2)
    lowest = min(-1.0, *(h for curve in curves for h in curve.heights if math.isfinite(h)))
    axes.set_ylim(1.05 * lowest, -0.05 * lowest)
    _log_axis(axes.yaxis)
    axes.set(title="Least chance that an item has been explored", xlabel="rounds into its stage")
    legend = axes.legend(lines, ["name"] * len(lines), **LEGEND_BELOW)
    for text, curve in zip(legend.get_texts(), curves, strict=False):
        text.set_text(_label(curve.name))  # `legend` itself hides labels that start with _


def slack_curve(rounds: dict[float, float], own: float) -> str:
    """Rounds by slack, with the plan's own slack in its colour."""
    with _canvas(0.6 + 0.3 * len(rounds)) as canvas:
        names = [f"slack {figure(slack)}" if slack else "no slack" for slack in rounds]
        colours = [BLUE if slack == own else GREY for slack in rounds]
        _bars(canvas.axes[0], names, list(rounds.values()), colours)
    return canvas.svg
