"""The default model for tables as a scikit-learn transformer."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from pythae_bf import registry
from pythae_bf._utils.messages import quoted
from pythae_bf._utils.rng import GENERATORS_IN_USE, private_rng
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, Rows
from pythae_bf.config.layers import load_layers
from pythae_bf.config.resolution import resolve
from pythae_bf.data import Dataset, prepare, prepare_like, read
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import UserError, warn
from pythae_bf.evaluation.aligned import AlignedModel
from pythae_bf.evaluation.factors import by_importance
from pythae_bf.evaluation.profile import decode_rows, profile
from pythae_bf.execution.progress import progress
from pythae_bf.io.options import DataOptions
from pythae_bf.models import contract
from pythae_bf.notices import Notice
from pythae_bf.trainers.fit import fit_in_memory

_TYPES = {"continuous", "binary", "ordinal", "count"}
_DRAWS = 32
# A grid search fits many times, so this uses half a study's steps, and fewer rows for loadings.
_STEPS_PER_EPOCH, _PROFILED_ROWS = 10, 2000
# A pipeline's other steps choose the columns and the folds, so no column or row is set aside.
_AS_GIVEN: dict[str, Any] = {
    "as_is": True,
    "keep_constant": True,
    "test_fraction": 0,
    "transform": True,
    "dependence": "independent",
}
_ACCEPTED: dict[str, Any] = {
    "accept_sparse": ("csr", "csc"),
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}
# By a notice's code, what to do where a study has an option and the estimator has none.
_CURES = dict.fromkeys(
    ["missing_codes", "unclear_codes"], " Replace any missing-value codes with NaN before fitting."
)


def _as_parameters(options: Mapping[str, Any]) -> str | None:
    names = [key.removeprefix("data.") for key in options]
    return f"{names[0]}=True" if names in (["keep_outliers"], ["keep_codes"]) else None


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Torch's generator and default type are shared, and a search may fit in several threads."""
    with GENERATORS_IN_USE, default_modes():
        yield


