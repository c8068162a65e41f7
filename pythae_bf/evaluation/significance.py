"""Whether a latent is real: whether its scores follow what the features share beyond chance.

A linear factor analysis of the data gives the shared directions, whatever the model is. So the test
trains nothing, needs no held-out rows, and means the same for every model and checkpoint.
"""

from dataclasses import replace

import numpy as np
from scipy import fft, linalg
from scipy.special import ndtr

from pythae_bf.api import FloatArray, Rows
from pythae_bf.stats import (
    WINSOR_LIMIT,
    FactorModel,
    Moments,
    WideTable,
    WorkingTable,
    closures,
    effective_rows,
    standardised,
)
from pythae_bf.stats.factor_model import tracy_widom_tail

LEAST_P = 1e-4
"""No smaller p-value is reported, since it would rest on a fitted tail alone."""

_FEWEST_ROWS, _MOST_PIXELS = 6, 1000
# The surrogates get so many operations. If those allow too few, the Tracy-Widom law stands in.
_WORK, _DRAWS = 3e9, (19, 199)
_PAIR_SHARE = 0.2
"""The part of the error rate that goes to the test of a direction's two leading features."""
_NEW_VARIANCE = 0.05
"""With less variance of its own, a latent is a combination of stronger ones."""


def p_values(scores: FloatArray, rows: Rows, conditional: bool) -> FloatArray:
    """For each column of `scores`, strongest first, the chance that noise would show as much.

    Each is credited only with what the stronger ones leave. Dependent rows are tested both as they
    are and whitened, with Bonferroni's correction.
    """
    rows, limit = rows if conditional else replace(rows, conditions=None), WINSOR_LIMIT
    if rows.is_image:  # Evenly spaced pixels say as much.
        pixels = rows.flat()[:, :: -(-len(rows.features) // _MOST_PIXELS)]
        rows = replace(Rows.from_array(pixels), design=rows.design, conditions=rows.conditions)
    elif rows.columns is not None and rows.columns.is_count_matrix:
        wide = WideTable.of(rows)
        rows, scores, limit = wide.without_depth(), scores[wide.positions], WideTable.LIMIT
    table = WorkingTable.of(_with_log_shares(rows), limit=limit)
    if len(table.x) < _FEWEST_ROWS or len(table.features) < 2:
        return np.ones(scores.shape[1])
    scores, views = standardised(scores[table.positions].astype(float)), Moments.views(table)
    return (len(views) * np.min([_test(view, scores) for view in views], axis=0)).clip(LEAST_P, 1)


def held_out_p_values(explained: FloatArray, rows: Rows) -> FloatArray:
    """Markov's bound on the chance that a latent would explain so much of rows that it never saw.

    Of unrelated features, one number can hold about as much variance as the largest has. This finds
    what no linear direction shows, such as the shape of a sprite that may lie anywhere.
    """
    design, is_counts = rows.design, rows.columns is not None and rows.columns.is_count_matrix
    if design.dependence or design.ties or is_counts or rows.conditions is not None:
        return np.ones(len(explained))
    variances = next(rows.chunks()).flat().var(axis=0)
    largest = variances.max() / variances.sum().clip(1e-30)
    return (largest / explained.clip(1e-12)).clip(LEAST_P, 1)


def _test(moments: Moments, scores: FloatArray) -> FloatArray:
    x, latents = moments.x, scores.shape[1]
    # A wide table has directions without end, so they are not counted.
    found = FactorModel.counted(moments, 0.05, 2 * latents + 10) if moments.paired else None
    count = min(latents + 10 * (found is None), (x.shape[1] + 1) // 2, len(x) // 3)
    # A direction that only just fails the count must get its p-value too.
    if found is None or found.loadings.shape[1] < count:
        found = FactorModel.fit(moments, count, found, likelihood=True, tolerance=1e-3)
    # Each direction's loadings in the residual correlations that the earlier directions leave.
    squares = found.loadings**2
    squares = squares / (1 - squares.cumsum(axis=1) + squares).clip(1e-6)
    size = squares.sum(axis=0)
    shared = size - (squares**2).sum(axis=0) / size.clip(1e-12)
    # Each earlier direction has taken a degree of freedom, which counts where rows are few.
    freedom = max(len(x) - 1 - moments.table.spent, 1)
    shared *= (1 - np.arange(len(shared)) / freedom).clip(0)

    overlaps, places = _overlaps(moments, found.components(moments), shared, scores)
    # With more features than rows, any other direction has an eigenvalue above 1 too.
    others = (1 - overlaps.sum(axis=1)).clip(0) * max(x.shape[1] / freedom - 1, 0)
    whole = _tail(1 + overlaps @ shared + others, moments)
    if moments.table.rows.design.series is not None:  # Any two cycles of like length would pass.
        return whole[places]
    pairs = np.where(overlaps > 0.5, _pair_tail(squares, x), 1).min(axis=1, initial=1)
    return np.minimum(whole / (1 - _PAIR_SHARE), pairs / _PAIR_SHARE)[places]


def _overlaps(
    moments: Moments, components: FloatArray, shared: FloatArray, scores: FloatArray
) -> tuple[FloatArray, list[int]]:
    """(latents, directions): the share of each latent's own part that lies along each direction.

    That part may be a cubic of its scores, since features can follow a curve. The second result
    gives for each latent the one whose test decides: itself, unless it has no part of its own.
    """
    taken, overlaps, places = np.zeros((len(scores), 0)), [], list[int]()
    for k, z in enumerate(scores.T):
        powers = standardised(z.clip(-WINSOR_LIMIT, WINSOR_LIMIT)[:, None] ** [2, 3])
        terms = moments.uncorrelated(np.column_stack([z, powers]))
        terms /= np.linalg.norm(terms, axis=0).clip(1e-12)
        terms -= taken @ (taken.T @ terms)
        is_new = terms[:, 0] @ terms[:, 0] > _NEW_VARIANCE
        places.append(k if is_new or not places else places[-1])
        basis = linalg.orth(terms, 1e-6) if terms.any() else terms[:, :1]
        own = basis @ np.linalg.svd(basis.T @ components * np.sqrt(shared.clip(0)))[0][:, 0]
        overlaps.append((own @ components) ** 2)
        taken = np.column_stack([taken, own]) if is_new else taken
    return np.array(overlaps), places


def _tail(eigenvalues: FloatArray, moments: Moments) -> FloatArray:
    """The chance that the strongest direction of unrelated features has so large an eigenvalue.

    The null is the wild bootstrap: each value's sign is drawn anew. For dependent rows those are
    cosine coefficients, so each column keeps its spectrum and each group its likeness.
    """
    x, rng = moments.x, np.random.default_rng(0)
    (rows, size), side = x.shape, min(x.shape)
    # The mean and the conditions have taken degrees of freedom from the data, not from the null.
    eigenvalues = 1 + (eigenvalues - 1) * (1 - (1 + moments.table.spent) / rows)
    if (draws := int(_WORK // (rows * size * (side + 200) + 10 * side**3))) < _DRAWS[0]:
        return tracy_widom_tail(eigenvalues, min(effective_rows(x), rows), size)

    def largest(table: FloatArray) -> float:
        products = table @ table.T if rows < size else table.T @ table
        return float(linalg.eigvalsh(products, subset_by_index=[side - 1] * 2)[0])

    count = min(draws, _DRAWS[1])
    signs = (2 * rng.integers(2, size=x.shape, dtype=np.int8) - 1 for _ in range(count))
    null = np.array([largest(x * own) for own in signs])
    if moments.table.rows.design.series is not None:
        # Cycles of like length keep in step by chance, which only shifts in time can show.
        series, times = fft.idct(x, axis=0, norm="ortho"), np.arange(rows)[:, None]
        shifts = ((times + rng.integers(rows, size=size)) % rows for _ in range(count))
        null = np.maximum(null, [largest(np.take_along_axis(series, own, 0)) for own in shifts])
    # Past the last draw, the law of maxima with the same moments takes over.
    scale = max(null.std(ddof=1), 1e-12) * np.sqrt(6) / np.pi
    gumbel = -np.expm1(-np.exp(-((eigenvalues - null.mean()) / scale + np.euler_gamma).clip(-5)))
    passed = (null[:, None] >= eigenvalues - 1e-5).sum(axis=0)
    return np.minimum((passed + 1) / (len(null) + 1), np.where(passed, 1, gumbel))


def _pair_tail(squares: FloatArray, x: FloatArray) -> FloatArray:
    """For each direction, the chance that any two features correlate as its leading two do.

    A factor of three features among thousands has no large eigenvalue.
    """
    first, second = np.argsort(-squares, axis=0)[:2]
    places = np.arange(squares.shape[1])
    correlations = np.sqrt(squares[first, places] * squares[second, places])
    errors = np.linalg.norm(x[:, first] * x[:, second], axis=0).clip(len(x) ** -0.5)
    return len(squares) * (len(squares) - 1) * ndtr(-correlations / errors)


def _with_log_shares(rows: Rows) -> Rows:
    """Only the log-ratios of unrelated shares are unrelated, whatever the model was given."""
    if (columns := rows.columns) is None or not (sets := closures(rows)):
        return rows
    x = rows.flat().copy()
    for parts, units in sets:
        values = columns.take(parts.tolist()).to_units(x[:, parts].astype(float))
        # Scores that were centred on their row's mean add up to a constant too, and need no log.
        if not columns.logged[parts[0]] and values.min() > -1e-4 * values.max():
            least = values[values > 1e-6 * values.max()].min()
            logs = np.log(values.clip(0) + least / 2)
            x[:, parts] = (logs - logs.mean(axis=0)) / units
    return replace(rows, x=x)
