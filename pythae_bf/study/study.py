"""A finished study as Python sees it, and opening one from its folder."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pythae_bf._utils.files import write_atomic
from pythae_bf._utils.messages import listed, suggest
from pythae_bf._utils.ownership import write_beside, write_folder
from pythae_bf._utils.transaction import readable, was_carried_out
from pythae_bf.api import FloatArray
from pythae_bf.config.yaml_io import read_config
from pythae_bf.data import Schema
from pythae_bf.errors import FolderError, UserError, warn
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.execution.folder import (
    CONFIG,
    claim,
    read_manifest,
    recover,
    seed_folder,
)
from pythae_bf.execution.progress import progress
from pythae_bf.execution.replacing import replacing
from pythae_bf.results import naming
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import LssiParts, Results, Spread
from pythae_bf.results.frames import evaluator_frames, study_frames
from pythae_bf.results.paper_tables import Per, loadings_table
from pythae_bf.results.store import RESULTS, read_bundle, read_histories, read_record, write_bundle
from pythae_bf.study import exports
from pythae_bf.study.annotated import annotate
from pythae_bf.study.loaders import load_evaluated, loaders
from pythae_bf.study.trained import Trained

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pythae_bf.report.document import Draw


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
        A row for each latent: verdict, explained variance, KL, stability, omega and determinacy.
    loadings : DataFrame of shape (latents, features)
        The signed change in each scaled feature per standard deviation of each latent.
    loading_intervals, correlation_intervals : DataFrame or None
        95% intervals of the factors' loadings and correlations, as ``estimate``, ``low`` and
        ``high``. Where there are none, ``results.no_intervals`` says why.
    annotation_groups : DataFrame or None
        Each factor's mean score in each group of an annotation, and the groups at its ends.
    invariance, invariance_loadings : DataFrame or None
        Whether each factor has the same loadings in each group of ``data.annotations``, or in a
        second sample, and those loadings.
    latents_sd : DataFrame or None
        For each input row, its posterior standard deviations.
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
        self._hold(bundle)

    def _hold(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.results: Results = bundle.results
        self.informative: list[int] = self.results.informative
        self.factor_counts: list[int] = self.results.factor_counts
        self.reconstruction_l2: Spread | None = self.results.reconstruction_l2
        self.latents: pd.DataFrame = bundle.latents
        self.latents_sd: pd.DataFrame | None = bundle.latents_sd
        frames = study_frames(self.results)
        self.factors: pd.DataFrame = frames["factors"]
        self.loadings: pd.DataFrame = frames["loadings"]
        self.loading_intervals: pd.DataFrame | None = frames.get("loading_intervals")
        self.correlation_intervals: pd.DataFrame | None = frames.get("correlation_intervals")
        self.annotation_groups: pd.DataFrame | None = frames.get("annotation_groups")
        self.invariance: pd.DataFrame | None = frames.get("invariance")
        self.invariance_loadings: pd.DataFrame | None = frames.get("invariance_loadings")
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
        vars(self).pop("_latent_model", None)  # it has the signs of the earlier bundle

    def _repr_html_(self) -> str:
        from pythae_bf.report.notebook import findings_html

        return findings_html(self.results)

    @property
    def reference_seed(self) -> str:
        """The seed that the others are aligned to."""
        return self.results.reference_seed

    def summary(self) -> str:
        """The findings that the report opens with, as plain text."""
        from pythae_bf.report import findings

        return "\n".join(findings(self.results))

    @progress("Writing the report")
    def save_report(
        self, path: str | os.PathLike[str], *, rows: bool = False, overwrite: bool = False
    ) -> None:
        """Write the report, one HTML file that works offline and holds nothing about single rows.

        Parameters
        ----------
        path : path
            The file to write.
        rows : bool, default=False
            Whether to write ``rows.js`` beside it, with the rows' names, scores, annotations and
            images. The page shows them for as long as that file is there.
        overwrite : bool, default=False
            Whether to replace a file that is not as this method wrote it.
        """
        from pythae_bf.report import ROWS_FILE, render

        page, report = Path(path).expanduser(), render(self.bundle)
        beside = {ROWS_FILE: report.rows} if rows and report.rows else {}
        write_beside(page, {page.name: report.html, **beside}, overwrite)

    def figures(self) -> dict[str, "Figure"]:
        """Each of the report's figures as a new matplotlib figure, by its name in ``figures/``."""
        from pythae_bf.report.study_page import study_figures

        return study_figures(self.bundle)

    def figure(self, name: str) -> "Figure":
        """One of `figures`.

        Parameters
        ----------
        name : str
            Such as "loadings", "scree", "scores" or "traversal_z1".
        """
        figures = self.figures()
        if name not in figures:
            raise UserError(f"This study has no figure {name!r}. {suggest(name, figures)}")
        return figures[name]

    def rename(
        self,
        names: Mapping[str, str] | None = None,
        *,
        flip: str | Iterable[str] = (),
        overwrite: bool = False,
    ) -> None:
        """Name factors and flip their signs: here, in the run folder, and for `encode`.

        Parameters
        ----------
        names : mapping, default=None
            New names by the present ones, or by ``z1``, ``z2``, ..., which always work.
        flip : str or list of str, default=()
            The factors to turn round, by any of their names.
        overwrite : bool, default=False
            Whether a file in the run folder that is not the run's own may be replaced by a result
            of its name.
        """
        names, flip = dict(names or {}), [flip] if isinstance(flip, str) else list(flip)
        if self.folder is None:
            self._hold(self._relabelled(names, flip))
        elif names or flip:
            with claim(self.folder, read_manifest(self.folder)["job"]) as folder:
                if _identity(read_record(folder / RESULTS, Results)) != _identity(self.results):
                    raise FolderError(f"{folder} has changed since it was opened. Load it again.")
                request = repr([names, flip])
                if was_carried_out(folder, request):
                    warn(
                        "An earlier command made this change before it was interrupted, so the "
                        "change is not made again."
                    )
                elif (bundle := self._relabelled(names, flip)) is not self.bundle:
                    publish(bundle, folder, overwrite=overwrite, request=request)
                    self._hold(bundle)

    def _relabelled(self, names: Mapping[str, str], flip: Iterable[str]) -> Bundle:
        renamed = naming.new_names(self.results, names)
        flips = {
            renamed.index(one) if one in renamed else naming.position_of(self.results, one)
            for one in flip
        }
        changed = flips or renamed != self.results.names
        return naming.relabelled(self.bundle, renamed, flips) if changed else self.bundle

    def flip(self, *latents: str) -> None:
        """Turn factors round, as `rename` does. A second flip undoes the first.

        Parameters
        ----------
        *latents : str
            Their names.
        """
        self.rename(flip=latents)

    def loadings_table(self, threshold: float = 0.3, per: Per = None) -> pd.DataFrame:
        """The factors' loadings as a paper prints them: sorted, labelled and marked.

        Parameters
        ----------
        threshold : float, default=0.3
            Smaller loadings are NaN, but for that on a feature's own factor.
        per : {"scores", "factor"}, default=None
            Per standard deviation of the scores, as in `loadings`, or of the factor itself, as
            in a classical pattern matrix.
        """
        return loadings_table(self.results, threshold, per)

    def methods(self) -> str:
        """A methods paragraph that states what was run, and then the works that it cites."""
        from pythae_bf.report.methods import methods

        paragraph, references = methods(self.results)
        return "\n".join([paragraph, "", *references]) + "\n"

    @progress("Writing the files for a paper")
    def save_for_paper(
        self,
        folder: str | os.PathLike[str],
        *,
        figures: str = "pdf",
        threshold: float = 0.3,
        per: Per = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write loadings.xlsx, loadings.tex, model.lav, methods.txt and ``figures/``.

        ``model.lav`` is the structure that was found, as lavaan syntax. Returns the files.

        Parameters
        ----------
        folder : path
            Where to write.
        figures : {"pdf", "svg", "png"}, default="pdf"
            The figures' format.
        threshold : float, default=0.3
            As in `loadings_table`.
        per : {"scores", "factor"}, default=None
            As in `loadings_table`.
        overwrite : bool, default=False
            Whether to replace files that are not as this method wrote them.
        """
        files = exports.table_files(self.results, threshold, per) | {"methods.txt": self.methods()}
        return write_folder(
            folder, files | exports.figure_files(self.figures(), figures), overwrite
        )

    def ranked_features(self, latent: str) -> pd.Series:
        """One factor's loadings, from the highest to the lowest.

        Parameters
        ----------
        latent : str
            Its name.
        """
        return exports.ranked(self.results, naming.position_of(self.results, latent))

    def save_rankings(
        self, folder: str | os.PathLike[str], *, overwrite: bool = False
    ) -> list[Path]:
        """Write each factor's `ranked_features` as a .rnk file for GSEA. Returns the files.

        Parameters
        ----------
        folder : path
            Where to write.
        overwrite : bool, default=False
            Whether to replace files that are not as this method wrote them.
        """
        return write_folder(folder, exports.ranking_files(self.results), overwrite)

    def to_anndata(self, adata: Any) -> None:
        """Write the factors into ``obsm["X_bf"]``, ``varm["bf_loadings"]`` and ``uns["bf"]``.

        Cells and genes are matched by name. Cells that the study has not seen are encoded, and
        genes that it did not use get loadings of 0.

        Parameters
        ----------
        adata : AnnData
            It is changed in place.
        """
        annotate(self.bundle, adata, self.encode)

    def _names(self) -> list[str]:
        return self.results.names

    def _rotation(self) -> FloatArray | None:
        return next(s.rotation for s in self.results.seeds if s.name == self.reference_seed)

    def _alignment(self) -> Alignment:
        seed = next(seed for seed in self.results.seeds if seed.name == self.reference_seed)
        return Alignment(np.array(seed.order), np.array(seed.signs))


def _identity(results: Results) -> str:
    return results.model_dump_json(include={"latents", "seeds"})


def with_earlier_names(bundle: Bundle, folder: Path) -> Bundle:
    """`bundle` with the names and signs that the user gave the results that it is to replace."""
    try:
        earlier = read_record(folder / RESULTS, Results)
    except FolderError:  # there are none, or they are to be written anew for being damaged
        return bundle
    bundle, lost = naming.inherited(bundle, earlier)
    if lost:
        warn(
            f"No factor in the new results matches {listed(lost)}, so that name or sign was not "
            "kept."
        )
    return bundle


@progress("Writing the results")
def publish(
    bundle: Bundle,
    folder: Path,
    config: Mapping[str, Any] | None = None,
    draw: "Draw | None" = None,
    schema: Schema | None = None,
    **options: Any,
) -> None:
    """Put the results and their report into a run folder. `options` are those of `replacing`.

    If the report cannot be drawn, earlier results stay. Where there are none, the new are kept.
    """
    from pythae_bf.report import render

    page, failure = {}, None
    try:
        page = render(bundle, draw).files()
    except Exception as error:
        if (folder / RESULTS).is_file():
            raise
        failure = error
    with replacing(folder, config, **options) as target:
        write_bundle(bundle, target)
        if schema is not None:
            schema.save(target)
        for name, content in page.items():
            write_atomic(target / name, content)
    if failure is not None:
        raise failure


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
    with suppress(FolderError, OSError):  # A file is in use, or the folder is read-only.
        recover(run)
    manifest = read_manifest(Path(folder).expanduser())
    if manifest["job"] in ("compare", "tune"):
        inside = "a folder for each model: load one" if manifest["job"] == "compare" else "no model"
        raise FolderError(f"{folder} is the output of '{manifest['job']}', and holds {inside}.")
    if readable(run, RESULTS).is_file():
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
    return Trained(run, read_config(run / CONFIG), schema, loaders(paths), read_histories(paths))


def _schema(folder: Path) -> Schema:
    schema = Schema.load(folder)
    if schema is None:
        raise FolderError(f"{folder} has lost its schema.json. Copy it from another seed.")
    return schema
