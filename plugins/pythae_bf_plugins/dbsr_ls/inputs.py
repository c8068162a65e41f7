"""The features and the latents, as both kinds of DBSR take them."""

import numpy as np

from pythae_bf.api import BoolArray, Codes, FloatArray, Rows, Skipped, UserError
from pythae_bf_plugins.sampling import row_count

_MOST_CELLS = 2**24
_FEWEST_SAMPLED_ROWS = 50


def affordable_rows(rows: Rows, max_rows: int | None) -> int:
    count = row_count(rows, max_rows)
    if count < 2:
        raise Skipped("a regression needs 2 or more rows.")
    affordable = _MOST_CELLS // len(rows.features)
    if max_rows is not None or count <= affordable:
        return count
    if affordable < _FEWEST_SAMPLED_ROWS:
        raise Skipped(
            f"a regression on {len(rows.features):,} features takes too much memory to run by "
            "default. Set the evaluator's max_rows option to run it anyway."
        )
    return affordable


def unit_features(rows: Rows, count: int) -> tuple[FloatArray, int]:
    """The first rows as centred columns of length 1, or 0 if constant; and how many vary."""
    x: FloatArray = np.empty((count, len(rows.features)))
    start = 0
    # Chunk by chunk, so that lazy rows are not held in single precision as well.
    for chunk in rows.take(slice(count)).chunks():
        x[start : start + len(chunk)] = chunk.flat()
        start += len(chunk)
    x = _centred(x)
    lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
    x /= np.where(lengths > 0, lengths, 1)
    return x, int(np.count_nonzero(lengths))


def centred_means(codes: Codes, count: int, title: str) -> FloatArray:
    """The posterior means of the first rows. `title` names the evaluator in an error."""
    means = codes.mean[:count].astype(np.float64)
    if not np.isfinite(means).all():
        raise UserError(f"{title}: the posterior means are not finite. Did training converge?")
    return _centred(means)


def latent_scales(spreads: FloatArray) -> FloatArray:
    """What to divide each latent by so that it spreads like the widest, but 1/2 at least.

    A latent that is out of use still varies a little, often in step with one that is in use.
    Standardised, it would claim that one's features.
    """
    return np.maximum(0.5, spreads / (spreads.max() or 1))


def in_use(spreads: FloatArray) -> BoolArray:
    return spreads > spreads.max() / 10


def explained_when_rescaled(products: FloatArray, sizes: FloatArray) -> float:
    """The sum of squares that fits explain, if each is first given its best scale.

    `products` has each fit's inner product with its target, and `sizes` with itself. A penalty
    shrinks a fit as a whole, which is no loss of what it tells.
    """
    return float((products**2 / np.where(sizes > 0, sizes, np.inf)).sum())


def _centred(values: FloatArray) -> FloatArray:
    """Columns less their means, in place. A constant column becomes exactly 0."""
    values -= values[0].copy()
    values -= values.mean(axis=0)
    return values
