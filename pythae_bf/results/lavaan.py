"""The structure that a study found, as the syntax of a confirmatory model in R's lavaan."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pythae_bf.results.format import SALIENT, Results

_RESERVED = {
    *("if", "else", "repeat", "while", "function", "for", "next", "break", "in", "TRUE", "FALSE"),
    *("NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"),
}


def lavaan_syntax(results: Results) -> str | None:
    """Each factor with its salient features. None where the study has no such scales."""
    if (found := results.psychometrics) is None:
        return None
    names = r_names([*results.features, *results.names, "general"])
    features, (*factors, general) = names[: len(results.features)], names[len(results.features) :]
    leads, crossing = np.array(found.leads), np.array(found.cross_loading)
    scales = {}
    for k in results.informative:
        sizes = np.abs(results.loadings[k])
        own = np.flatnonzero((leads == k) | (crossing & (sizes >= SALIENT)))
        if len(own):
            scales[k] = own[np.argsort(-sizes[own], kind="stable")]
    if not scales:
        return None

    lines = [f"{factors[k]} =~ {' + '.join(features[j] for j in own)}" for k, own in scales.items()]
    if found.general is not None and found.general.latent is not None:
        top = results.names.index(found.general.latent)
        covered = scales.get(top, ())
        parts = [k for k, own in scales.items() if k != top and np.isin(own, covered).mean() > 0.5]
        lines += ["", "# A general factor is uncorrelated with its parts."] * bool(parts)
        lines += [f"{factors[top]} ~~ 0*{factors[k]}" for k in parts]
    elif found.general is not None:  # It comes first, since lavaan fails on a final comment.
        over = f"# {general} =~ {' + '.join(factors[k] for k in scales)}"
        lines[:0] = ["# For a general factor, remove the # from the next line.", over, ""]
    used = sorted({int(j) for own in scales.values() for j in own})
    return "\n".join([*_header(results, features, used), "", *lines, ""])


def r_names(names: Iterable[str]) -> list[str]:
    """As R's `make.names(unique = TRUE)` gives them, and so as `read.csv` names the columns."""
    names, valid = list(names), []
    for name in names:
        name = name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}"
        valid.append(re.sub(r"[^\w.]", ".", name) + "." * (name in _RESERVED))
    taken, reserved = set(), set(valid)
    for j in sorted(range(len(names)), key=lambda j: valid[j] != names[j]):
        stem, number = valid[j], 0
        while valid[j] in taken or (number and valid[j] in reserved):
            valid[j] = f"{stem}.{(number := number + 1)}"
        taken.add(valid[j])
    return valid


def _header(results: Results, features: Sequence[str], used: Sequence[int]) -> list[str]:
    kinds = [results.data.types.get(results.features[j]) for j in used]
    items = [
        features[j] for j, kind in zip(used, kinds, strict=True) if kind in ("binary", "ordinal")
    ]
    listed = ", ".join(f'"{name}"' for name in items)
    ordered = f", ordered = {'TRUE' if len(items) == len(used) else f'c({listed})'}" * bool(items)
    lines = [
        f"The factors that pythae-bf found, with each loading of {SALIENT} or more.",
        "Confirm them on a new sample, not on the rows in which they were found. In R:",
        r'  model <- paste(readLines("model.lav"), collapse = "\n")',
        f"  fit <- lavaan::cfa(model, data = rows, std.lv = TRUE{ordered})",
        "The data must hold numbers, with missing values marked as NA and any logarithms taken as "
        "in the study.",
    ]
    if results.data.conditions:
        lines.append("The study adjusted for conditions. This model does not.")
    renamed = [j for j in used if features[j] != results.features[j]]
    lines += ["Columns are named as read.csv names them:"] * bool(renamed)
    lines += [f"  {features[j]} is {' '.join(results.features[j].split())}" for j in renamed]
    return [f"# {line}" for line in lines]
