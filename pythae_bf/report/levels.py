"""How many factors there could be: the scree plot, and how the levels nest."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pythae_bf._utils.messages import counted
from pythae_bf.report import canvas
from pythae_bf.report.document import Picture
from pythae_bf.report.text import number
from pythae_bf.results.format import FactorLevel, LevelFactor, Results, Scree

CRITERIA = {
    "higher order": "what the narrower factors have in common",
    "scree": "those before the elbow of the scree plot",
    "Kaiser": "those that explain more variance than one feature does",
    "parallel analysis": "those that stand out from noise, and are the main factor of two "
    "features or more",
    "given": "as many as were asked for",
}
_WHY_FEWER = {
    "scree": "The reported factors are those before the plot's steepest fall. The directions after "
    "it are minor, as when two questions are worded alike, and fitting them would break the broad "
    "factors up.",
    "Kaiser": "The reported factors are those that explain more variance than one feature does. "
    "The other directions are real, but smaller than that.",
    "given": "That is the number of factors that was asked for.",
}
_NO_FACTORS = (
    "A direction is not counted as a factor if it is the main factor of too few features, if it "
    "comes from only a few rows, or if it is a curve or a product of other factors."
)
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


def unreported(results: Results) -> str:
    """Why the scree plot has more directions above noise than the study has factors, if it has."""
    count = len(results.informative)
    if results.scree is None or (above := _above_noise(results.scree)) <= count:
        return ""
    at_least = "At least " * (above == len(results.scree.eigenvalues))
    sentences = [
        f"{at_least}{counted(above, 'direction')} {'stands' if above == 1 else 'stand'} out from "
        f"noise, and the report has {counted(count, 'factor')}."
    ]
    failed = sum(latent.verdict in ("noise", "artefact") for latent in results.latents)
    if failed:
        sentences.append(f"The model fitted {failed} more, which did not pass the tests.")
    if above > count + failed:
        fitted = next((one.criterion for one in results.levels if one.factors[0].latent), "")
        sentences.append(_WHY_FEWER.get(fitted, _NO_FACTORS))
    return " ".join(sentences)


def _above_noise(scree: Scree) -> int:
    return int(np.argmin(np.append(scree.eigenvalues > scree.null, False)))


def scree_figure(scree: Scree, counts: list[int]) -> Picture:
    """The eigenvalues against what noise would reach, with a line after each supported count."""
    figure, axes = canvas.single_axes("Scree plot: eigenvalues, in units of noise")
    places, kept = np.arange(1, len(scree.eigenvalues) + 1), scree.eigenvalues > 1e-3
    axes.plot(places[kept], scree.eigenvalues[kept], ".-", color=canvas.BLUE, lw=0.8, label="data")
    axes.plot(places, scree.null, "--", color=canvas.ORANGE, lw=1.2, label="noise limit")
    for k, count in enumerate(counts):
        label = None if k else "supported number"
        axes.axvline(count + 0.5, color=canvas.MUTED, lw=0.9, ls=":", label=label)
    axes.set(yscale="log", xlabel="direction")
    low, high = axes.get_ylim()
    steps = (1, 2, 5) if high > 5 * low else (1, 1.2, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=steps if high < 300 * low else (1,)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    canvas.add_legend(axes)
    above = _above_noise(scree)
    largest = number(scree.eigenvalues[0], 2)
    return canvas.finish(figure, f"Scree plot: {above} above noise, the largest being {largest}")
