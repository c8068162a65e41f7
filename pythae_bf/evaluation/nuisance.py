"""Noticing a latent that follows how the rows were measured: their depth, or their gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import first_few, quoted
from pythae_bf.api import Design, FloatArray, Notice, Rows
from pythae_bf.api.columns import COUNT_MATRIX_COLUMNS
from pythae_bf.stats import correlation_sizes, size_factors

_JUDGED_CELLS, _FEWEST_ROWS = 2_000_000, 200
_SURE_FROM = 20
"""In fewer rows, a real factor may follow a nuisance by chance."""
_ZERO_SHARE = 0.2
# Correlations with a nuisance from which a latent gets a warning, and counts as an artefact.
_FOLLOWS, _IS = 0.7, 0.9
_DEPTH = (
    "In sequencing data, that reflects sequencing depth, which normalising does not remove. The "
    "default model adjusts for depth if you give it the raw counts, with no logarithm taken."
)
_RAW_DEPTH = (
    "In sequencing data, that reflects sequencing depth, or a real difference in size, as between "
    "cell types. The default model adjusts for depth. Other models do so if the columns are "
    "declared as counts."
)
_TOTAL = "each row's total count"
_GAPS = "It may reflect which values were measured, rather than the values themselves."


@dataclass(frozen=True)
class Nuisance:
    """What one latent follows."""

    words: str
    advice: str
    correlation: float
    certain: bool
    """Whether it is known to be no property of what was measured."""

    @property
    def is_artefact(self) -> bool:
        return self.certain and self.correlation >= _IS

    def warning(self, latent: str) -> str:
        # The sign is left out, since a latent is flipped after this is measured.
        size = f"absolute correlation {self.correlation:.2f}"
        return f"{latent} follows {self.words} ({size}). {self.advice}"


def nuisances(rows: Rows, scores: FloatArray) -> list[Nuisance | None]:
    """For each column of `scores`, (rows, latents), the nuisance that it follows most closely."""
    found: list[Nuisance | None] = [None] * scores.shape[1]
    if rows.is_image:
        return found
    rows = rows.take(slice(max(_FEWEST_ROWS, _JUDGED_CELLS // len(rows.features))))
    scores = scores[: len(rows)]
    candidates = [*_depth(rows), *_gaps(rows)]
    if not candidates:
        return found
    values = np.array([candidate[0] for candidate in candidates], dtype=float)
    # Rank correlation suits depth, and Pearson's suits an indicator of missingness.
    closeness = np.fmax(
        *(correlation_sizes(scores, values.T, by_rank) for by_rank in (True, False))
    )
    if candidates[0][1] == _TOTAL and len(rows) >= _FEWEST_ROWS:
        # Any function of depth, monotonic or not, has similar values in rows of similar depth.
        z = scores[np.argsort(values[0])]
        alike = correlation_sizes(z[1:], z[:-1]).diagonal()
        closeness[:, 0] = np.fmax(closeness[:, 0], np.sqrt(alike))
    for k, own in enumerate(closeness):
        if own.max() > _FOLLOWS:
            _, words, advice, certain = candidates[own.argmax()]
            found[k] = Nuisance(
                words, advice, float(own.max()), certain and len(rows) >= _SURE_FROM
            )
    return found


def following_the_order(scores: pd.DataFrame, design: Design) -> list[Notice]:
    """A notice of the factors that drift along the file, where its rows count as independent."""
    if design.dependence is not None or len(scores) < _FEWEST_ROWS or scores.empty:
        return []
    z = scores.to_numpy()[: _JUDGED_CELLS // scores.shape[1]]
    names = scores.columns[correlation_sizes(z[1:], z[:-1]).diagonal() > _FOLLOWS**2].tolist()
    finding = (
        f"The scores of {first_few(names, 8)} follow the order of the rows, as in a sorted table "
        "or under a common trend. That alone does not make the rows dependent, so they were tested "
        "as independent."
    )
    return [Notice(finding, code="follows_order")] * bool(names)


def _depth(rows: Rows) -> list[tuple[FloatArray, str, str, bool]]:
    """Scaling a row leaves its zeros in place, so the features above their lowest value show depth.

    Deep counts have few zeros, and their mean shows it.
    """
    columns, features = rows.columns, len(rows.features)
    if columns is None or features < COUNT_MATRIX_COLUMNS:
        return []
    if sum(kind in ("binary", "ordinal") for kind in columns.recognised) * 2 > features:
        return []  # The lowest answer of a rating scale is not a zero count.
    x, found = rows.flat(), []
    values = columns.to_units(x)
    whole = bool((np.abs(values - np.rint(values)) < 1e-3 * (1 + values)).all())
    counts = whole and (all(columns.logged) or columns.is_count_matrix)
    if not counts and columns.recognised.count("count") * 2 > features:
        return []  # These counts have no depth, so their total may be the trait.
    advice = _RAW_DEPTH if counts and not any(columns.logged) else _DEPTH
    if counts:
        found.append((np.log(size_factors(values, values.mean(axis=0))), _TOTAL, advice, True))
    if (detected := x > x.min(axis=0)).mean() < 1 - _ZERO_SHARE:
        words = "how many features are above zero in a row"
        found.append((detected.sum(axis=1), words, advice, counts))
    return found


def _gaps(rows: Rows) -> list[tuple[FloatArray, str, str, bool]]:
    if rows.observed is None:
        return []
    missing = ~np.asarray(rows.observed)
    gappiest = np.argsort(-missing.var(axis=0), kind="stable")[:_FEWEST_ROWS]
    return [(missing.sum(axis=1), "how many values are missing in a row", _GAPS, True)] + [
        (missing[:, j], f"whether {quoted(rows.features[j])} is missing", _GAPS, True)
        for j in gappiest
    ]
