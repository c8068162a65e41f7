"""The true factors that a score can use, and the gap that several scores share."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import Codes, FloatArray, IntArray, Rows, Skipped

_FEWEST_ROWS = 8


@dataclass(frozen=True)
class GroundTruth:
    """The factors that vary, on the rows where all of them are known.

    `values` is (rows, factors). `rows` and `columns` are their positions among those given.
    """

    names: tuple[str, ...]
    values: FloatArray
    discrete: tuple[bool, ...]
    rows: IntArray
    columns: IntArray

    @classmethod
    def of(cls, rows: Rows, *, fewest: int = 1, max_rows: int | None = None) -> "GroundTruth":
        """Raises `Skipped` unless at least `fewest` factors vary."""
        factors = rows.factors
        if factors is None:
            raise Skipped("it needs true factors. Name their columns in data.factors.")
        values = np.asarray(factors.values, dtype=np.float64)
        finite = np.isfinite(values)
        recorded = finite.any(axis=0)
        known = np.flatnonzero(finite[:, recorded].all(axis=1))[:max_rows]
        if len(known) < _FEWEST_ROWS:
            raise Skipped(
                f"it needs {_FEWEST_ROWS} rows with all true factors known, and found {len(known)}."
            )
        varying = np.flatnonzero(recorded & (values[known] != values[known[0]]).any(axis=0))
        if len(varying) < fewest:
            raise Skipped(
                f"it needs {fewest} or more true factors that vary, and found {len(varying)}."
            )
        return cls(
            tuple(factors.names[j] for j in varying),
            values[np.ix_(known, varying)],
            tuple(factors.discrete[j] for j in varying),
            known,
            varying,
        )

    def means(self, codes: Codes) -> FloatArray:
        """The posterior means of the same rows, (rows, latents)."""
        return codes.mean[self.rows].astype(np.float64)

    def details(self) -> dict[str, object]:
        return {"rows": len(self.rows), "factors": list(self.names)}


def top_two_gap(scores: FloatArray) -> FloatArray:
    """Each column's largest entry less its second. A lone latent's runner-up scores 0."""
    ordered = np.sort(scores, axis=0)
    return ordered[-1] - (ordered[-2] if len(ordered) > 1 else 0)
