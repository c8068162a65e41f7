"""Giving a study's latents other names and signs, in everything that it stores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf.api import IntArray
from pythae_bf.errors import UserError, warn
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import (
    Intervals,
    Invariance,
    Psychometrics,
    Record,
    Results,
    RotationSummary,
    Table,
    latent_names,
)

R = TypeVar("R", bound=Record)

_LONGEST_NAME = 60
# Tucker's congruence from which two factors are the same one.
_SAME_FACTOR = 0.95


def position_of(results: Results, latent: str) -> int:
    """Of the latent with this name, or with this number, such as `z1`."""
    for names in (results.names, latent_names(len(results.latents))):
        if latent in names:
            return names.index(latent)
    raise UserError(f"There is no latent {quoted(latent)}. {suggest(str(latent), results.names)}")


def new_names(results: Results, changes: Mapping[str, str]) -> list[str]:
    """All latents' names after these `changes`, checked."""
    names, numbers = results.names, latent_names(len(results.latents))
    for latent, name in changes.items():
        k = position_of(results, latent)
        plain = isinstance(name, str) and name.isprintable() and name == name.strip()
        if not plain or not 0 < len(name) <= _LONGEST_NAME:
            raise UserError(
                f"A factor's name is one line of 1 to {_LONGEST_NAME} characters, with no space at "
                f"its ends. {latent} was given {quoted(name)}."
            )
        if name != numbers[k] and name in (*numbers, "split", "set_aside"):
            raise UserError(f"{quoted(name)} names another column of latents.csv. Choose another.")
        names[k] = name
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise UserError(f"Two factors would be called {listed(twice)}. Give each its own name.")
    return names


def relabelled(bundle: Bundle, names: Sequence[str], flips: Collection[int]) -> Bundle:
    """`bundle` with these `names` for all latents, and those at `flips` turned round."""
    signs = np.where(np.isin(range(len(names)), list(flips)), -1, 1)
    if flips and (unknown := _undeclared_tables(bundle.results)):
        warn(
            f"The tables {listed(unknown)} keep the factors' earlier signs, because their "
            "evaluators do not declare, in signed_tables, which entries change sign."
        )
    scores = bundle.latents.set_axis([*names, *bundle.latents.columns[len(names) :]], axis=1)
    return replace(
        bundle,
        results=_results(bundle.results, names, signs),
        latents=scores.assign(**{names[k]: 0 - scores[names[k]] for k in flips}),
        latents_sd=None if bundle.latents_sd is None else bundle.latents_sd.set_axis(names, axis=1),
        views=_views(bundle.views, names, signs),
    )


def _undeclared_tables(results: Results) -> list[str]:
    """The tables of latents that a flip leaves as they are, for want of knowing their signs."""
    return [
        f"{label}: {title}"
        for label, result in results.evaluators.items()
        for title, table in result.tables.items()
        if table.signed is None
    ]


def inherited(bundle: Bundle, earlier: Results) -> tuple[Bundle, list[str]]:
    """`bundle` with the names and signs that the user gave `earlier`, and those that are lost.

    More seeds or epochs can reorder the latents, so they are matched by their loadings.
    """
    now, numbers = bundle.results, latent_names(len(earlier.latents))
    own = [k for k, z in enumerate(earlier.latents) if z.flipped or z.name != numbers[k]]
    if not own or earlier.features != now.features:
        return bundle, []
    before, after = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
        for rows in (earlier.loadings, now.loadings)
    )
    congruence, names, flips, lost = before @ after.T, now.names, [], []
    for k in own:
        name, match = earlier.names[k], int(np.abs(congruence[k]).argmax())
        mutual = np.abs(congruence[:, match]).argmax() == k
        if not mutual or abs(congruence[k, match]) < _SAME_FACTOR:
            lost.append(name)
            continue
        if name != numbers[k]:  # No other latent may keep that name.
            names = [f"z{i + 1}" if other == name else other for i, other in enumerate(names)]
            names[match] = name
        flips += [match] * bool(congruence[k, match] < 0)
    return relabelled(bundle, names, flips), lost


def _with(record: R, **changes: Any) -> R:
    return record.model_copy(update=changes)


