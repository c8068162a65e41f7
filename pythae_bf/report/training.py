"""Training curves: each term of the loss, against its set point, and each weight that moves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture
from pythae_bf.report.text import measure_title, number

_NAMES = {"loss": "Total loss", "kl": "KL", "tc": "Total correlation"}
_NOT_TERMS = ("epoch", "learning_rate")
_MONITORED = "monitor_"
_MOST_TERMS = 10
_MOST_POINTS = 400
_WEIGHT_HEIGHT = 1.05


def training_figures(histories: Mapping[str, pd.DataFrame], gallery: Gallery) -> list[Picture]:
    """A figure for each term that is ever other than 0, with a line per seed."""
    frames = [frame.select_dtypes("number") for frame in histories.values()]
    frames = [frame for frame in frames if len(frame) and "epoch" in frame]
    if max(map(len, frames), default=0) < 2:  # One epoch makes no curve.
        return []
    terms = [
        column
        for column in dict.fromkeys(column for frame in frames for column in frame)
        if column not in _NOT_TERMS
        and not column.startswith(("test_", "validation_"))
        and not column.endswith(("_weight", "_target"))
        and any(curve.any() or column.startswith(_MONITORED) for curve in _curves(frames, column))
    ]
    scores = [term for term in terms if term.startswith(_MONITORED)]
    shown = [term for term in terms if term not in scores][:_MOST_TERMS] + scores[:_MOST_TERMS]
    return [gallery.keep(f"training_{term}", _figure(frames, term)) for term in shown]


def _thinned(curve: pd.Series) -> pd.Series:
    curve = curve[np.isfinite(curve)]
    rows = np.linspace(0, len(curve) - 1, min(len(curve), _MOST_POINTS))
    return curve.iloc[rows.round().astype(int)]


def _curves(frames: list[pd.DataFrame], column: str) -> list[pd.Series]:
    """A column by epoch, for each seed that logged it."""
    curves = [_thinned(frame.set_index("epoch")[column]) for frame in frames if column in frame]
    return [curve for curve in curves if len(curve)]


def _figure(frames: list[pd.DataFrame], term: str) -> Picture:
    """A term against its set point, above a panel for its weight if that ever moves."""
    name = _NAMES.get(term) or canvas.drawable(term.replace("_", " ").capitalize(), 30, "Term")
    if term.startswith(_MONITORED):
        name = canvas.drawable(measure_title(term.removeprefix(_MONITORED)), 40, "Score")
    weights = _curves(frames, f"{term}_weight")
    below = _WEIGHT_HEIGHT if any(curve.nunique() > 1 for curve in weights) else 0
    figure, axes = canvas.single_axes(name, 2.3 + below, below)
    lines = {
        "test rows": (f"test_{term}", canvas.ORANGE, "-"),
        "validation rows": (f"validation_{term}", canvas.PURPLE, "-"),
        "training rows": (term, canvas.BLUE, "-"),
        "set point": (f"{term}_target", canvas.INK, "--"),
    }
    endings = [
        _draw(axes, curves, label, colour, dashes)
        for label, (column, colour, dashes) in lines.items()
        if (curves := _curves(frames, column))
    ]
    if not term.startswith(_MONITORED):
        _clip_early_epochs(axes)
    if len(endings) > 1:
        canvas.add_legend(axes)
    if below:
        epochs = axes.get_xlim()
        axes.set_xticks([])
        axes = canvas.add_axes(figure, 0.62, 0.45, canvas.WIDTH - 0.75, below - 0.3)
        endings.append(_draw(axes, weights, "weight", canvas.TEAL, "-"))
        axes.set_xlim(epochs)
        canvas.write(figure, 0.62, below + 0.26, "its weight in the loss", color=canvas.TEAL)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set_xlabel("epoch")
    return canvas.finish(figure, f"{name} by epoch. At the end: {', '.join(endings)}")


def _draw(axes: Axes, curves: list[pd.Series], label: str, colour: str, dashes: str) -> str:
    """Draw a line per seed, and say where they end on average."""
    for seed, curve in enumerate(curves):
        axes.plot(
            curve.index.to_numpy(),
            curve.to_numpy(),
            color=colour,
            linestyle=dashes,
            linewidth=1.1,
            alpha=1 if len(curves) == 1 else 0.6,
            marker="o" if len(curve) < 4 else "",
            markersize=3,
            label=None if seed else label,
        )
    return f"{label} {number(float(np.mean([curve.iloc[-1] for curve in curves])))}"


def _clip_early_epochs(axes: Axes) -> None:
    """Let a huge first loss run off the top, where it would flatten the rest of the curve."""
    curves = [np.asarray(line.get_ydata(), dtype=float) for line in axes.lines]
    later = np.concatenate([curve[len(curve) // 20 :] for curve in curves])
    if np.ptp(later) > 0 and axes.get_ylim()[1] > later.max() + 3 * np.ptp(later):
        lowest = min(curve.min() for curve in curves)
        axes.set_ylim(lowest - 0.1 * np.ptp(later), later.max() + np.ptp(later))
