"""What a rotation did to a checkpoint, as text and as a figure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pythae_bf._utils.messages import counted
from pythae_bf.api import FloatArray, IntArray
from pythae_bf.report import canvas, images
from pythae_bf.report.text import LONGEST_NAME, fixed, in_prose, percent, shortened

_LEADING = 4
_MOST_FEATURES, _MOST_NAMED, _LINES_ACROSS = 120, 40, 30
_MOST_MAPS = 12


@dataclass(frozen=True)
class Associations:
    """One model's FVH-LT."""

    matrix: FloatArray
    """(latents, features)."""
    in_use: IntArray
    lssi: float


@dataclass(frozen=True)
class BeforeAndAfter:
    title: str
    features: Sequence[str]
    shape: tuple[int, ...]
    before: Associations
    after: Associations
    targets: Mapping[str, tuple[int, float]]
    folded: bool
    sd_error: float | None
    keeps_prior: bool

    def text(self) -> str:
        lines = [f"{self.title}."]
        if not len(self.after.in_use):
            return f"{lines[0]}\nThe model uses no latent on this data, so nothing has changed.\n"
        if np.array_equal(self.before.matrix, self.after.matrix) and not self.targets:
            return (
                f"{lines[0]}\nNo rotation gives clearly simpler factors, so nothing has changed.\n"
            )
        for word, own in self._stages().items():
            in_use = counted(len(own.in_use), "latent")
            lines += ["", f"{word}: LSSI {fixed(own.lssi)}, with {in_use} in use."]
            lines += [f"  z{k + 1}: {self._leading(own.matrix[k])}" for k in own.in_use]
        lines += [""] * bool(self.targets) + [
            f"z{k + 1} correlates with its target {name} at {fixed(fit)}."
            for name, (k, fit) in self.targets.items()
        ]
        return "\n".join([*lines, "", *self._caveats(), ""])

    def figure(self) -> bytes:
        """The two matrices, one above the other, as a PNG file."""
        if len(self.shape) == 3:
            maps = [
                (f"{word}: z{k + 1}", own.matrix[k])
                for word, own in self._stages().items()
                for k in (own.in_use if len(own.in_use) else [0])[:_MOST_MAPS]
            ]
            return images.pixel_maps(maps, [*self.shape], "FVH-LT before and after", set()).png
        order = self._feature_order()
        lines = min(max(_LINES_ACROSS // len(order), 1), 4)
        names = [canvas.drawable(self.features[j], 48, f"feature {j + 1}", lines) for j in order]
        names = names if len(names) <= _MOST_NAMED else []
        width, below = 6.0, 0.15 + 0.075 * max(canvas.widest(names), 2)
        heights = [min(0.22 * max(len(own.in_use), 1), 3.5) for own in self._stages().values()]
        figure = canvas.new_figure(top := below + sum(heights) + 0.9, width + 0.6)
        for (word, own), height in zip(self._stages().items(), heights, strict=True):
            latents = own.in_use if len(own.in_use) else [0]
            canvas.write(figure, 0.5, top - 0.25, f"{word}: LSSI {fixed(own.lssi)}", weight="bold")
            axes = canvas.add_axes(figure, 0.5, top := top - 0.45 - height, width, height)
            axes.imshow(own.matrix[latents][:, order], canvas.STRENGTH, vmin=0, aspect="auto")
            axes.set_axis_off()
            for place, k in [*enumerate(latents)][:: 1 + len(latents) // 25]:
                middle = top + height * (1 - (place + 0.5) / len(latents))
                canvas.write(figure, 0.44, middle, f"z{k + 1}", ha="right")
        for place, name in enumerate(names):
            across = 0.5 + width * (place + 0.5) / len(names)
            canvas.write(figure, across, below - 0.06, name, rotation=90, ha="center", va="top")
        if not names:
            label = f"{counted(len(order), 'feature')}, in the same order in both"
            canvas.write(
                figure, 0.5 + width / 2, below - 0.16, label, ha="center", color=canvas.MUTED
            )
        return canvas.finish(figure, "FVH-LT before and after the rotation").png

    def _stages(self) -> dict[str, Associations]:
        return {"Before": self.before, "After": self.after}

    def _feature_order(self) -> IntArray:
        """The features that respond most, grouped by their leading latent after the rotation."""
        matrix = self.after.matrix
        kept = np.argsort(-matrix.max(axis=0), kind="stable")[:_MOST_FEATURES]
        return kept[np.argsort(matrix[:, kept].argmax(axis=0), kind="stable")]

    def _leading(self, row: FloatArray) -> str:
        strong = np.argsort(-row, kind="stable")[: int((row >= row.max() / 4).sum())]
        if len(self.shape) == 3:
            return f"changes {percent(len(strong) / len(row))} of the image"
        return in_prose((shortened(self.features[j], LONGEST_NAME) for j in strong), _LEADING)

    def _caveats(self) -> Iterator[str]:
        yield "Reconstructions from the posterior mean are the same as before."
        yield (
            "The rotation is in the weights, and the checkpoint opens as the original does."
            if self.folded
            else "The rotation could not be merged into a linear layer, so the networks were "
            "wrapped and saved as new pickles."
        )
        if self.sd_error is not None:
            error = f", and are off by {percent(self.sd_error)} on average" * (self.sd_error > 1e-3)
            yield (
                "The rotated latents' posteriors are correlated, which a Pythae model cannot "
                f"represent. Only their standard deviations are kept{error}."
            )
        if not self.keeps_prior:
            yield (
                "The rotation is oblique, so the prior's latents now correlate. Generating in "
                "pythae-bf allows for that, and Pythae's NormalSampler does not."
            )
        yield "Further training would move the axes again."
