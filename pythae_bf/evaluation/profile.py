"""How well one model reconstructs, and what each of its latents adds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pythae_bf.api import Codes, FactorSolution, FloatArray, LatentModel, Rows, row_correlations
from pythae_bf.data.sparse import column_range
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.io.stores import LazyRows

# Rows that are decoded once per latent and point at which it is averaged out.
_PROBE_ROWS, _FEWEST_PROBED, _PROBE_CELLS = 2000, 500, 1_000_000
_PROBE_IMAGES = 64
_AVERAGED_POINTS = 6
# Rows that are decoded once per latent and point of a response curve.
_CURVE_ROWS = 256
_CURVE_IMAGES = 16
_CURVE_POINTS = 10

_Predictor = Callable[[Rows, slice], FloatArray]
"""Predicts a chunk, given the chunk and its place among the rows."""


@dataclass(frozen=True)
class Profile:
    """One model's figures. Errors are in the model's units, on held-out rows where there are any.

    Without a decoder, `loadings` are covariances with the features and `explained` is the share of
    variance that a latent predicts linearly.
    """

    kl: FloatArray | None
    """(latents,): mean KL from the prior."""
    explained: FloatArray
    """(latents,): the share of variance that is lost when the latent is averaged out."""
    loadings: FloatArray
    """(latents, features): mean change in the decoded feature per sd of the latent's scores."""
    responses: FloatArray
    """(latents, features): the sd of that response. Far above |loading| where it is U-shaped."""
    patterns: FloatArray
    """(latents, features): the main direction of that response, with signs also where it bends.
    Of a model's own solution, the loadings, followed by the size of each feature's curve."""
    feature_r2: FloatArray
    """(features,): NaN for a feature that does not vary."""
    r2: float | None
    reconstruction_l2: float | None
    """Mean Euclidean error of a row when its posterior mean is decoded."""
    baseline_l2: float
    """The same error for the column means."""
    by_view: Mapping[str, FloatArray] = field(default_factory=dict)
    """For each view of the features, `explained` within that view alone."""

    def aligned(self, alignment: Alignment) -> "Profile":
        patterns = self.patterns[alignment.order]
        patterns[:, : self.loadings.shape[1]] *= alignment.signs[:, None]
        return replace(
            self,
            kl=alignment.columns(self.kl),
            explained=self.explained[alignment.order],
            loadings=self.loadings[alignment.order] * alignment.signs[:, None],
            responses=self.responses[alignment.order],
            patterns=patterns,
            by_view={view: own[alignment.order] for view, own in self.by_view.items()},
        )


def profile(
    model: LatentModel, rows: Rows, codes: Codes, held_out: Rows, own: FactorSolution | None = None
) -> Profile:
    """Profile `model`, given the `codes` of its training `rows`. Missing cells do not count.

    Where it has a solution of its `own`, the loadings and the shares of variance are that one's.
    """
    means = np.sum([c.flat().sum(axis=0, dtype=float) for c in rows.chunks()], axis=0) / len(rows)

    def baseline(chunk: Rows, part: slice) -> FloatArray:
        return means.astype(np.float32)

    total, baseline_l2 = _errors(held_out, baseline)
    counts_once = np.ones(len(rows.features))  # A copy or a total is no part of `explained`.
    counts_once[rows.design.derived] = 0
    kl = None if codes.kl is None else codes.kl.mean(axis=0, dtype=float)
    if not model.has_decoder:
        loadings, explained = _linear_loadings(rows, codes)
        unknown = np.full_like(total, np.nan)
        linear = loadings, abs(loadings), loadings
        return Profile(kl, explained, *linear, unknown, None, None, baseline_l2)

    scores = model.codes(held_out).mean
    residual, l2 = _errors(held_out, _reconstruction(model, scores))
    if own is None:
        loadings, responses, patterns = _responses(model, rows, codes)
        variances = _errors(probe := _probe(rows, held_out), baseline)[0]
        lost = _lost(model, probe, codes, variances)
        if rows.is_image and lost.sum() > 0:
            # Factors of images act together, and what they explain jointly is lost with each.
            explained = max(1 - residual.sum() / (total.sum() or np.inf), 0) * variances.sum()
            lost *= min(1, explained / lost.sum())
    else:
        loadings, curved = own.loadings, 0 if own.curved is None else own.curved
        responses = np.sqrt(loadings**2 + curved)
        patterns = np.hstack([loadings, np.sqrt(curved + 0 * loadings)])
        # What correlated factors explain together is split between them, as psych does.
        lost, variances = own.correlations @ loadings * loadings + curved, np.ones(len(total))

    def share(features: FloatArray) -> FloatArray:
        shares = lost @ features / (variances @ features or np.inf)
        return shares if own is None else shares.clip(0)

    views = np.array(rows.columns.views if rows.columns is not None else ())
    return Profile(
        kl=kl,
        explained=share(counts_once),
        by_view={str(view): share(counts_once * (views == view)) for view in dict.fromkeys(views)},
        loadings=loadings,
        responses=responses,
        patterns=patterns,
        feature_r2=1 - residual / np.where(total > 1e-12 * total.max(), total, np.nan),
        r2=float(1 - residual.sum() / total.sum()) if total.any() else None,
        reconstruction_l2=l2,
        baseline_l2=baseline_l2,
    )


