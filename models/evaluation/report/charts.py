"""The report's charts, as SVG. Each is None where the data cannot define it."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from models.classes import CLASSES
from models.evaluation.metrics import Confusion
from models.evaluation.results import ANY_ATTACK, Evaluation
from models.evaluation.tuning import OperatingPoint

# Okabe and Ito's palette, which survives colour blindness.
_COLOURS = dict(zip(CLASSES, ("#009e73", "#d55e00", "#0072b2", "#cc79a7", "#e69f00"), strict=True))
_INK = "#222222"
_PERCENT = FuncFormatter(lambda share, _: f"{share * 100:.6g}%")
_LABEL_PIXELS = (45, 14)
_CALIBRATION_TICKS = (0.00001, 0.001, 0.1, 0.5, 0.9, 0.999, 0.99999)
_CALIBRATION_MARGIN = 0.000001
_NONE = 0.3  # of one connection: where a count of 0 is drawn
_PADDING = 1.5


def roc_chart(evaluation: Evaluation) -> bytes | None:
    if not any(each.roc for each in evaluation.detections.values()):
        return None
    axes = _axes("False-positive rate", "Recall")
    floor = _log_rate_axis(axes, "x", evaluation.confusion.total)
    for name, each in evaluation.detections.items():
        if each.roc is None:
            continue
        curve, colour = each.roc.thinned(1000), _COLOURS.get(name, _INK)
        rates, label = np.maximum(curve.false_positive_rates, floor), f"{name} (AUC {each.roc.auc:.4f})"
        axes.plot(
            rates, curve.recalls, color=colour, label=label, linewidth=2.4 if name == ANY_ATTACK else 1.4
        )
        _mark(axes, max(each.outcomes.false_positive_rate or 0, floor), each.outcomes.recall or 0, colour)
    axes.set_ylim(-0.02, 1.02)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3, frameon=False, fontsize="small")
    return _svg(axes)


def calibration_chart(evaluation: Evaluation) -> bytes:
    axes = _axes("Probability of attack, by the model", "Share that were attacks")
    limits = (_CALIBRATION_MARGIN, 1 - _CALIBRATION_MARGIN)
    shares = np.array([(each.expected_share, each.actual_share) for each in evaluation.calibration])
    points, is_pure = np.clip(shares, *limits), np.isin(shares[:, 1], (0, 1))
    axes.set(xscale="logit", yscale="logit", xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(ticks=_CALIBRATION_TICKS, major_formatter=_PERCENT, minor_locator=NullLocator())
    axes.plot(limits, limits, color="grey", linestyle="--", linewidth=1)
    for chosen, style, fill in ((~is_pure, "o-", _COLOURS["probe"]), (is_pure, "o", "white")):
        axes.plot(*points[chosen].T, style, color=_COLOURS["probe"], markerfacecolor=fill, clip_on=False)
    return _svg(axes)


def trade_off_chart(evaluation: Evaluation, points: Sequence[OperatingPoint]) -> bytes | None:
    now = evaluation.confusion
    if not points or now.false_alarm_rate is None or now.miss_rate is None:
        return None
    axes = _axes("False-alarm rate", "Miss rate")
    floors = _log_rate_axis(axes, "x", now.attack.negatives), _log_rate_axis(axes, "y", now.attack.positives)

    def place(confusion: Confusion) -> tuple[float, float]:
        return max(confusion.false_alarm_rate or 0, floors[0]), max(confusion.miss_rate or 0, floors[1])

    rates = [place(each.confusion) for each in points]
    axes.plot(*np.transpose(rates), color=_COLOURS["probe"], marker=".")
    _mark(axes, *place(now), _INK)
    _label_decades(axes, {each.scale: rate for each, rate in zip(points, rates, strict=True)})
    return _svg(axes)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(6.4, 4.8), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _log_rate_axis(axes: Axes, name: str, connections: int) -> float:
    """Returns the place that stands for a rate of 0, a little inside the edge."""
    floor = _NONE / connections
    axes.set(**{f"{name}scale": "log", f"{name}lim": (floor / _PADDING, _PADDING)})
    decades = [10.0**-power for power in range(len(str(connections)))]
    axis = axes.xaxis if name == "x" else axes.yaxis
    axis.set_ticks([floor, *decades], ["none", *map(_PERCENT, decades)])
    axis.set_minor_locator(NullLocator())
    return floor


def _mark(axes: Axes, x: float, y: float, colour: str) -> None:
    axes.plot(x, y, "o", color=colour, markersize=9, markeredgecolor="white", clip_on=False, zorder=3)


def _label_decades(axes: Axes, rates: dict[float, tuple[float, float]]) -> None:
    """Outwards from the costs in force, leaving out labels that would overlap."""
    taken: list[np.ndarray] = []
    for scale in sorted(rates, key=lambda scale: abs(np.log10(scale))):
        pixel = axes.transData.transform(rates[scale])
        if np.log10(scale) % 1 == 0 and all((abs(pixel - other) > _LABEL_PIXELS).any() for other in taken):
            taken.append(pixel)
            text = f"\N{MULTIPLICATION SIGN}{scale:g}"
            axes.annotate(text, rates[scale], xytext=(4, 7), textcoords="offset points", fontsize="x-small")


def _svg(axes: Axes) -> bytes:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "ids-agent"}):  # the same input gives the same page
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
