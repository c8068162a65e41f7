"""Noticing a factor that is the depth of counts, in data that were logged or normalised."""

import numpy as np
from scipy.stats import rankdata

from pythae_bf._utils.messages import listed
from pythae_bf.api import FloatArray, Rows, row_correlations
from pythae_bf.results.format import Results

_FEWEST_FEATURES = 30
_JUDGED_CELLS, _FEWEST_ROWS = 2_000_000, 200
_ZERO_SHARE = 0.2
# Half of the variance of the ranks.
_FOLLOWS = 0.7


def depth_warning(results: Results, rows: Rows, scores: FloatArray) -> list[str]:
    """A sentence on the factors whose `scores`, (rows, latents), follow the depth of `rows`.

    Scaling a row leaves its zeros in place, so the number of features above their lowest value
    still shows its depth. Logarithms of deep counts have few zeros, and their mean shows it.
    """
    features = len(rows.features)
    if rows.is_image or features < _FEWEST_FEATURES or len(results.data.types) * 2 > features:
        return []
    rows = rows.take(slice(max(_FEWEST_ROWS, _JUDGED_CELLS // features)))
    columns, x = rows.columns, rows.flat()
    if columns is None or not results.informative:
        return []
    if sum(kind in ("binary", "ordinal") for kind in columns.recognised) * 2 > features:
        return []  # the lowest answer of a scale is no zero count
    detected = x > x.min(axis=0)
    if detected.mean() < 1 - _ZERO_SHARE:
        depth, measure = detected.sum(axis=1), "how many features are above zero in a row"
    elif all(columns.logged) and all(columns.whole):
        depth, measure = x.mean(axis=1), "the total of a row"
    else:
        return []
    ranks = rankdata(scores[: len(x), results.informative], axis=0)
    follows = np.abs(np.nan_to_num(row_correlations(ranks.T, rankdata(depth)[None])))[:, 0]
    names = [results.latents[k].name for k in np.array(results.informative)[follows > _FOLLOWS]]
    if not names:
        return []
    return [
        f"{listed(names)} follow{'s' * (len(names) == 1)} {measure} (rank correlation "
        f"{follows.max():.2f}). In counts that is depth, which normalising does not remove. Given "
        "the raw counts, without --log, the default model takes depth out."
    ]