def _responses(model: LatentModel, rows: Rows, codes: Codes) -> tuple[FloatArray, ...]:
    loadings, responses, patterns = _partial_dependence(model, rows, codes)
    if counts := list(model.log_linear):
        loadings[:, counts] = _regression_slopes(model, rows, codes)[:, counts]
        responses[:, counts] = np.abs(loadings[:, counts])
        agrees = np.where((patterns * loadings).sum(axis=1, keepdims=True) < 0, -1, 1)
        patterns[:, counts] = agrees * loadings[:, counts]
    return loadings, responses, patterns


def decode_rows(model: LatentModel, z: FloatArray, conditions: FloatArray | None) -> FloatArray:
    """`model.decode`, from arrays to an array."""
    given = None if conditions is None else model.tensor(conditions)
    return model.decode(model.tensor(z), given).detach().cpu().numpy()


def _reconstruction(model: LatentModel, z: FloatArray) -> _Predictor:
    return lambda chunk, part: _reconstruct(model, z[part], chunk)


def _reconstruct(model: LatentModel, z: FloatArray, rows: Rows) -> FloatArray:
    return model.expected_rows(model.tensor(z), rows).detach().cpu().numpy()


def _errors(rows: Rows, predict: _Predictor) -> tuple[FloatArray, float]:
    """Summed squared error per feature, and mean Euclidean error per row."""
    by_feature, lengths, start = np.zeros(len(rows.features)), 0.0, 0
    for chunk in rows.chunks():
        errors = predict(chunk, slice(start, start + len(chunk))) - chunk.flat()
        seen = None if chunk.observed is None else chunk.observed.reshape(errors.shape)
        squares = errors**2 if seen is None else errors**2 * seen
        lengths += float(np.sqrt(squares.sum(axis=1, dtype=float)).sum())
        by_feature += squares.sum(axis=0, dtype=float)
        start += len(chunk)
    return by_feature, lengths / len(rows)


