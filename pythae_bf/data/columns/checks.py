"""Warnings about values that can be read, but may not mean what they seem to."""

import re

import numpy as np

from pythae_bf._utils.messages import counted, listed
from pythae_bf.data.columns.types import words_of
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import column_range, dense_columns
from pythae_bf.io.patterns import pattern_for
from pythae_bf.io.stores import slabs, subset
from pythae_bf.notices import Notice, advise

_JUDGED_ROWS = 100_000
_SKEWED = 3
_TIMER = re.compile(r"\b(timers?|timing|time|duration|latency|seconds|secs|rts?)\d*\b")
_FEWEST_TIMERS = 3


def gap_warning(dataset: Dataset) -> str | None:
    """Of features and rows that are mostly missing."""
    missing = dataset.missing()
    sentences = []
    if sparse := [name for name, count in missing.items() if count * 2 > len(dataset)]:
        sentences.append(f"More than half of the values are missing in {listed(sparse)}.")
    if len(missing) == len(dataset.features):
        is_empty = np.ones(len(dataset), bool)
        for _, block in dense_columns(dataset.values):
            is_empty &= np.isnan(block).all(axis=1)
            if not is_empty.any():
                break
        if empty := int(is_empty.sum()):
            sentences.append(
                f"Every feature is missing in {counted(empty, 'row')}. The scores of such rows "
                "mean nothing."
            )
    advice = [advise("To leave a column out, pass {}.", exclude=[name]) for name in sparse[:1]]
    finding = " ".join([f"{dataset.source}:", *sentences])
    return Notice(finding, *advice, code="gaps", columns=sparse) if sentences else None


def timer_warning(dataset: Dataset) -> str | None:
    """Of the timers of an unknown survey tool, which would make a factor of their own."""
    items = [name for name, kind in dataset.recognised.items() if kind in ("ordinal", "binary")]
    if 2 * len(items) < len(dataset.features):
        return None
    timers = [n for n in dataset.features if n not in items and _TIMER.search(words_of(n))]
    if len(timers) < _FEWEST_TIMERS:
        return None
    finding = f"{dataset.source}: {listed(timers, 4)} look like timers, and were read as features."
    pattern = pattern_for(timers, {*dataset.features, *dataset.dropped} - {*timers})
    advice = advise("If they are not answers, pass {}.", exclude=[pattern])
    return Notice(finding, advice, code="timers", columns=timers)


def blank_warning(dataset: Dataset) -> str | None:
    """Of images that are all the same."""
    first = dataset.values[np.arange(1)]
    if len(dataset) < 2 or any((slab != first).any() for slab in slabs(dataset.values)):
        return None
    finding = f"{dataset.source}: all images are the same once they are read, so nothing varies."
    return Notice(f"{finding} Check their transparency, and any crop.", code="blank")


def skew_warning(dataset: Dataset) -> str | None:
    """Of a table whose features are mostly skewed, for a model that is given them as they are."""
    values = subset(dataset.values, slice(None, None, -(-len(dataset) // _JUDGED_ROWS)))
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
    advice = [advise("To take logarithms, pass {}.", log=True)]
    if values.shape[1] > 5000:
        advice.append(advise("To keep the most variable features, pass {}.", top_features=2000))
    return Notice(
        f"{dataset.source}: {skewed:,} of {values.shape[1]:,} features are strongly skewed, as raw "
        "counts or intensities are, so a few large values will dominate.",
        *advice,
        code="skewed",
    )
