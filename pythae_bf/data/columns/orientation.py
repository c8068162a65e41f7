"""Telling from a table's names and values whether its features are in rows or in columns.

It takes two kinds of evidence to transpose a table: its rows are named as features are, and its
columns are alike, as samples are. One kind alone gives a warning at most.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import quoted
from pythae_bf.api import FloatArray
from pythae_bf.data.columns import feature_names, types
from pythae_bf.data.schema import Schema
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Table, label_of
from pythae_bf.io.text.cells import numbers_in
from pythae_bf.notices import Notice, advise

_JUDGED_ROWS, _JUDGED_COLUMNS, _JUDGED_TEXTS = 2000, 200, 4
_FEWEST_SAMPLES, _FEWEST_FEATURES, _FEWEST_POINTS = 3, 10, 20
_ONE_SCALE = 10
"""The factor within which the typical values of most samples lie."""
_SHARED_PROFILE = 0.4
"""The rank correlation of a typical sample with the mean of the others."""
_TALL, _TALL_ROWS = 3, 50
_TIME = re.compile(r"(.* )?(t|times?|date|years?|age|days?|s|sec|ms|min|index|step|frame)( .*)?")
_PERIOD = re.compile(r".*(?<!\d)(19|20)\d\d(?!\d).*|\d+[-/.]\d+[-/.]\d+")
_ROLES = ("columns", "annotations", "conditions", "labels", "factors", "types", "group", "weights")


@dataclass(frozen=True)
class _Profile:
    """What the values say of some columns as samples."""

    one_scale: bool
    """Whether most have values of about one size."""
    agreement: FloatArray
    """The rank correlation of each with the mean of the others. What is abundant in one sample
    is so in most."""
    sizes: FloatArray
    """The typical size of each one's values."""
    uneven: bool
    """Whether no value is negative, and some rows have ten times the values of others."""

    @property
    def shared(self) -> bool:
        return bool(np.median(self.agreement) > _SHARED_PROFILE)

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> "_Profile":
        cells = pd.DataFrame(np.hstack([block for _, block in table.blocks(names)]))
        cells = cells.where(np.isfinite(cells))
        sizes = np.log(cells.abs().where(cells != 0)).mean()
        near = (sizes - sizes.median()).abs() < np.log(_ONE_SCALE)
        ranks = (cells.rank(pct=True) - 0.5).fillna(0)
        ranks -= ranks.mean()
        others = ranks.rsub(ranks.sum(axis=1), axis=0)
        agreement = (ranks * others).sum() / np.sqrt((ranks**2).sum() * (others**2).sum())
        levels = cells.mean(axis=1)
        low, high = levels[levels > 0].quantile([0.05, 0.95])
        uneven = not (cells < 0).any(axis=None) and high > _ONE_SCALE * low
        one_scale = near.sum() >= 0.8 * sizes.count() > 0
        return cls(one_scale, agreement.fillna(0).to_numpy(), np.exp(sizes.to_numpy()), uneven)


def has_features_in_rows(table: Table, options: DataOptions, schema: Schema | None) -> bool:
    """Whether to transpose `table`. Where that is inferred or in doubt, it gains a warning."""
    if options.features_in_columns:
        return False
    if table.features_in:
        return table.features_in == "rows"
    if options.features_in_rows or table.images is not None or not table.names:
        return options.features_in_rows
    if schema is not None:
        return _lists_down_the_side(table, schema.columns[:_JUDGED_COLUMNS])
    if options.as_is or options.observations or len(table) < _FEWEST_FEATURES:
        return False
    reason, is_sure = _evidence(_some_rows(table))
    if not reason or (not is_sure and len(table) < _TALL * len(table.numeric)):
        return False
    if is_sure and not _has_column_roles(table, options):
        notice = Notice(
            f"{table.source}: {reason}, so each row was read as a feature.",
            advise("To confirm that, pass {}.", features_in_rows=True),
            advise("If the rows are the observations, pass {}.", features_in_columns=True),
            code="transposed",
        )
        table.warnings.append(notice)
        return True
    notice = Notice(
        f"{table.source} may need to be transposed: {reason}. Its rows were read as observations.",
        advise("If each row is a feature, pass {}.", features_in_rows=True),
        advise("If not, pass {} to silence this warning.", features_in_columns=True),
        code="orientation",
    )
    table.warnings.append(notice)
    return False