def _probe(rows: Rows, held_out: Rows) -> Rows:
    """The held-out rows that the shares of variance rest on.

    A table's cells are winsorised to the range of the training rows, or one outlier could outweigh
    a whole factor.
    """
    if held_out.is_image:
        return held_out.take(slice(_PROBE_IMAGES))
    size = min(_PROBE_ROWS, max(_FEWEST_PROBED, _PROBE_CELLS // len(rows.features)))
    probe = held_out.take(slice(size))
    if probe.design.series:
        return probe  # It may well leave the range of the past.
    low, high = column_range(rows.x)
    if isinstance(probe.x, np.ndarray):
        return replace(probe, x=probe.x.clip(low, high))
    return replace(probe, x=LazyRows(probe.x, lambda x: x.clip(low, high), probe.shape))


def _lost(model: LatentModel, probe: Rows, codes: Codes, variances: FloatArray) -> FloatArray:
    """(latents, features): the squared error that is added when a latent is averaged out.

    It is at most all of a feature's own, though correlated latents that cancel could add more.
    """
    scores = model.codes(probe).mean
    with_all = _errors(probe, _reconstruction(model, scores))[0]
    lost = np.zeros((model.latent_dim, len(with_all)))
    for k, own in enumerate(codes.mean.T):
        if np.ptp(own) > 0:
            lost[k] = _errors(probe, _without_latent(model, scores, k, own))[0] - with_all
    return np.minimum(lost, variances)


def _without_latent(model: LatentModel, z: FloatArray, k: int, own: FloatArray) -> _Predictor:
    """The decoder's mean output as latent k runs over its `own` scores.

    Holding it at their mean would add a bias wherever the response is curved.
    """
    bins = np.array_split(np.sort(own), min(_AVERAGED_POINTS, len(own)))

    def predict(chunk: Rows, part: slice) -> FloatArray:
        moved, mean = z[part].copy(), np.zeros((len(chunk), len(chunk.features)), np.float32)
        for scores in bins:
            moved[:, k] = scores.mean()
            mean += _reconstruct(model, moved, chunk) * (len(scores) / len(own))
        return mean

    return predict


def _partial_dependence(
    model: LatentModel, rows: Rows, codes: Codes
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Slope, spread and pattern of the partial dependence (Friedman, 2001) on each latent."""
    probe = next(rows.take(slice(_CURVE_IMAGES if rows.is_image else _CURVE_ROWS)).chunks())
    slopes, spreads, patterns = np.zeros((3, model.latent_dim, len(rows.features)))
    for k, scores in enumerate(codes.mean.T):
        points = np.quantile(scores, (np.arange(_CURVE_POINTS) + 0.5) / _CURVE_POINTS)
        if np.ptp(points) == 0:  # nearly all rows share one score
            points = np.linspace(scores.min(), scores.max(), _CURVE_POINTS)
        if np.ptp(points) == 0:
            continue
        z, curve = codes.mean[: len(probe)].copy(), []
        for point in points:
            z[:, k] = point
            curve.append(decode_rows(model, z, probe.conditions).mean(axis=0, dtype=float))
        centred = np.array(curve) - np.mean(curve, axis=0)
        # A few quantiles spread less than the scores do, so both figures are scaled up to match.
        slopes[k] = (points - points.mean()) @ centred / (len(points) * points.var()) * scores.std()
        spreads[k] = centred.std(axis=0) / points.std() * scores.std()
        shape = np.linalg.eigh(centred @ centred.T)[1][:, -1]
        patterns[k] = shape @ centred / (np.sqrt(len(points)) * points.std()) * scores.std()
    return slopes, spreads, patterns


def _regression_slopes(model: LatentModel, rows: Rows, codes: Codes) -> FloatArray:
    """The slopes of the plane through the rows' expected values, per sd of each latent.

    Under a log link, partial dependence misses the markers of a rare kind of row, and is ruled by
    pairs of scores that no row has.
    """
    probe = rows.take(slice(_PROBE_ROWS))
    z, spread = codes.mean[: len(probe)], codes.mean.std(axis=0, dtype=float)
    known = [np.ones((len(z), 1)), *([] if probe.conditions is None else [probe.conditions])]
    inverse = np.linalg.pinv(np.hstack([z, *known]), 1e-6)[: model.latent_dim]
    slopes, start = np.zeros((model.latent_dim, len(rows.features))), 0
    for chunk in probe.chunks():
        part = slice(start, start := start + len(chunk))
        slopes += inverse[:, part] @ decode_rows(model, z[part], chunk.conditions)
    return slopes * spread[:, None]


def _linear_loadings(rows: Rows, codes: Codes) -> tuple[FloatArray, FloatArray]:
    x = rows.take(slice(_PROBE_ROWS)).flat()
    spread = x.std(axis=0, dtype=float)
    loadings = np.nan_to_num(row_correlations(codes.mean[: len(x)].T, x.T)) * spread
    return loadings, (loadings**2).sum(axis=1) / max((spread**2).sum(), 1e-300)