def _results(results: Results, names: Sequence[str], signs: IntArray) -> Results:
    renamed: dict[Any, Any] = {None: None, **dict(zip(results.names, names, strict=True))}
    sign = dict(zip(results.names, signs.tolist(), strict=True))
    of_factors = signs[results.informative, None]

    return _with(
        results,
        latents=[
            _with(
                z,
                name=renamed[z.name],
                flipped=z.flipped != (sign[z.name] < 0),
                duplicate_of=renamed[z.duplicate_of],
            )
            for z in results.latents
        ],
        loadings=results.loadings * signs[:, None] + 0.0,
        latent_correlations=results.latent_correlations * np.outer(signs, signs),
        seeds=[_with(seed, signs=(signs * seed.signs).tolist()) for seed in results.seeds],
        enrichment=[
            one if signs[one.latent] > 0 else _with(one, higher=one.lower, lower=one.higher)
            for one in results.enrichment
        ],
        annotation_groups=[
            _with(one, means=one.means * of_factors + 0.0, ends=one.ends * of_factors + 0.0)
            for one in results.annotation_groups
        ],
        invariance=[_invariance(one, signs) for one in results.invariance],
        rotation=results.rotation and _rotation(results.rotation, signs),
        intervals=results.intervals and _intervals(results.intervals, signs[results.informative]),
        psychometrics=_psychometrics(results.psychometrics, renamed, sign),
        levels=[
            _with(level, factors=[_with(f, latent=renamed[f.latent]) for f in level.factors])
            for level in results.levels
        ],
        annotations=[
            _with(
                one,
                latent=renamed[one.latent],
                effect=one.effect * (sign[one.latent] if one.measure == "spearman" else 1),
            )
            for one in results.annotations
        ],
        evaluators={
            label: _with(
                result,
                tables={
                    title: relabelled_table(t, renamed, sign) for title, t in result.tables.items()
                },
            )
            for label, result in results.evaluators.items()
        },
    )


def _rotation(found: RotationSummary, signs: IntArray) -> RotationSummary:
    turned = [_with(one, correlation=one.correlation * signs[one.latent]) for one in found.targets]
    return _with(found, targets=turned)


def _invariance(found: Invariance, signs: IntArray) -> Invariance:
    factors = [
        _with(f, loadings=[_with(one, values=one.values * signs[f.latent]) for one in f.loadings])
        for f in found.factors
    ]
    return _with(found, factors=factors)


def _psychometrics(
    found: Psychometrics | None, renamed: Mapping[Any, Any], sign: Mapping[Any, int]
) -> Psychometrics | None:
    if found is None or (general := found.general) is None:
        return found
    parts = {renamed[name]: share * sign[name] for name, share in general.parts.items()}
    loadings = general.loadings * sign.get(general.latent, 1)
    general = _with(general, latent=renamed[general.latent], loadings=loadings, parts=parts)
    return _with(found, general=general)


def relabelled_table(table: Table, renamed: Mapping[str, str], sign: Mapping[str, int]) -> Table:
    labels, turn = {}, np.ones(table.values.shape)
    for axis, own, shape in (("rows", table.rows, (-1, 1)), ("columns", table.columns, (1, -1))):
        if table.latents_in in (axis, "both"):
            labels[axis] = [renamed[label] for label in own]
            turn *= np.reshape([sign[label] for label in own], shape)
    signed = np.reshape(
        table.signed or False, (-1, 1) if table.latents_in == "columns" else (1, -1)
    )
    return _with(table, **labels, values=table.values * np.where(signed, turn, 1) + 0.0)


def _intervals(intervals: Intervals, signs: IntArray) -> Intervals:
    both = np.outer(signs, signs)
    return _with(
        intervals,
        loadings=np.sort(intervals.loadings * signs[:, None], axis=0),
        correlations=intervals.correlations * both,
        correlation_bounds=np.sort(intervals.correlation_bounds * both, axis=0),
    )


def _views(stored: Mapping[str, Any], names: Sequence[str], signs: IntArray) -> dict[str, Any]:
    views = dict(stored)
    if "posterior_mean" in views:
        views["posterior_mean"] = views["posterior_mean"] * signs.astype(np.float32)
    for k, name in enumerate(names):
        if f"latent{k}_name" not in views:
            continue
        views[f"latent{k}_name"] = np.array(name)
        if signs[k] < 0:
            views[f"latent{k}_grid"] = -views[f"latent{k}_grid"][::-1]
            parts = ("curves", "strips", "typical", "matched", "levels", "ends")
            for key in views.keys() & {f"latent{k}_{part}" for part in parts}:
                views[key] = views[key][:, ::-1]
    return views
