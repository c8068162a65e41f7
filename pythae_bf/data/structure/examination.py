"""Looking a table over for what could pass for a factor, and saying what was found."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed, quoted
from pythae_bf.api import Dependence, Design, FloatArray, RowStore, Tie
from pythae_bf.data.columns import outliers, types
from pythae_bf.data.columns.roles import Roles
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.structure.dependence import Layout, find_dependence, grouped, series
from pythae_bf.data.structure.ties import find_ties
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table, group_codes
from pythae_bf.notices import Notice, advise

_SUBJECT = re.compile(
    r"(.* )?(id|subj|subject|patient|participant|respondent|person|individual|pid|user|customer|"
    r"animal|mouse|rat|child|student|pupil|family|household|litter|school|clinic)( .*)?"
)
_TIME = re.compile(r"(.* )?(t|time|year|month|week|day|hour|minute|second|step|frame|date)s?( .*)?")
# With fewer, the groups are classes, and what differs between them is a factor.
_FEWEST_SUBJECTS, _FEWEST_UNNAMED = 8, 20
_MOST_COLUMNS = 50
_MOST_WARNINGS = 10


def examined(
    dataset: Dataset, table: Table, inferred: dict[str, str], roles: Roles, options: DataOptions
) -> Dataset:
    """`dataset` with the dependence of its rows and the ties of its columns, each also in words."""
    values = dataset.values
    if dataset.fences:
        values = outliers.without(values, dataset.features, dataset.fences)
    ties = [] if options.keep_ties or dataset.kind == "image" else find_ties(values)
    dataset.warnings.extend(_tie_warnings(ties, dataset))
    dependence, reason = _dependence(dataset, values, table, inferred, roles, options)
    if dependence is not None and options.dependence is None and dataset.groups is None:
        finding = (
            f"{reason[0].upper()}{reason[1:]}. The split and the test against chance allow for "
            "that."
        )
        advice = advise("If the rows are independent, pass {}.", dependence="independent")
        dataset.steps.append(Notice(finding, advice, code="dependence"))
    return replace(dataset, design=Design(dependence, tuple(ties), reason, dataset.design.weights))


def _dependence(
    dataset: Dataset,
    values: RowStore,
    table: Table,
    inferred: dict[str, str],
    roles: Roles,
    options: DataOptions,
) -> tuple[Dependence | None, str]:
    told = f"data.dependence is {options.dependence!r}"
    if options.dependence == "independent":
        return None, told
    layout = _layout(dataset, table, inferred, roles)
    times = max(layout.times.values(), key=lambda own: len(np.unique(own)), default=None)
    if options.dependence == "series":
        return series(len(dataset), times), told
    if dataset.groups is not None:
        return grouped(dataset.groups, times), f"the rows were grouped by {quoted(roles.group[0])}"
    if options.dependence == "groups":
        raise DataError(
            f"{told}, and no column names the groups.", advise("Pass it to {}.", group=None)
        )
    if dataset.kind == "image":
        return None, "no group or other dependence was stated for these images"
    found = find_dependence(values, layout)
    return found or (None, "no dependence was found on their order or on a repeated identifier")


def _layout(dataset: Dataset, table: Table, inferred: dict[str, str], roles: Roles) -> Layout:
    words = [] if table.is_matrix else [types.words_of(name) for name in dataset.features]
    # `patient` names a subject, and `patient age` measures one.
    named = zip(dataset.features, words, strict=False)
    names = [
        name
        for name, own in named
        if " " not in own and (_SUBJECT.fullmatch(own) or _TIME.fullmatch(own))
    ]
    features = len(names)
    names += sorted([*table.metadata, *dataset.dropped], key=lambda name: name not in inferred)
    columns = {name: table.column(name) for name in names[:_MOST_COLUMNS] if name in table}
    if table.repeated_ids is not None:
        columns["row id"] = pd.Series(table.repeated_ids)

    layout = Layout({}, {}, {})
    for name, cells in columns.items():
        kind, own = inferred.get(name), types.words_of(name)
        if kind == types.DATE or _TIME.fullmatch(own):
            # As a feature, T may be a temperature, and a time one that was measured.
            measured = name in names[:features] and (cells.dropna() % 1).any()
            if not measured and (times := _times(cells)) is not None:
                layout.times[name] = times
            continue
        codes, is_subject = group_codes(cells), _SUBJECT.fullmatch(own) is not None
        is_label = cells.dtype.kind != "f" or kind == types.IDENTIFIER
        is_label = is_label or (is_subject and " " not in own and not (cells.dropna() % 1).any())
        fewest = _FEWEST_SUBJECTS if is_subject else max(_FEWEST_UNNAMED, len(codes) ** 0.5)
        if is_label and fewest <= cells.nunique() < cells.count() and name not in roles.conditions:
            layout.identifiers[name] = codes
        elif 2 * cells.nunique() <= len(cells):
            layout.classes[name] = codes
    return layout


def _times(cells: pd.Series) -> FloatArray | None:
    """Numbers that rise with the time, with gaps last. None for labels that are no dates."""
    if cells.dtype.kind in "fiu":
        return cells.fillna(np.inf).rank(method="dense").to_numpy()
    codes, labels = pd.factorize(cells.astype(str))
    with warnings.catch_warnings(action="ignore"):
        both = [
            pd.to_datetime(labels, errors="coerce", dayfirst=first, utc=True)
            for first in (False, True)
        ]
    dates = pd.Series(max(both, key=lambda own: own.notna().sum()))
    if dates.notna().mean() < 0.5:
        return None
    return dates.rank(method="dense", na_option="bottom").to_numpy()[codes]


def _tie_warnings(ties: Sequence[Tie], dataset: Dataset) -> list[str]:
    # Indicators that were made here are no news.
    ties = [tie for tie in ties if not {*_names(tie, dataset)} <= dataset.indicators.keys()]
    said = [f"{dataset.source}: {_in_words(tie, dataset)}" for tie in ties[:_MOST_WARNINGS]]
    if rest := [name for tie in ties[_MOST_WARNINGS:] for name in _names(tie, dataset, True)]:
        said.append(f"{dataset.source}: other columns also determine {listed(rest, 30)}.")
    return said


def _names(tie: Tie, dataset: Dataset, derived: bool = False) -> list[str]:
    own = [tie.derived] if derived and tie.derived is not None else tie.features
    return [dataset.features[j] for j in own]


def _in_words(tie: Tie, dataset: Dataset) -> str:
    names = _names(tie, dataset)
    if tie.kind == "indicators":
        return f"{listed(names)} are indicators of one category, so they count as one column."
    if tie.kind == "shares":
        return (
            f"{listed(names)} are shares of a whole, so one rises only as the others fall. That is "
            "not evidence for a factor, so their log-ratios are tested."
        )
    derived = _names(tie, dataset, derived=True)[0]
    sources = listed([name for name in names if name != derived])
    what = {
        "copy": f"a copy of {sources}, up to scale, sign and rounding",
        "total": f"a total, mean or weighted sum of {sources}",
        "product": f"a product or ratio of {sources}",
    }[tie.kind]
    return f"{quoted(derived)} is {what}. It gets loadings, but is not evidence for a factor."