def _some_rows(table: Table) -> Table:
    step = -(-len(table) // _JUDGED_ROWS)
    # The first rows are all kept, since they may describe the samples.
    return (
        table
        if step == 1
        else table.take(np.r_[:_FEWEST_FEATURES, _FEWEST_FEATURES : len(table) : step])
    )


def _has_column_roles(table: Table, options: DataOptions) -> bool:
    """Whether the user has given a column of the file a role, and so takes it for a variable."""
    given = filter(None, (getattr(options, role) for role in _ROLES))
    wanted = [name for one in given for name in ([one] if isinstance(one, str) else one)]
    known = dict.fromkeys(table.names if wanted else ())
    return any(find_columns(name, known) for name in wanted if name != "*")


def _lists_down_the_side(table: Table, features: Sequence[str]) -> bool:
    if any(name in table for name in features):
        return False
    return any(2 * len({*names} & {*features}) > len(features) for names in _sides(table).values())


def _sides(table: Table) -> dict[str | None, list[str]]:
    """The columns that could name the rows, with their cells. The key None is for the index."""
    sides: dict[str | None, list[str]] = {}
    if table.ids is not None and table.ids.name != "row":
        sides[None] = [*map(label_of, table.ids)]
    texts = (name for name in table.names if name in table.labels and name not in table.errors)
    ends = (*table.names[:_JUDGED_TEXTS], *table.names[-_JUDGED_TEXTS:])
    axes = filter(feature_names.heads_axis, ends)
    for name in () if table.is_matrix else [*islice(texts, _JUDGED_TEXTS), table.names[0], *axes]:
        cells = types.column_ids(table, name)
        if cells.nunique() > 0.7 * len(table):
            sides[name] = [*cells.fillna("")]
    return sides


def _heading(table: Table, side: str | None) -> str:
    return side or str(table.ids.name if table.ids is not None else "")


def _axis(table: Table, sides: dict[str | None, list[str]]) -> list[str | None]:
    """Those of the sides whose numbers rise or fall from row to row."""
    numbers = {side: pd.Series(numbers_in(c)) for side, c in sides.items()}
    return [
        side
        for side, cells in numbers.items()
        if cells.count() > max(_FEWEST_POINTS, 0.9 * len(table))
        and (cells.dropna().is_monotonic_increasing or cells.dropna().is_monotonic_decreasing)
    ]


def _evidence(table: Table) -> tuple[str, bool]:
    """Why the rows seem to be features, if they do, and whether that is sure."""
    sides = _sides(table)
    axes = _axis(table, sides)
    spectrum = [side for side in axes if feature_names.heads_axis(_heading(table, side))]
    named = [side for side in sides if _holds_features(table, side, sides[side])]
    has_facts = any(map(feature_names.names_sample_fact, _fact_names(table, sides)))
    is_tall = len(table) >= max(_TALL * len(table.numeric), _TALL_ROWS) and not table.is_matrix
    has_peaks = feature_names.describe_peaks(table.names[:_JUDGED_COLUMNS])
    if not (spectrum or named or has_peaks or has_facts or is_tall):
        return "", False
    inferred = types.infer_types(table)
    samples = [
        name
        for name in table.numeric
        if name not in {*axes, *named}
        and name not in inferred
        and not feature_names.heads_descriptor(name)
    ][:_JUDGED_COLUMNS]
    if len(samples) < _FEWEST_SAMPLES or feature_names.are_feature_names(samples):
        return "", False
    profile = _Profile.of(table, samples)
    if not profile.one_scale:
        return "", False
    numbered = table.named and np.mean([bool(re.search(r"\d", name)) for name in samples]) > 0.5
    are_alike = profile.shared or numbered
    if spectrum and (are_alike or not table.named):
        return f"{quoted(_heading(table, spectrum[0]))} is the axis of a spectrum", True
    if named and are_alike:
        return "its row names look like genes, proteins, metabolites or taxa", True
    if has_peaks and numbered and profile.uneven:
        return "its rows have a mass and a retention time, as peaks do", True
    if has_facts:
        return "a row of labels describes its columns", True
    if not profile.shared or any(map(_PERIOD.fullmatch, samples)):
        return "", False
    if profile.uneven and feature_names.are_sample_names(samples):
        return (
            "its column names look like samples, and the columns rise and fall together from row "
            "to row",
            True,
        )
    if numbered and _has_row_of_groups(table, samples):
        return "a second row of headings puts its columns into groups", False
    curves = [
        side
        for side in axes
        if side not in inferred
        and not _TIME.fullmatch(types.words_of(_heading(table, side)))
        and np.median(profile.agreement) > 0.9
    ]
    if curves and (numbered or not table.named):
        return f"its columns are similar curves along {quoted(_heading(table, curves[0]))}", False
    texts = [_heading(table, side) for side in sides if side not in table.numeric]
    is_loose = any(feature_names.heads_features(heading, loosely=True) for heading in texts)
    has_names = bool(texts) and not axes
    if is_loose or (profile.uneven and has_names and numbered):
        return (
            "it has far more rows than columns, and the columns rise and fall together from row "
            "to row",
            False,
        )
    return "", False


def _holds_features(table: Table, side: str | None, cells: list[str]) -> bool:
    if not feature_names.heads_features(_heading(table, side)):
        return feature_names.are_feature_names(cells[:_JUDGED_ROWS])
    # Under `protein` or `lipid`, numbers are amounts, unless the heading calls them identifiers.
    is_key = re.search("id|entrez|otu", _heading(table, side).lower().replace("pid", ""))
    return side not in table.numeric or bool(is_key and "".join(cells).isdecimal())


def _has_row_of_groups(table: Table, samples: list[str]) -> bool:
    above = pd.DataFrame(table.about_columns).reindex(samples)
    return any(1 < size <= len(samples) / 3 for size in above.nunique())


def _fact_names(table: Table, sides: dict[str | None, list[str]]) -> list[str]:
    above = [] if table.about_columns is None else [*table.about_columns]
    return [*above, *(name for cells in sides.values() for name in cells[:1])]


def naming_column(table: Table, inferred: dict[str, str], schema: Schema | None) -> str | None:
    """The column that names the features of a table that has them in rows. None is its index."""
    if table.features_in:
        return next((n for n in table.names if table.aside.get(n) == types.IDENTIFIER), None)
    some = _some_rows(table)
    sides = _sides(some)
    axes = _axis(some, sides)
    ranked = [
        *(side for side in sides if schema and len({*sides[side]} & {*schema.columns}) > 1),
        *(side for side in axes if feature_names.heads_axis(_heading(table, side))),
        *(side for side in sides if side is None),
        *(side for side in sides if _holds_features(some, side, sides[side])),
        *(name for name in table.names if inferred.get(name, types.EMPTY) != types.EMPTY),
        *axes,
        *filter(feature_names.heads_descriptor, table.names[:1]),
    ]
    return next(iter(ranked), None)


def unlike_samples(table: Table, samples: list[str]) -> list[str]:
    """The columns at either end of `samples` that differ from the rest in name and in values.

    Such a column has no number in its name, and does not share the profile of the others or, where
    they have none, their scale.
    """
    ends = [
        [*takewhile(lambda name: not re.search(r"\d", name), names)]
        for names in (samples, samples[::-1])
    ]
    doubtful = [*dict.fromkeys(name for end in ends for name in end)][:_JUDGED_COLUMNS]
    plain = [name for name in samples[:_JUDGED_COLUMNS] if name not in doubtful]
    if not doubtful or len(plain) < _FEWEST_SAMPLES or len(table) < _FEWEST_POINTS:
        return []
    profile = _Profile.of(_some_rows(table), [*doubtful, *plain])
    agreement, sizes = profile.agreement[len(doubtful) :], profile.sizes[len(doubtful) :]
    usual, low, high = np.median(agreement), np.fmin.reduce(sizes), np.fmax.reduce(sizes)
    return [
        name
        for name, own, size in zip(doubtful, profile.agreement, profile.sizes, strict=False)
        if (usual > _SHARED_PROFILE and own < min(usual / 3, agreement.min()))
        or size * _ONE_SCALE < low
        or size > _ONE_SCALE * high
    ]
