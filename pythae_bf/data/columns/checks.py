"""Warnings about values that can be read, but may not mean what they seem to."""

import re

import numpy as np

from pythae_bf._utils.messages import counted, flag, listed
from pythae_bf.api import FloatArray, RowStore
from pythae_bf.data.columns.outliers import without
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import column_range, dense_columns
from pythae_bf.data.stores import slabs, subset

_JUDGED_ROWS = 100_000
_WIDE = 500
_NEGATIVE_CODE = re.compile(r"-([1-9]|[789]{2,}(\.9+)?|9+\d|[1-9]00+)")
_POSITIVE_CODE = re.compile(r"9+(\.9+)?|9+[78]|7{2,}|8{2,}")
_SKEWED = 3


def check_values(dataset: Dataset, *, trained: bool) -> list[str]:
    """Warnings about a table: codes for missing, gaps, and skew unless a model is `trained`."""
    sample = subset(dataset.values, slice(None, None, -(-len(dataset) // _JUDGED_ROWS)))
    found = [*_missing_codes(dataset, sample), _gaps(dataset)]
    if not trained:
        kept = without(sample, dataset.features, dataset.fences) if dataset.fences else sample
        found.append(_skew(dataset, kept))
    return [warning for warning in found if warning]


def _missing_codes(dataset: Dataset, values: RowStore) -> list[str]:
    having: dict[str, list[str]] = {}
    for part, block in dense_columns(values):
        for pattern, sign in ((_NEGATIVE_CODE, -1), (_POSITIVE_CODE, 1)):
            extremes = (np.fmax if sign > 0 else np.fmin).reduce(block, axis=0)
            for name, cells, extreme in zip(dataset.features[part], block.T, extremes, strict=True):
                code = f"{extreme:.7g}" if abs(extreme) < 1e6 else f"{extreme:.0f}"
                if pattern.fullmatch(code) and _is_outlier(sign * cells, sign * extreme, sign):
                    having.setdefault(code, []).append(name)
    # Among thousands of columns, a few end in 99 by chance.
    fewest = values.shape[1] // 50 if values.shape[1] > _WIDE else 1
    return [
        f"{dataset.source}: {code} lies far from the other values of {listed(names, 3)}, and was "
        f"read as a number. If it stands for missing, pass {flag('na-value', code)}."
        for code, names in sorted(having.items(), key=lambda item: item[0][0] != "-")
        if len(names) >= fewest or (len(code) > 3 and code.startswith("-"))
    ]


def _is_outlier(column: FloatArray, largest: float, sign: int) -> bool:
    """Whether the largest value is cut off from the rest by more than chance would explain."""
    rest = column[column < largest]
    if len(rest) < 3 or rest.min() == rest.max():
        return False
    repeated = (column == largest).sum() > 1
    gap, span = largest - rest.max(), rest.max() - rest.min()
    if not repeated:
        return bool(largest >= 99 and gap > span)
    only_negative = sign < 0 and rest.max() <= 0 and (gap > 1 or span > 4)
    return bool(only_negative or (gap > 2 and gap >= span / 2))


def _gaps(dataset: Dataset) -> str | None:
    missing = dataset.missing()
    sentences = []
    if sparse := [name for name, count in missing.items() if count * 2 > len(dataset)]:
        sentences.append(
            f"More than half of the cells are missing in {listed(sparse)}; "
            f"{flag('exclude', sparse[0])} leaves a column out."
        )
    if len(missing) == len(dataset.features):
        empty = sum(int(np.isnan(slab).all(axis=1).sum()) for slab in slabs(dataset.values))
        if empty:
            sentences.append(
                f"Every feature is missing in {counted(empty, 'row')}, whose scores mean nothing."
            )
    return " ".join([f"{dataset.source}:", *sentences]) if sentences else None


def _skew(dataset: Dataset, values: RowStore) -> str | None:
    if dataset.logged or values.shape[0] < 20:
        return None
    low, high = column_range(values)
    if not np.fmin.reduce(low) >= 0 or np.fmax.reduce(high) < 50:
        return None
    if [*dataset.recognised.values(), *dataset.types.values()].count("count") * 2 > values.shape[1]:
        return None
    skewed = 0
    for _, stored in dense_columns(values):
        block = np.nan_to_num(stored.astype(np.float64))
        with np.errstate(all="ignore"):
            centred = block - block.mean(axis=0)
            squares = centred * centred
            skew = (squares * centred).mean(axis=0) / squares.mean(axis=0) ** 1.5
        skewed += int((skew > _SKEWED).sum())
    if skewed * 2 <= values.shape[1]:
        return None
    fewer = ", and --top-features 2000 to keep the most variable" * (values.shape[1] > 5000)
    return (
        f"{dataset.source}: {skewed:,} of {values.shape[1]:,} features are strongly skewed, as raw "
        f"counts or intensities are, so a few large values will dominate. Pass --log{fewer}."
    )
