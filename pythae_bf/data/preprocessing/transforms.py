"""Choosing logarithms for skewed columns and for shares."""

import numpy as np

from pythae_bf._utils.messages import listed
from pythae_bf.api import FloatArray, IntArray, Notice
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import column_range, dense_columns
from pythae_bf.io.stores import subset
from pythae_bf.notices import advise

_SKEWED = 2.0
"""How many times as far the 95th percentile lies from the median as the 5th does."""
_JUDGED_ROWS, _JUDGED_COLUMNS, _FEWEST_ROWS = 20_000, 50, 20


def log_units(dataset: Dataset) -> tuple[dict[str, float], list[Notice]]:
    """The c of log(1 + x / c) for each feature that is to be logged, and what to say of that."""
    names, values = np.array(dataset.features), dataset.values
    given = {*dataset.logged, *dataset.types, *dataset.recognised, *dataset.indicators}
    free = ~np.isin(names, [*given]) & (column_range(values)[0] >= 0)
    if len(dataset) < _FEWEST_ROWS or not free.any():
        return {}, []
    sample = subset(values, slice(None, None, -(-len(dataset) // _JUDGED_ROWS)))
    units, least = np.hstack([_units(block.astype(float)) for _, block in dense_columns(sample)])
    sets = (list(tie.features) for tie in dataset.design.ties if tie.kind == "shares")
    shares = np.array([j for parts in sets if free[parts].all() for j in parts], int)
    units[~free], units[shares] = np.inf, np.inf
    judged = np.setdiff1d(np.flatnonzero(free), [*shares, *dataset.design.derived])
    if not _logs_fit_better(sample, judged, units):
        units[:] = np.inf
    skewed, units[shares] = np.flatnonzero(np.isfinite(units)), least[shares]
    sentences = [
        (
            skewed,
            "The skewed features {} were analysed as log(1 + x / c), with c chosen to make each "
            "one symmetric.",
        ),
        (shares, "The shares {} were analysed as centred log-ratios."),
    ]
    advice = advise("To analyse them untransformed, pass {}.", transform=False)
    said = [
        Notice(text.format(listed(own := names[j].tolist())), advice, code="logs", columns=own)
        for j, text in sentences
        if len(j)
    ]
    return {str(names[j]): float(f"{units[j]:.3g}") for j in sorted([*skewed, *shares])}, said


def _units(x: FloatArray) -> FloatArray:
    """Per column, the c that makes its quantiles symmetric (inf if they nearly are), and the least.

    Where there are zeros, a smaller c would set them far apart from all other values.
    """
    ranked, known = np.sort(x, axis=0), (~np.isnan(x)).sum(axis=0)  # NaN comes last
    zeros = (x <= 0).sum(axis=0)
    points = [*np.outer([0.05, 0.5, 0.95], known - 1), zeros + 0.05 * (known - zeros)]
    places = np.array(points).round().astype(int).clip(0, len(x) - 1)
    low, median, high, small = np.take_along_axis(ranked, places, axis=0)
    least = np.fmax(np.where(zeros > 0, small, small / 100), np.finfo(np.float32).tiny)
    with np.errstate(all="ignore"):
        symmetric = np.fmax((median**2 - low * high) / (low + high - 2 * median), least)
    return np.array([np.where(high - median > _SKEWED * (median - low), symmetric, np.inf), least])


def _logs_fit_better(sample: FloatArray, columns: IntArray, units: FloatArray) -> bool:
    """Whether a multivariate normal is likelier with the logarithms (Box and Cox, 1964).

    A skewed factor skews its features too, as in spectra, and logarithms would bend their lines.
    """
    if not np.isfinite(units[columns]).any():
        return False
    count = min(len(columns), _JUDGED_COLUMNS, sample.shape[0] // 3)
    columns = columns[np.argsort(units[columns] == np.inf, kind="stable")]  # the skewed come first
    columns = columns[np.linspace(0, len(columns) - 1, count).round().astype(int)]
    x, units = np.asarray(sample[:][:, columns], float), units[columns]
    x, logged = np.where(np.isnan(x), np.nanmedian(x, axis=0), x), np.isfinite(units)
    y = x.copy()
    y[:, logged] = np.log(x[:, logged] + units[logged])

    def volume(cells: FloatArray) -> float:
        covariance = np.atleast_2d(np.cov(cells[:, x.std(axis=0) > 0].T))
        return np.linalg.slogdet(covariance + 1e-9 * np.diag(covariance.diagonal()))[1] / 2

    jacobian = -y[:, logged & (x.std(axis=0) > 0)].mean(axis=0).sum()
    return bool(jacobian - volume(y) > -volume(x))
