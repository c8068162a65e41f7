"""Using a study's trained models: encoding new rows, and decoding latents to the data's units."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.messages import listed, suggest
from pythae_bf._utils.options import parse_options
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.api import FloatArray, LatentModel, Rows
from pythae_bf.data import Prepared, Schema, prepare_like
from pythae_bf.data.new_rows import new_levels, prepare_loosely, widened
from pythae_bf.errors import DataError, UserError, warn
from pythae_bf.evaluation.aligned import AlignedModel, Alignment
from pythae_bf.execution.progress import progress
from pythae_bf.io.options import DataOptions
from pythae_bf.results.format import latent_names

Conditions: TypeAlias = Mapping[str, Any] | pd.DataFrame | None
_FATES_OF_NEW_LEVELS = (
    "There are too few such rows to estimate their batch effect, so they were scored as if they "
    "came from an average batch.",
    "The scores of those rows were aligned with the most similar training rows.",
)
_STORED: Any = ...
"""Stands for an option that is left out, since None is a value."""


class Trained:
    """Trained seeds, with the preprocessing of their data. `pythae_bf.train` returns one.

    `encode`, `decode` and `generate` use the reference seed, which before evaluation is the first.

    Parameters
    ----------
    folder : Path or None
        The run folder, if the seeds were kept.
    config : mapping
        The config with every value filled in, as in config.yaml.
    schema : Schema
        The data's columns and scaling.
    models : mapping of str to callable
        By seed, a call that returns its Pythae model.
    histories : mapping of str to DataFrame
        By seed, a row for each epoch, as in history.csv.

    Attributes
    ----------
    folder, config, histories
        As given.
    """

    def __init__(
        self,
        folder: Path | None,
        config: Mapping[str, Any],
        schema: Schema,
        models: Mapping[str, Callable[[], Any]],
        histories: Mapping[str, pd.DataFrame],
    ) -> None:
        self.folder = folder
        self.config = dict(config)
        self.histories = dict(histories)
        self._schema = schema
        self._models = models

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self._models)} seeds, in {self.folder or 'memory'}>"

    @property
    def features(self) -> list[str]:
        """The names of the model's features, in its order."""
        return list(self._schema.features)

    @property
    def reference_seed(self) -> str:
        """The seed that encodes and decodes."""
        return next(iter(self._models))

    @default_modes()
    def model(self, seed: int | str | None = None) -> Any:
        """A seed's Pythae model. It takes scaled rows, and has its latents as it was trained to.

        Parameters
        ----------
        seed : int or str, default=None
            By default, the reference seed.
        """
        name = self.reference_seed if seed is None else str(seed)
        if name not in self._models:
            raise UserError(f"There is no finished seed {name}. {suggest(name, self._models)}")
        return self._models[name]()

    @default_modes()
    @progress("Encoding")
    def encode(
        self,
        data: Any,
        *,
        id: str | None = _STORED,
        na_values: str | float | Sequence[str | float] | Mapping[str, Any] = _STORED,
        features_in_rows: bool = _STORED,
        sheet: str | int | None = _STORED,
        key: str | None = _STORED,
        separator: str | None = _STORED,
        decimal: str | None = _STORED,
        encoding: str | None = _STORED,
        header: bool | None = _STORED,
        **data_options: Any,
    ) -> pd.DataFrame:
        """The posterior means of new rows, with the stored preprocessing.

        An option that is left out is the study's own where that suits the new file, and is
        otherwise detected. None always detects it.

        Parameters
        ----------
        data : path, DataFrame, array or AnnData
            The rows. Columns are matched by name.
        id : str, optional
            The column that names the rows.
        na_values : str, number, list of them or mapping, optional
            Further codes for a missing cell. A mapping gives them for some columns.
        features_in_rows : bool, optional
            Whether each row is a feature.
        sheet, key : str, optional
            The sheet of a workbook; the array, layer or file inside the data file.
        separator, decimal, encoding : str, optional
            How a text file is written.
        header : bool, optional
            Whether the first row holds names.
        **data_options
            The other fields of `pythae_bf.data.DataOptions`, such as ``skip_rows``.

        Returns
        -------
        DataFrame of shape (rows, latents)
        """
        given = {k: v for k, v in locals().items() if k in DataOptions.model_fields}
        given = {name: value for name, value in given.items() if value is not _STORED}
        stored = DataOptions(**self.config["data"]).for_new_data(data).model_dump()
        options = parse_options(
            DataOptions, stored | given | data_options, "data", "the data section"
        )
        # This imports torch, which reading results does not need.
        from pythae_bf.evaluation.scoring import score_all

        capabilities = registry.capabilities_of(type(self._model))
        prepare = prepare_loosely if capabilities.takes_other_data(self._model) else prepare_like
        prepared = prepare(data, self._schema, options)
        for message in prepared.dataset.warnings:
            warn(message)
        scores, whole = (
            score_all(self._latent_model, prepared, self._schema).mean,
            prepared.dataset.whole,
        )
        for name, levels in new_levels(prepared).items():
            self._adjust(scores, prepared, name, levels)
        return pd.DataFrame(scores, (whole or prepared.dataset).ids, self._names())

    def _adjust(self, scores: FloatArray, prepared: Prepared, name: str, levels: pd.Series) -> None:
        """Shift the `scores` of each new level of a condition, and say so."""
        capabilities, whole = registry.capabilities_of(type(self._model)), prepared.dataset.whole
        rows, order = widened(prepared.rows, self._schema), np.random.default_rng(0).permutation
        rotation, alignment, outcomes = self._rotation(), self._alignment(), {}
        for level in levels.dropna().unique():
            own = (levels == level).to_numpy()
            read = np.flatnonzero(own if whole is None else own[whole.sampled])
            shift = capabilities.shift_of_new_level(self._model, rows.take(order(read)))
            outcomes[level] = shift is not None
            if shift is not None:
                shift = shift if rotation is None else rotation @ shift
                scores[own] += (
                    shift if alignment is None else shift[alignment.order] * alignment.signs
                )
        for adjusted, fate in enumerate(_FATES_OF_NEW_LEVELS):
            if named := [level for level, done in outcomes.items() if done == adjusted]:
                warn(f"The model has not seen {listed(named)} as its condition {name!r}. {fate}")

    @default_modes()
    def decode(self, latents: Any, conditions: Conditions = None) -> Any:
        """Rows in the data's units: a DataFrame, or an array of images.

        Parameters
        ----------
        latents : array of shape (rows, latents), or DataFrame with a column for each latent
            The points to decode.
        conditions : mapping or DataFrame, default=None
            For a conditional model: by name, one value or one for each row.
        """
        return self._decoded(latents, conditions, self._latent_model.decode)

    def _decoded(self, latents: Any, conditions: Conditions, decode: Callable[..., Any]) -> Any:
        model, schema = self._latent_model, self._schema
        if not model.has_decoder:
            raise UserError("This model has no decoder.")
        z = _points(latents, self._names())
        # As `Rows`, the points come in chunks that suit the size of the output.
        points = Rows(z, schema.features, conditions=self._encoded(conditions, len(z)))
        decoded = [
            decode(model.tensor(chunk.x), model.conditions(chunk)).cpu().numpy()
            for chunk in points.chunks()
        ]
        values = schema.to_units(np.concatenate(decoded))
        if schema.kind == "image":
            return values.reshape(-1, *schema.shape)
        index = latents.index if isinstance(latents, pd.DataFrame) else None
        return pd.DataFrame(values, index, self.features)

    @default_modes()
    def generate(
        self, count: int, conditions: Conditions = None, *, seed: int = 0, noise: bool = False
    ) -> Any:
        """New rows in the data's units, from draws of the model's own prior.

        Parameters
        ----------
        count : int
            How many rows.
        conditions : mapping or DataFrame, default=None
            For a conditional model: by name, one value each or one for each row.
        seed : int, default=0
            The seed of the draws.
        noise : bool, default=False
            Whether each cell is drawn from its likelihood, so that counts are whole and answers
            lie on their scale. Without, it is the expected value.
        """
        if count < 1:
            raise UserError(f"count: expected 1 or more, found {count}.")
        model, rng = self._latent_model, np.random.default_rng(seed)
        given = self._encoded(conditions, count)
        z = model.sample_prior(count, rng, None if given is None else model.tensor(given))
        if not noise:
            return self.decode(z, conditions)
        drawn = self._decoded(z, conditions, lambda z, given: model.simulate(z, rng, given))
        return _without_round_off(drawn, self._schema)

    def _encoded(self, conditions: Conditions, count: int) -> Any:
        given = self._schema.encode_conditions({} if conditions is None else conditions, count)
        return given if self._schema.condition_dim else None

    def _names(self) -> list[str]:
        return latent_names(self._latent_model.latent_dim)

    def _alignment(self) -> Alignment | None:
        return None

    def _rotation(self) -> FloatArray | None:
        return None

    @cached_property
    def _model(self) -> Any:
        return self.model()

    @cached_property
    def _latent_model(self) -> LatentModel:
        # This imports torch, which reading results does not need.
        from pythae_bf.adapters import adapt
        from pythae_bf.adapters.rotating import RotatedModel

        model: LatentModel = adapt(self._model, self._schema.shape)
        if (matrix := self._rotation()) is not None:
            model = RotatedModel(model, matrix)
        return model if (alignment := self._alignment()) is None else AlignedModel(model, alignment)