class LatentFactors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Factor analysis that counts its own factors: one seed of `AdditiveVAE`, in memory.

    It takes missing cells and sparse matrices, and scales the features itself, skewed ones by
    logarithms. Gross outliers count as missing, and a warning names them. It gives
    no verdicts and no intervals: `run` does.

    Parameters
    ----------
    n_factors : int, default=None
        How many factors to fit. By default they are counted, and noise has none.
    random_state : int or RandomState, default=None
        The seed of the start and of training.
    feature_types : str or list of str, default="auto"
        "continuous", "binary", "ordinal" or "count", for all features or for each. "auto"
        recognises them by their values.
    keep_outliers : bool, default=False
        Whether to model even the cells that lie far from all others of their feature.
    keep_codes : bool, default=False
        Whether numbers that look like codes for missing, such as -99, are taken as values.
    model_params : mapping, default=None
        Further options of `AdditiveVAE`, such as ``overlap``.
    training_params : mapping, default=None
        Trainer options, such as ``num_epochs``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
        The standardised pattern, as in `Study.loadings`. The factor that explains most is first.
    n_components_ : int
        The number of factors.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Each factor's share of the variance.
    n_features_in_, feature_names_in_
        As in any estimator.
    model_ : AdditiveVAE
        The Pythae model. It takes scaled rows, and has its latents in its own order.

    Examples
    --------
    >>> scores = LatentFactors(random_state=0).fit_transform(table)  # doctest: +SKIP
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "n_factors": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
        "feature_types": [StrOptions({"auto", *_TYPES}), "array-like"],
        "keep_outliers": ["boolean"],
        "keep_codes": ["boolean"],
        "model_params": [Mapping, None],
        "training_params": [Mapping, None],
    }

    def __init__(
        self,
        n_factors: int | None = None,
        random_state: Any = None,
        *,
        feature_types: Any = "auto",
        keep_outliers: bool = False,
        keep_codes: bool = False,
        model_params: Mapping[str, Any] | None = None,
        training_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_factors = n_factors
        self.random_state = random_state
        self.feature_types = feature_types
        self.keep_outliers = keep_outliers
        self.keep_codes = keep_codes
        self.model_params = model_params
        self.training_params = training_params

    @_undisturbed()
    @progress("Fitting")
    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the factors and train on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            NaN marks a missing cell.
        y : object, default=None
            Not used.
        """
        self._validate_params()
        X = validate_data(self, X, ensure_min_samples=2, ensure_min_features=2, **_ACCEPTED)
        if (self.n_factors or 0) > X.shape[1]:
            raise UserError(
                f"n_factors is {self.n_factors}, but X has only {X.shape[1]} features. Lower "
                "n_factors."
            )
        seed = int(check_random_state(self.random_state).randint(2**31))
        given = {"types": self._declared_types(), "keep_outliers": bool(self.keep_outliers)}
        given["keep_codes"] = bool(self.keep_codes)
        sections = {
            "data": _AS_GIVEN | given,
            "model": {**(self.model_params or {}), "name": "AdditiveVAE"},
            "training": {"max_steps_per_epoch": _STEPS_PER_EPOCH, **(self.training_params or {})},
            "n_factors": self.n_factors and int(self.n_factors),
        }
        config = load_layers(X, None, sections)
        dataset = read(X, config.data)
        if dataset.dropped:
            empty = [self._name(int(name[1:]) - 1) for name in dataset.dropped]
            raise UserError(f"X has no value in the column {empty[0]!r}. Leave it out.")
        if lack := dataset.lack():
            raise UserError(self._reworded(lack, dataset))
        self._pass_on(dataset)
        data = prepare(dataset, config.data)
        recipe, splits = resolve(config, data), Splits.of(data, by_content=True)
        self.model_ = fit_in_memory(recipe, splits.train, seed)
        self._schema = data.schema

        model, used = adapt(self.model_, data.rows.shape), self.model_.decoder.used
        rows = splits.for_evaluation()[0].take(slice(_PROFILED_ROWS))
        own = registry.capabilities_of(recipe.spec).solution(self.model_)
        found = profile(model, rows, model.codes(rows), rows, own and own.padded(model.latent_dim))
        unused = model.latent_dim - used
        self._alignment = by_importance(found, ["not tested"] * used + ["inactive"] * unused)  # type: ignore[arg-type]
        found = found.aligned(self._alignment)
        self.components_ = found.loadings[:used]
        self.explained_variance_ratio_ = found.explained[:used]
        self.n_components_ = self._n_features_out = used
        if not used:
            warn(
                "No factor stands out from noise, so transform will return no columns. To fit "
                "factors anyway, set n_factors."
            )
        return self

    @_undisturbed()
    def transform(self, X: Any) -> FloatArray:
        """The posterior means, (rows, n_components_), each from its row's observed cells.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            NaN marks a missing cell.
        """
        rows, dtype = self._rows(X)
        return self._aligned().codes(rows).mean[:, : self.n_components_].astype(dtype)

    @_undisturbed()
    def inverse_transform(self, X: Any) -> FloatArray:
        """The expected rows for these scores, in the data's units.

        Parameters
        ----------
        X : array-like of shape (rows, n_components_)
            Scores.
        """
        check_is_fitted(self)
        z, model = check_array(X, ensure_min_features=0), self._aligned()
        if z.shape[1] != self.n_components_:
            raise UserError(f"Expected scores on {self.n_components_} factors, found {z.shape[1]}.")
        z = np.pad(z, [(0, 0), (0, model.latent_dim - z.shape[1])])
        chunks = Rows(z, self._schema.features).chunks()
        return self._schema.to_units(np.vstack([decode_rows(model, c.x[:], None) for c in chunks]))

    @_undisturbed()
    def score_samples(self, X: Any) -> FloatArray:
        """The log-likelihood of each row's observed cells, by importance sampling.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            NaN marks a missing cell.
        """
        rows = self._rows(X)[0]
        return np.concatenate([self._log_likelihood(chunk) for chunk in rows.chunks()])

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`. On held-out rows, it compares numbers of factors.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            NaN marks a missing cell.
        y : object, default=None
            Not used.
        """
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _name(self, position: int) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))[position]

    def _pass_on(self, dataset: Dataset) -> None:
        """Give the warnings of reading, with the caller's names for the columns."""
        for message in dataset.warnings:
            warn(self._reworded(message, dataset))

    def _reworded(self, message: str, dataset: Dataset) -> str:
        notice = Notice.of(message)
        text = notice.worded(_as_parameters).replace(dataset.source, "X", 1)
        text += _CURES.get(notice.code, "")
        return re.sub(r"'x(\d+)'", lambda found: self._column(int(found[1]) - 1), text)

    def _column(self, position: int) -> str:
        name = self._name(position)
        return quoted(name) if isinstance(name, str) else f"X[:, {name}]"

    def _declared_types(self) -> dict[str, str]:
        given = self.feature_types
        if isinstance(given, str):
            return {} if given == "auto" else {"*": given}
        if len(given) != self.n_features_in_ or not {*given} <= _TYPES:
            raise UserError(
                f"feature_types: expected one of {', '.join(sorted(_TYPES))} for each of the "
                f"{self.n_features_in_} features, found {list(given)!r:.200}."
            )
        return {f"x{j + 1}": str(kind) for j, kind in enumerate(given)}

    def _rows(self, X: Any) -> tuple[Rows, Any]:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_ACCEPTED)
        options = DataOptions(**_AS_GIVEN, keep_ties=True, keep_codes=bool(self.keep_codes))
        prepared = prepare_like(X, self._schema, options)
        self._pass_on(prepared.dataset)
        return prepared.rows, X.dtype

    def _aligned(self) -> AlignedModel:
        return AlignedModel(adapt(self.model_, self._schema.shape), self._alignment)

    @torch.no_grad()
    def _log_likelihood(self, rows: Rows) -> FloatArray:
        model, x = self.model_, torch.tensor(rows.flat())
        seen = torch.ones_like(x).bool() if rows.observed is None else torch.tensor(rows.observed)
        batch = contract.to_batch(model, {"data": x, "observed": seen})
        q, prior = model.posterior(batch), model.prior(batch)
        root = q.scale_tril if q.event_shape else torch.diag_embed(q.scale)
        q = torch.distributions.MultivariateNormal(q.mean, scale_tril=root, validate_args=False)
        with private_rng(0):  # All rows share their draws, so none depends on its neighbours.
            draws = torch.randn(_DRAWS, model.latent_dim)
        weights = []
        for z in (q.mean + root @ draw for draw in draws):
            cells = contract.likelihood_at(model, z, batch).log_prob(x).where(seen, 0)
            weights.append(cells.sum(dim=1) + prior.log_prob(z) - q.log_prob(z))
        evidence = torch.stack(weights).double().logsumexp(dim=0).numpy() - math.log(_DRAWS)
        # A density, unlike a probability, depends on the units.
        own = model.encoder.projection
        typed = model.decoder.typed if own is None else own.counts
        scales = np.log(self._schema.scale) * (1 if typed is None else ~typed.numpy())
        facts = self._schema.column_facts
        logs = (x.numpy() * facts.scale + facts.center + np.log(facts.log_unit or 1)) * facts.logged
        stretch = scales + logs * (1 if typed is None else ~typed.numpy())
        return evidence - (seen.numpy() * stretch).sum(axis=1)
