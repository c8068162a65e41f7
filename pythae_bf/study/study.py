"""A finished study as Python sees it, and opening one from its folder."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.files import write_atomic
from pythae_bf.analysis.aligned import Alignment
from pythae_bf.config.yaml_io import read_yaml
from pythae_bf.data import Schema
from pythae_bf.errors import FolderError
from pythae_bf.execution.folder import (
    CONFIG,
    REPORT,
    read_manifest,
    seed_folder,
    settle,
    write_report,
)
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import LssiParts, Results, Spread
from pythae_bf.results.frames import evaluator_frames, study_frames
from pythae_bf.results.store import RESULTS, read_bundle, read_histories, write_bundle
from pythae_bf.study.loaders import load_evaluated, loaders
from pythae_bf.study.trained import Trained


@dataclass(frozen=True)
class EvaluatorView:
    """One evaluator's result. The LSSI fields are None where it gives no matrix."""

    scores: dict[str, float | None]
    matrix: pd.DataFrame | None
    """Latents by features, averaged over the aligned seeds."""
    tables: dict[str, pd.DataFrame]
    lssi: float | None
    lssi_info: float | None
    lssi_parts: LssiParts | None
    k_max: int | None


class Study(Trained):
    """Trained seeds and what was found in them. Latent k is the same latent in every part.

    `run`, `evaluate` and `load` return one. It has all that `Trained` has, for the reference seed.

    Parameters
    ----------
    folder : Path or None
        The run folder, if the study was kept.
    schema : Schema
        The data's columns and scaling.
    models : mapping of str to callable
        By seed, a call that returns its Pythae model.
    bundle : Bundle
        All that evaluation found.

    Attributes
    ----------
    factors : DataFrame
        A row for each latent: verdict, explained variance, KL and stability.
    loadings : DataFrame of shape (latents, features)
        The signed change in each scaled feature per standard deviation of each latent.
    latents : DataFrame
        For each input row, its posterior means ``z1``, ``z2``, ... and its ``split``.
    informative : list of int
        The informative latents, counted from 0.
    factor_counts : list of int
        Every number of factors that the data supports, where the model counts them.
    evaluators : dict of str to EvaluatorView
        By label: ``matrix``, ``lssi``, ``scores``, ``tables`` and so on.
    reconstruction_l2 : Spread or None
        The held-out reconstruction error: its ``mean`` and ``sd`` over seeds.
    results : Results
        The content of results.json.
    """

    def __init__(
        self,
        folder: Path | None,
        schema: Schema,
        models: Mapping[str, Callable[[], Any]],
        bundle: Bundle,
    ) -> None:
        super().__init__(folder, bundle.results.settings, schema, models, bundle.histories)
        self.bundle = bundle
        self.results: Results = bundle.results
        self.informative: list[int] = self.results.informative
        self.factor_counts: list[int] = self.results.factor_counts
        self.reconstruction_l2: Spread | None = self.results.reconstruction_l2
        self.latents: pd.DataFrame = bundle.latents
        frames = study_frames(self.results)
        self.factors: pd.DataFrame = frames["factors"]
        self.loadings: pd.DataFrame = frames["loadings"]
        self.evaluators = {
            label: EvaluatorView(
                result.scores,
                *evaluator_frames(result, self.results),
                result.lssi,
                result.lssi_info,
                result.lssi_parts,
                result.k_max,
            )
            for label, result in self.results.evaluators.items()
        }

    @property
    def reference_seed(self) -> str:
        """The seed that the others are aligned to."""
        return self.results.reference_seed

    def summary(self) -> str:
        """The findings that the report opens with, as plain text."""
        from pythae_bf.report import findings

        return "\n".join(findings(self.results))

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report, one HTML file that works offline.

        Parameters
        ----------
        path : path
            The file to write or replace.
        """
        from pythae_bf.report import render

        write_atomic(Path(path), render(self.bundle).html)

    def _alignment(self) -> Alignment:
        seed = next(seed for seed in self.results.seeds if seed.name == self.reference_seed)
        return Alignment(np.array(seed.order), np.array(seed.signs))


def publish(bundle: Bundle, folder: Path) -> None:
    """Store the results, and then the report, whose failure would so lose nothing."""
    from pythae_bf.report import render

    (folder / REPORT).unlink(missing_ok=True)
    write_bundle(bundle, folder)
    report = render(bundle)
    write_report(folder, report.html, report.figures)


def load(
    folder: str | os.PathLike[str],
    *,
    trust_pickle: bool = False,
    networks: Mapping[str, Any] | None = None,
) -> Any:
    """Open a run folder: as a `Study`, or as `Trained` if it has not been evaluated.

    Results open without the plugins that made them. Models are loaded when first used.

    Parameters
    ----------
    folder : path
        The `out` of `run`, `train` or `evaluate`, or one model's folder in that of `compare`.
    trust_pickle : bool, default=False
        Whether the pickled networks of an evaluation's checkpoints may run.
    networks : mapping, default=None
        Classes to use in place of those pickles, under "encoder" and "decoder".

    Returns
    -------
    Study or Trained
    """
    run = Path(folder).expanduser().resolve()
    settle(run)
    manifest = read_manifest(Path(folder).expanduser())
    if manifest["job"] in ("compare", "tune"):
        inside = "a folder for each model: load one" if manifest["job"] == "compare" else "no model"
        raise FolderError(f"{folder} is the output of '{manifest['job']}', and holds {inside}.")
    if (run / RESULTS).is_file():
        bundle = read_bundle(run)
        if manifest["job"] == "evaluate":
            stored = zip(
                manifest["checkpoints"].items(), manifest["inputs"]["weights"], strict=True
            )
            options = {"trust_pickle": trust_pickle, "networks": networks}
            models: dict[str, Callable[[], Any]] = {
                name: partial(load_evaluated, path, digest, **options)
                for (name, path), digest in stored
            }
            return Study(run, _schema(run), models, bundle)
        paths = {seed.name: seed_folder(run, seed.name) for seed in bundle.results.seeds}
        return Study(run, _schema(paths[bundle.results.reference_seed]), loaders(paths), bundle)

    from pythae_bf.checkpoints import find_checkpoints

    paths = {path.name: path for path in find_checkpoints(run)}
    schema = _schema(next(iter(paths.values())))
    return Trained(run, read_yaml(run / CONFIG), schema, loaders(paths), read_histories(paths))


def _schema(folder: Path) -> Schema:
    schema = Schema.load(folder)
    if schema is None:
        raise FolderError(f"{folder} has lost its schema.json. Copy it from another seed.")
    return schema
