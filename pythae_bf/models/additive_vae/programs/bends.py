"""The components that only bend a program: where it is strong, its square is a component too."""

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.stats import negentropy

PREDICTED = 0.3
"""Of a bend, a quadratic in the earlier components explains this share or more."""
_CONTINUOUS = 0.1
"""In nats. Kinds of cell predict each other too, but their scores are further from normal."""
_WEAKER = 0.5
"""A bend has less than this share of its program's variance. Skewed programs of like strength
predict each other's components in part."""
_ROWS_PER_TERM, _MOST_PROGRAMS, _MOST_ROWS = 10, 15, 3000


def bend_shares(components: FloatArray) -> FloatArray:
    """For each component, the share of it that is a curve of continuous earlier ones."""
    white = (components / components.std(axis=0).clip(1e-9))[:_MOST_ROWS].astype(float)
    shares, rows = np.zeros(white.shape[1]), len(white)
    most = min(_MOST_PROGRAMS, int(np.sqrt(2 * rows / _ROWS_PER_TERM)))
    variances = components.var(axis=0)
    for k in range(1, len(shares)):
        is_program = (shares[:k] < PREDICTED) & (_WEAKER * variances[:k] > variances[k])
        if not (earlier := white[:, np.flatnonzero(is_program)[:most]]).size:
            continue
        first, second = np.triu_indices(earlier.shape[1])
        terms = np.column_stack([earlier[:, first] * earlier[:, second], earlier, np.ones(rows)])
        weights = np.linalg.lstsq(terms.T @ terms, terms.T @ white[:, k], None)[0]
        form = np.zeros((earlier.shape[1],) * 2)
        form[first, second] = weights[: len(first)]
        sizes, axes = np.linalg.eigh(form + form.T)
        if negentropy(earlier @ axes[:, np.abs(sizes).argmax()]) < _CONTINUOUS:
            shares[k] = 1 - (white[:, k] - terms @ weights).var() * rows / (rows - len(weights))
    return shares
