"""How many factors to fit: all that stand out from noise, or fewer where many are minor."""

from collections.abc import Callable
from dataclasses import field
from functools import cache, partial

import numpy as np
from pydantic.dataclasses import dataclass

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.products import before_curvature
from pythae_bf.models.additive_vae.factor_analysis.solution import WELL_DEFINED, Solution
from pythae_bf.stats import FactorModel, Moments, WorkingTable

CURVE_ROWS = 1200
"""So many rows are searched for curves."""
_HORN_DRAWS, _HORN_MOST_FEATURES = 100, 100
_CLIFF = 4.0
"""Where more directions pass than can be fitted, a fall of this ratio ends the count."""


@dataclass(frozen=True)
class Plan:
    """What is settled once on all rows, so that seeds differ only in their axes."""

    directions: int
    """How many linear factors are fitted."""
    joins: int = 0
    """How many of the closest pairs of them are parts of a general factor."""
    whitened: bool = False
    """Whether they are fitted to the changes between dependent rows."""
    criterion: str = "given"
    counts: dict[str, int] = field(default_factory=dict)
    """What each criterion gave."""
    eigenvalues: tuple[float, ...] = ()
    edge: tuple[float, ...] = ()
    """What noise would reach at each eigenvalue."""
    converged: bool = True
    straight: bool = False
    """Whether each direction is known to be a factor, and no curve or product of others."""
    independent: bool = False
    """Whether the axes of a wide table's programs are those of ICA, in place of geomin's."""
    bends: int = 0
    """How many further components of a wide table are only the squares of its programs."""


def make_plan(table: WorkingTable, criteria: Criteria, most: int, given: int | None) -> Plan:
    """Count the factors, `most` at most. A `given` number is fitted as it is."""
    if len(table.features) < 2 or len(table.x) < 2 * criteria.fewest_rows:
        return Plan(min(given or 0, len(table.features)))
    fits = [(view, FactorModel.counted(view, criteria.alpha)) for view in Moments.views(table)]
    moments, found = max(fits, key=lambda fit: fit[1].loadings.shape[1])
    solve = cache(partial(Solution.fit, moments, start=found))
    counts, criterion = _levels(moments, found, criteria, solve)
    if criteria.level == "auto" and (table.types == "continuous").all() and counts[criterion] > 1:
        whole = solve(counts[criterion]).unrotated
        scores = moments.table.x[:CURVE_ROWS, moments.features]
        scores = np.linalg.qr(np.nan_to_num(scores) @ whole.loadings)[0]
        sizes = (whole.loadings**2).sum(axis=0)
        if (flat := before_curvature(scores, sizes, criteria.curvature)) < counts[criterion]:
            counts[criterion := "scree"] = flat
    directions = min(given or counts[criterion], most, len(table.features))
    solution = solve(directions)
    if (above := solve(counts[criterion]).higher_order()) > 1:
        counts["higher order"] = above
    return Plan(
        directions,
        0 if given else solution.close_pairs(criteria.general),
        moments.whitened,
        criterion,
        counts,
        tuple(found.eigenvalues.tolist()),
        tuple(found.edge(moments, criteria.alpha).tolist()),
        solution.unrotated.converged,
    )


def _levels(
    moments: Moments, found: FactorModel, criteria: Criteria, solve: Callable[[int], Solution]
) -> tuple[dict[str, int], str]:
    """The count of each criterion that gives one, and the criterion to follow.

    In real tables any two alike features share a direction that beats noise, and rotating those in
    would break the traits up. So all are fitted only if each is a factor in its own right.
    """
    if not (passed := found.loadings.shape[1]):
        return {"parallel analysis": 0}, "parallel analysis"
    plain = _horn(moments, found)
    whole = solve(max(passed, plain))
    counts, leads = {"parallel analysis": whole.count}, whole.leads(criteria.salience)
    falls = found.eigenvalues[:passed] / np.append(found.eigenvalues, 1)[1 : passed + 1].clip(1e-9)
    is_cut_off = (found.eigenvalues > found.edge(moments, criteria.alpha))[passed:][:1].any()
    if (
        criteria.level == "auto"
        and is_cut_off
        and passed > plain
        and falls[1:].max(initial=0) > _CLIFF
    ):
        # More directions pass than the table has room for, as in spectra.
        return counts | {"scree": max(2 + int(falls[1:].argmax()), plain)}, "scree"
    if criteria.level == "auto" and (falls[-1] > criteria.elbow or plain >= passed):
        return counts, "parallel analysis"

    major = (leads >= 2) & (whole.sizes() > 1) & (whole.rows_behind() >= criteria.fewest_rows)
    counts["Kaiser"] = max(int(major.sum()), 1)
    elbow = scree_elbow((whole.unrotated.loadings**2).sum(axis=0), criteria)
    # In a questionnaire a minor direction reflects similar wording. In other data it is a real
    # factor.
    is_questionnaire = moments.table.items.mean() > 0.5
    counts["scree"] = max(elbow or plain, 0 if is_questionnaire else plain, 1)
    if criteria.level != "auto":
        return counts, criteria.level
    if leads.min() >= (WELL_DEFINED if is_questionnaire and elbow else 2):
        return counts, "parallel analysis"
    broad, narrow = (
        solve(counts[name]).simplicity(criteria.salience) for name in ("scree", "Kaiser")
    )
    has_facets = counts["Kaiser"] > counts["scree"] >= 2 and narrow > broad + criteria.parsimony
    return counts, "Kaiser" if has_facets else "scree"


def scree_elbow(sizes: FloatArray, criteria: Criteria) -> int | None:
    """The count from 2 after which `sizes` fall most steeply: the scree test of Cattell (1966)."""
    falls = (sizes[:-1] / sizes[1:].clip(1e-9) * (sizes[:-1] > criteria.major))[1:]
    return 2 + int(falls.argmax()) if falls.max(initial=0) >= criteria.elbow else None


def _horn(moments: Moments, found: FactorModel) -> int:
    """The plain eigenvalues that pass the mean of noise's of their rank (Horn, 1965).

    With few rows it has more power than the bound on the largest. With many features it has less.
    """
    size = len(moments.features)
    if size > _HORN_MOST_FEATURES:
        return 1
    rng, rows, null = np.random.default_rng(0), found.effective_rows(moments), []
    for _ in range(_HORN_DRAWS):
        # Bartlett's decomposition gives the products of so many normal rows without drawing them.
        freedom = (freedom := rows - 1 - np.arange(size))[freedom > 0]
        root = np.triu(rng.standard_normal((len(freedom), size)), 1)
        np.fill_diagonal(root, np.sqrt(rng.chisquare(freedom)))
        null.append(np.linalg.svd(root / np.linalg.norm(root, axis=0), compute_uv=False) ** 2)
    bounds = np.mean(null, axis=0)[: size // 2]
    own = np.linalg.eigvalsh(moments.matrix(found.loadings))[::-1][: len(bounds)]
    return int(np.argmin([*(own > bounds), False]))