def _without_round_off(values: Any, schema: Schema) -> Any:
    """Drop the digits that scaling in single precision has spoilt, so that a drawn 3 is 3."""
    columns, size = schema.column_facts, np.abs(np.asarray(values))
    unit = np.array(columns.log_unit or 1)
    error = np.where(columns.logged, np.log1p(size / unit), size)
    error += np.abs(columns.center) + columns.scale
    error *= 4 * np.finfo(np.float32).eps * np.where(columns.logged, unit + size, 1)
    steps = 10 ** np.floor(-np.log10(2 * error)).clip(min=0)
    return (values * steps).round() / steps + 0.0


def _points(latents: Any, names: list[str]) -> Any:
    latent_dim = len(names)
    if isinstance(latents, pd.DataFrame):  # A factor with a name of its own keeps its number too.
        numbered = zip(latent_names(latent_dim), names, strict=True)
        latents = latents.rename(columns={z: name for z, name in numbered if name not in latents})
    if isinstance(latents, pd.DataFrame) and set(names) & set(latents.columns):
        if absent := [name for name in names if name not in latents.columns]:
            raise DataError(f"The latents lack the columns {', '.join(absent)}.")
        latents = latents[names]
    z = np.atleast_2d(np.asarray(latents, dtype=np.float32))
    if z.ndim != 2 or z.shape[1] != latent_dim or len(z) == 0:
        raise DataError(f"Expected latents of shape (rows, {latent_dim}), found {z.shape}.")
    if not np.isfinite(z).all():
        raise DataError("The latents hold NaN or infinite values.")
    return z
