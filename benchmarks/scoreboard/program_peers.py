"""The tools that find gene programs, each with its own defaults. They are installed by hand.

pip install cnmf mofapy2 drvi-py
"""

import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

RESTARTS = 10
"""cNMF's authors advise 100, which take ten times as long."""


def cnmf(cells: anndata.AnnData, _: pd.DataFrame, count: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        cells[:, np.ravel(cells.X.sum(axis=0)) > 0].write_h5ad(path := Path(folder, "cells.h5ad"))
        model = import_module("cnmf").cNMF(folder, "cells")
        model.prepare(
            str(path), [count], RESTARTS, seed=0, num_highvar_genes=min(2000, cells.n_vars)
        )
        model.factorize()
        model.combine()
        model.consensus(count, density_threshold=2.0, show_clustering=False)
        return model.load_results(count, 2.0)[0].to_numpy()


def mofa(cells: anndata.AnnData, logs: pd.DataFrame, count: int) -> np.ndarray:
    views = cells.var["view"][logs.columns] if "view" in cells.var else np.zeros(logs.shape[1])
    model = import_module("mofapy2.run.entry_point").entry_point()
    model.set_data_options()
    model.set_data_matrix([[logs.loc[:, views == view].to_numpy()] for view in pd.unique(views)])
    model.set_model_options(factors=count)
    model.set_train_options(seed=0, quiet=True)
    model.build()
    model.run()
    return model.model.nodes["Z"].getExpectation()


def drvi(cells: anndata.AnnData, logs: pd.DataFrame, _: int) -> np.ndarray:
    kind, cells = import_module("drvi.model").DRVI, cells[:, logs.columns].copy()
    kind.setup_anndata(cells, is_count_data=True)
    model = kind(cells, n_latent=32)
    model.train(max_epochs=400, plan_kwargs={"n_epochs_kl_warmup": 400}, enable_progress_bar=False)
    return model.get_latent_representation()


def as_cells(raw: pd.DataFrame, views: tuple[str, ...] | None) -> anndata.AnnData:
    about = pd.DataFrame({"view": views} if views else {}, index=raw.columns)
    return anndata.AnnData(sparse.csr_matrix(raw.to_numpy(np.float32)), var=about)


PEERS: dict[str, tuple[str, Callable[[anndata.AnnData, pd.DataFrame, int], np.ndarray]]] = {
    "cNMF": ("cnmf", cnmf),
    "MOFA": ("mofapy2", mofa),
    "DRVI": ("drvi", drvi),
}
"""The module of each, and what gives its scores from raw values, their logarithms and a count."""
