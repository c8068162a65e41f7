"""Writing a study into an AnnData object, matched by name."""

from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed
from pythae_bf.errors import DataError, warn
from pythae_bf.io.table import unique_names
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.frames import factor_frame
from pythae_bf.results.paper_tables import require_factors_of_a_table


def annotate(bundle: Bundle, adata: Any, encode: Any) -> None:
    """`encode` scores an AnnData of cells that the study has not seen."""
    results, shown = bundle.results, bundle.results.informative
    if not hasattr(adata, "obsm"):
        raise DataError(f"Expected an AnnData object, found {type(adata).__name__}.")
    require_factors_of_a_table(results, "to_anndata")
    # Row numbers are no names: ours count from 1, and those of an AnnData from 0.
    ids = bundle.latents.index
    cells = _positions(
        ids[:0] if ids.name == "row" and ids.dtype.kind == "i" else ids, adata.obs_names
    )
    # Repeated symbols are numbered as they were in reading, which is scanpy's way.
    symbols = unique_names([*map(str, adata.var_names)], "", [], as_scanpy=True)
    genes = pd.Index(results.features).get_indexer(symbols)
    if (cells < 0).all() and (genes < 0).all():
        raise DataError(
            "No cell or gene of this AnnData is in the study, whose rows are called "
            f"{listed(bundle.latents.index[:3])} and whose features are called "
            f"{listed(results.features[:3])}."
        )
    scores = bundle.latents.iloc[:, shown].to_numpy(np.float32)[cells]
    if (new := cells < 0).any():
        try:
            scores[new] = encode(adata[new]).iloc[:, shown]
        except DataError as error:
            scores[new] = np.nan
            warn(
                f"{new.sum():,} cells are not in the study and could not be scored, so they are "
                f"NaN in obsm['X_bf']. Leave them out before finding neighbours. {error}"
            )
        else:
            warn(
                f"{new.sum():,} cells are not in the study, and were scored from this AnnData's "
                "values. Those must be in the units of the study's data, such as raw counts."
            )
    if (genes < 0).all():
        warn("None of the study's features is in var_names, so varm['bf_loadings'] is all 0.")

    factors = factor_frame(results).iloc[shown].drop(columns="informative")
    numbers = factors.drop(columns="verdict").astype(float)
    adata.obsm["X_bf"] = scores
    # As in scanpy's PCA, a gene that was not used has loadings of 0.
    adata.varm["bf_loadings"] = np.where(genes[:, None] < 0, 0, results.loadings[shown].T[genes])
    adata.uns["bf"] = {
        "latents": np.array(factors.index, dtype=object),
        "verdicts": np.array(factors["verdict"], dtype=object),
        **{name: column.to_numpy() for name, column in numbers.items()},
        "model": results.model.name,
        "version": results.versions.get("pythae-bf", ""),
    }


def _positions(ours: pd.Index, theirs: pd.Index) -> Any:
    """Where each of their names is among ours, or -1."""
    if not theirs.is_unique:
        raise DataError(
            f"obs_names repeat ({listed(theirs[theirs.duplicated()], 3)}), so they cannot be "
            "matched. Call adata.obs_names_make_unique(), both before the run and before "
            "annotating."
        )
    return ours.astype(str).get_indexer(theirs.astype(str))
