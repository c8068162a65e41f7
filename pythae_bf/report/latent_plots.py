"""Figures with one mark for each latent: its size, and its posterior."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from pythae_bf.api import FloatArray
from pythae_bf.report import canvas
from pythae_bf.report.document import Picture
from pythae_bf.report.matrices import latent_label
from pythae_bf.report.text import in_prose, number
from pythae_bf.results.format import Results

_MOST_RIDGES = 16
_ALL_LATENTS_UP_TO = 10
_BINS = 40
_DOTS_UP_TO = 40


def size_figure(results: Results, measure: Literal["explained", "kl"]) -> Picture:
    """A bar per latent and a dot per seed, against the noise. A long unused tail is cut off."""
    heading, scale, least_top = {
        "explained": ("Share of the variance explained (%)", 100, 1.0),
        "kl": ("Information per latent (KL, in nats)", 1, 0.2),
    }[measure]
    used = [k for k, latent in enumerate(results.latents) if latent.verdict != "inactive"]
    latents = results.latents[: max(_ALL_LATENTS_UP_TO, max(used, default=0) + 3)]
    means = scale * np.array([getattr(latent, measure).mean for latent in latents])
    positions = np.arange(len(latents))
    chosen = np.isin(positions, results.informative)
    labels = [latent_label(results, k, 32, 2) for k in range(len(latents))]
    longest = canvas.widest(labels)
    below = 0.08 * (longest - 1) if longest > 4 else 0
    figure, axes = canvas.single_axes(heading, 2.6 + below, below)
    for mask, colour, label in ((chosen, "#6fa3d6", "factor"), (~chosen, canvas.FAINT, "other")):
        if mask.any():
            axes.bar(positions[mask], means[mask], 0.75, color=colour, linewidth=0, label=label)
    if len(results.seeds) > 1 and len(latents) <= _DOTS_UP_TO:
        values = scale * np.array([getattr(seed, measure)[positions] for seed in results.seeds])
        across = positions + np.linspace(-0.2, 0.2, len(values))[:, None]
        axes.plot(across.ravel(), values.ravel(), ".", color=canvas.INK, ms=3, label="one seed")
    levels = {k: results.latents[k].noise_level for k in used}
    if measure == "explained" and levels and None not in levels.values():
        middle, heights = np.array(used), scale * np.array([*levels.values()])
        axes.hlines(heights, middle - 0.45, middle + 0.45, canvas.ORANGE, label="threshold")
    # Where latents have p-values, the shuffled fits set no threshold that a factor has to pass.
    elif (
        not results.null_test
        and (reference := getattr(results.noise_reference, measure, None)) is not None
    ):
        best = scale * np.nanmax(reference)
        axes.axhline(best, color=canvas.ORANGE, ls="--", lw=1.2, label="best in shuffled data")

    top = max(axes.get_ylim()[1], least_top)
    axes.set_ylim(min(0, axes.dataLim.y0) - 0.03 * top, top)
    ticks = positions[:: -(-len(positions) // (10 if len(positions) < 100 else 8))]
    axes.set_xticks(ticks, [labels[k] for k in ticks], rotation=90 if below else 0)
    hidden = len(results.latents) - len(latents)
    axes.set_xlabel(f"latent ({hidden} more unused, not drawn)" if hidden else "latent")
    canvas.add_legend(axes)
    bars = (f"{z.name} {number(mean, 2)}" for z, mean in zip(latents, means, strict=True))
    return canvas.finish(figure, f"{heading}: {in_prose(bars)}")


def posterior_figure(results: Results, mean: FloatArray, sd: FloatArray | None) -> Picture:
    """Histograms of the posterior means and standard deviations, both (rows, latents).

    Of many latents, the factors are followed by two others, to show what those look like.
    """
    others = [k for k in range(len(results.latents)) if k not in results.informative]
    if len(results.latents) > _ALL_LATENTS_UP_TO and len(others) > 2:
        others = [others[0], others[-1]]
    shown = results.informative[:_MOST_RIDGES] + others
    colours = [canvas.BLUE if k in results.informative else canvas.MUTED for k in shown]
    labels = [latent_label(results, k, 18, 4) for k in shown]
    height = max(0.3, *(0.17 * len(label.split("\n")) for label in labels)) * max(len(shown), 2)
    figure = canvas.new_figure(height + 0.7)

    def panel(left: float, width: float, heading: str) -> Axes:
        canvas.write(figure, left, height + 0.54, heading, weight="bold")
        axes = canvas.add_axes(figure, left, 0.3, width, height)
        axes.spines["left"].set_visible(False)
        axes.set(ylim=(0.9 - len(shown), 1), yticks=[])
        return axes

    left = max(0.45, 0.12 + 0.075 * canvas.widest(labels))
    axes = panel(
        left,
        (4.45 if sd is None else 2.8) - left,
        "Scores (posterior means)" if left < 0.8 else "Scores",
    )
    low, high = np.percentile(np.nan_to_num(mean[:, shown]), [0.2, 99.8], axis=0)
    # Under a standard normal prior, collapsed scores must not be magnified to look spread out.
    reach = 1e-3 if results.latents[0].kl is None else 2
    _ridges(axes, mean[:, shown], min(low.min(), -reach), max(high.max(), reach), colours)
    axes.set_yticks(0.3 - np.arange(len(shown)), labels)
    axes.tick_params(axis="y", length=0)
    if sd is not None:
        top = max(1.05, float(np.percentile(np.nan_to_num(sd[:, shown]), 99.8)))
        _ridges(panel(3.05, 1.45, "Uncertainty (sd)"), sd[:, shown], 0, top, colours)
    names = in_prose(results.latents[k].name for k in shown)
    return canvas.finish(figure, f"Histograms of the posteriors of {names}")


def scatter_figure(results: Results, mean: FloatArray) -> Picture:
    """The scores, (rows, latents), on the two largest factors."""
    across, up = (latent_label(results, k, 44) for k in results.informative[:2])
    figure = canvas.new_figure(3.0)
    axes = canvas.add_axes(figure, 0.62, 0.45, canvas.WIDTH - 0.75, 2.45)
    axes.plot(*mean[:, results.informative[:2]].T, "o", color=canvas.BLUE, ms=3.5, alpha=0.5, mew=0)
    axes.set(xlabel=across, ylabel=up)
    return canvas.finish(figure, f"Scatter plot of {len(mean):,} scores on {across} and {up}")


def _ridges(axes: Axes, values: FloatArray, low: float, high: float, colours: list[str]) -> None:
    edges = np.linspace(low, high, _BINS + 1)
    for row, (column, colour) in enumerate(zip(values.T, colours, strict=True)):
        counts = np.histogram(column, edges)[0]
        tops = 0.85 * np.append(counts, 0) / max(counts.max(), 1) - row
        axes.fill_between(edges, -row, tops, step="post", color=colour, alpha=0.75, linewidth=0)
    axes.hlines(-np.arange(len(colours)), low, high, color=canvas.FAINT, linewidth=0.5)
    axes.set_xlim(low, high)
