"""Which comparisons of loadings a study makes, and what it keeps for a later one."""

from dataclasses import dataclass
from typing import Any

from pythae_bf.api import FloatArray
from pythae_bf.data import Prepared
from pythae_bf.evaluation.annotations import as_groups
from pythae_bf.evaluation.invariance import between_cells, between_groups, with_first_sample
from pythae_bf.evaluation.samples import Baseline, working_table
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.results.format import Invariance, Results

_COUNTS = (
    "the cells of a matrix of counts must be matched in depth, which needs both samples in one "
    "table, with an annotation that tells them apart"
)
_NOT_STORED = "its run folder holds no summary of that sample. Repeating the run adds one"


@dataclass(frozen=True)
class FirstRun:
    """The run that some seeds are from, when they are evaluated on other rows."""

    baseline: Baseline | None
    cross_fitted: bool
    """Whether only the first seed was trained on all of its rows."""
    loadings: FloatArray | None = None
    """Its own, before any flip, if its latents are to keep their numbers and signs."""


def comparisons(
    results: Results, prepared: Prepared, options: DataOptions, first: FirstRun | None, keep: bool
) -> tuple[list[Invariance], dict[str, Any]]:
    """With the `first` run's sample, and between the groups of each annotation that was named.

    With `keep`, the second item has the views with which a later sample can be compared.
    """
    rows, columns = prepared.rows, prepared.dataset.annotations
    known = dict.fromkeys(columns if results.informative else ())
    named = dict.fromkeys(name for one in options.annotations for name in find_columns(one, known))
    groups = {name: own for name in named if (own := as_groups(name, columns[name])) is not None}
    keep = keep and bool(results.informative)
    if rows.is_image or not (first or groups or keep):
        return [], {}
    if rows.columns is not None and rows.columns.is_count_matrix:
        refused = [Invariance(annotation=None, skipped=_COUNTS)] * bool(first)
        return refused + [between_cells(results, rows, *group) for group in groups.items()], {}

    table, found = working_table(rows), []
    if first is not None and first.baseline is not None:
        found.append(with_first_sample(results, table, first.baseline))
    elif first is not None:
        found.append(Invariance(annotation=None, skipped=_NOT_STORED))
    if not (groups or keep):
        return found, {}
    own = Baseline.of(table, results.loadings[results.informative])
    found += [between_groups(results, table, own, *group) for group in groups.items()]
    return found, own.views() if keep else {}
