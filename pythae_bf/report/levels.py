"""How many factors there could be: the scree plot, and how the levels nest."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pythae_bf.report import canvas
from pythae_bf.report.document import Picture
from pythae_bf.report.text import number
from pythae_bf.results.format import FactorLevel, LevelFactor, Scree

CRITERIA = {
    "higher order": "what the narrower factors have in common",
    "scree": "up to the elbow of the scree plot",
    "Kaiser": "all that hold more variance than one feature does",
    "parallel analysis": "those that stand out from noise, and lead two features or more",
    "given": "as many as were asked for",
}
# Under this correlation a factor is not shown as part of a broader one.
_NESTED = 0.3


@dataclass(frozen=True)
class Branch:
    """A factor, and the narrower ones that belong to it."""

    factor: LevelFactor
    count: int
    """The number of factors on its level."""
    children: list["Branch"]


def nesting(levels: list[FactorLevel]) -> list[Branch]:
    """The broadest factors, and then the narrower ones that belong to none."""
    below: list[Branch] = []
    loose: list[Branch] = []
    for level in reversed(levels):
        nested = [b for b in below if (b.factor.correlation or 0) >= _NESTED]
        loose = [b for b in below if (b.factor.correlation or 0) < _NESTED] + loose
        nested.sort(key=lambda branch: -(branch.factor.correlation or 0))
        below = [
            Branch(factor, len(level.factors), [b for b in nested if b.factor.parent == k])
            for k, factor in enumerate(level.factors)
        ]
    return below + loose


def scree_figure(scree: Scree, counts: list[int]) -> Picture:
    """The eigenvalues against what noise would reach, with a line after each supported count."""
    figure, axes = canvas.single_axes("Scree plot: eigenvalues, in units of noise")
    places, kept = np.arange(1, len(scree.eigenvalues) + 1), scree.eigenvalues > 1e-3
    axes.plot(places[kept], scree.eigenvalues[kept], ".-", color=canvas.BLUE, lw=0.8, label="data")
    axes.plot(places, scree.null, "--", color=canvas.ORANGE, lw=1.2, label="most from noise")
    for k, count in enumerate(counts):
        label = None if k else "supported count"
        axes.axvline(count + 0.5, color=canvas.MUTED, lw=0.9, ls=":", label=label)
    axes.set(yscale="log", xlabel="direction")
    low, high = axes.get_ylim()
    steps = (1, 2, 5) if high > 5 * low else (1, 1.2, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=steps if high < 300 * low else (1,)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    canvas.add_legend(axes)
    above = int(np.argmin(np.append(scree.eigenvalues > scree.null, False)))
    largest = number(scree.eigenvalues[0], 2)
    return canvas.finish(figure, f"Scree plot: {above} above noise, the largest being {largest}")
