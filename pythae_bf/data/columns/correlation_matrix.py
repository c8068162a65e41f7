"""A matrix of correlations in place of rows: noticing it, and making rows that have just those."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pythae_bf.api import FloatArray
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.formats.frames import read_frame
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table
from pythae_bf.notices import Notice, advise

_FEWEST_FEATURES = 3
_ROUNDING = 0.011


def stand_in(table: Table, inferred: dict[str, str], options: DataOptions) -> Table | None:
    """Normal rows with exactly the correlations that `table` holds. None if it holds rows."""
    names, matrix = _correlations(table, inferred) or ([], None)
    if (rows := options.observations) is None and matrix is None:
        return None
    if rows is None:
        raise DataError(
            f"{table.source} is a correlation or covariance matrix of {len(names):,} variables, "
            "and has no observations. Pass the table from which it was computed.",
            advise(
                "Or give the number of observations behind the matrix with {}.", observations=None
            ),
            advise("If its rows are observations after all, pass {}.", as_is=True),
        )
    if matrix is None:
        raise DataError(
            f"data.observations needs a matrix of correlations, and {table.source} is not one. "
            "Such a matrix is square and symmetric, or has one half empty."
        )
    if rows <= len(names):
        raise DataError(
            f"data.observations: {len(names):,} variables need more than {rows} observations. "
            "Check the number."
        )
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, 1)
    if np.isnan(matrix).any():
        first, second = (names[j] for j in np.argwhere(np.isnan(matrix))[0])
        raise DataError(f"{table.source} lacks the correlation of {first!r} and {second!r}.")
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    if values[0] < -_ROUNDING * np.sqrt(len(names)):
        raise DataError(
            f"{table.source} is not a valid correlation matrix, because it has a negative "
            f"eigenvalue ({values[0]:.2f}). Look for a typing error, such as a lost minus sign."
        )
    limits.check_size(table.source, rows, len(names))
    quantiles = np.tile(ndtri((np.arange(rows) + 0.5) / rows)[:, None], len(names))
    left, _, right = np.linalg.svd(np.random.default_rng(0).permuted(quantiles, axis=0), False)
    x = left @ right @ (vectors * np.sqrt(rows * values.clip(0)) @ vectors.T)
    made = read_frame(pd.DataFrame(x, columns=names), table.source, DataOptions())
    finding = (
        f"The data was a correlation matrix of {rows:,} observations, so there are no scores. "
        "Sampling error was estimated from simulated normal data with exactly these correlations."
    )
    made.steps = [*table.steps, Notice(finding, code="correlation_matrix")]
    return made


def _correlations(table: Table, inferred: dict[str, str]) -> tuple[list[str], FloatArray] | None:
    names = [name for name in table.names if name in table.numeric and name not in inferred]
    # Means and standard deviations may stand beside the matrix, or below it.
    own = [] if table.ids is None or len(table) > len(names) + 3 else [*map(str, table.ids)]
    rows = [i for i, name in enumerate(own) if name in table.numeric]
    is_named = len(rows) >= max(_FEWEST_FEATURES, len(table) - 3)
    if is_named and (len(rows) == len(table) or len(names) != len(table)):
        names = [own[i] for i in rows]
    elif len(names) == len(table) >= _FEWEST_FEATURES:
        rows = [*range(len(table))]
    else:
        return None
    if hasattr(table.numbers, "toarray"):
        return None
    columns = [table.numeric[name] for name in names]
    diagonal = table.numbers[rows, columns]
    is_unit = np.isclose(diagonal, 1).all() or (is_named and np.isnan(diagonal).all())
    if not (is_unit or (is_named and (diagonal > 0).all())):
        return None
    matrix = table.numbers[np.ix_(rows, columns)].astype(float)
    matrix = matrix if is_unit else matrix / np.sqrt(np.outer(diagonal, diagonal))
    is_mirrored = not (np.abs(matrix - matrix.T) > _ROUNDING).any()  # or one half is empty
    in_range = not (np.abs(matrix) > 1 + _ROUNDING).any() and (np.abs(matrix % 1) > 0).any()
    return (names, matrix) if is_mirrored and in_range else None
