"""How a dataset was read, for people and as JSON."""

import textwrap
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed
from pythae_bf.data.dataset import Dataset
from pythae_bf.notices import Notice, as_flags

_MOST_SHOWN = 40
_WIDEST_NAME = 40
_LINE = 100


def overview(dataset: Dataset) -> dict[str, Any]:
    """Plain values. `means` are in the file's units, before any log, over the known cells."""
    means = [float(mean) if np.isfinite(mean) else None for mean in dataset.means()]
    return {
        "source": dataset.source,
        "kind": dataset.kind,
        "n_rows": len(dataset),
        "shape": list(dataset.shape),
        "features": list(dataset.features),
        "types": _types(dataset),
        "views": dataset.views and list(dataset.views),
        "feature_labels": dataset.feature_labels,
        "answers": dataset.answers,
        "dropped": dataset.dropped,
        "means": dict(zip(dataset.features, means, strict=True)),
        "missing": dataset.missing(),
        "dependence": dataset.design.kind,
        "ties": [
            {"kind": tie.kind, "features": [dataset.features[j] for j in tie.features]}
            for tie in dataset.design.ties
        ],
        "id": dataset.ids.name,
        "annotations": list(dataset.annotations),
        "conditions": list(dataset.conditions),
        "labels": list(dataset.labels),
        "factors": list(dataset.factors.names) if dataset.factors else [],
        "steps": _worded(dataset.steps),
        "warnings": _worded(dataset.warnings),
    }


def overview_text(dataset: Dataset) -> str:
    """A screenful: the features, the columns set aside, and what was done."""
    if dataset.kind == "table":
        size = f"{counted(len(dataset), 'row')}, {counted(len(dataset.features), 'feature')}"
        blocks = [_feature_table(dataset)]
    else:
        channels, height, width = dataset.shape
        size = f"{counted(len(dataset), 'image')} of {height} by {width} pixels, "
        size += counted(channels, "channel")
        blocks = []
    by_reason: dict[str, list[str]] = {}
    for name, reason in dataset.dropped.items():
        by_reason.setdefault(reason, []).append(name)
    aside = [f"{listed(names)}: {reason}" for reason, names in by_reason.items()]
    roles = {
        "Annotations": list(dataset.annotations),
        "Conditions": list(dataset.conditions),
        "Labels": list(dataset.labels),
        "True factors": dataset.factors.names if dataset.factors else (),
    }
    naming = f"named by {dataset.ids.name!r}, such as {listed(dataset.ids[:1])}"
    uses = [f"Rows are {'numbered' if dataset.ids.name == 'row' else naming}."]
    uses += [f"{role}: {listed(names, 20)}." for role, names in roles.items() if names]
    sizes = Counter(dataset.views or ())
    uses += [f"The view {view!r} has {counted(n, 'feature')}." for view, n in sizes.items()]
    labelled = [*dataset.feature_labels.items()][:_MOST_SHOWN]
    blocks.append(
        _section("What the features stand for", [f"{name}: {label}" for name, label in labelled])
    )
    blocks += [_section("Set aside", aside), _section("Reading", [*_worded(dataset.steps), *uses])]
    return "\n\n".join(filter(None, [f"{dataset.source}: {size}", *blocks]))


def _types(dataset: Dataset) -> dict[str, str]:
    return dict.fromkeys(dataset.features, "continuous") | dataset.recognised | dataset.types


def _feature_table(dataset: Dataset) -> str:
    names = [_shortened(name) for name in dataset.features[:_MOST_SHOWN]]
    shown = pd.DataFrame(dataset.values[:, : len(names)], columns=names, dtype=float)
    summary = shown.agg(["mean", "min", "max"]).T.assign(missing=shown.isna().sum().to_numpy())
    summary["type"] = [*_types(dataset).values()][: len(names)]
    text = summary.rename_axis(columns="feature").to_string(
        col_space=11, float_format="{:.5g}".format, formatters={"missing": "{:,}".format}
    )
    if more := len(dataset.features) - len(names):
        text += f"\nand {more:,} more, which --json lists"
    return textwrap.indent(text, "  ")


def _shortened(name: str) -> str:
    """The middle is cut, since the questions of a grid differ at their end."""
    half = _WIDEST_NAME // 2
    return name if len(name) <= _WIDEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def _section(title: str, items: list[str]) -> str:
    wrapper = textwrap.TextWrapper(_LINE, "  ", "    ", break_on_hyphens=False)
    return "\n".join([title, *map(wrapper.fill, items)]) if items else ""


def _worded(messages: list[str]) -> list[str]:
    return [Notice.of(message).worded(as_flags) for message in messages]
