"""The default, and its peers as their own users would set them up."""

import sys
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA, FastICA

import pythae_bf as bf
from benchmarks.scoreboard import program_peers
from benchmarks.scoreboard.measures import Fit
from benchmarks.scoreboard.sets import DataSet
from pythae_bf.data import DataOptions, Dataset, read
from pythae_bf.recovery import psych
from pythae_bf.stats import varimax_axes

PEERS = {
    "table": ("psych", "PCA", "ICA"),
    "omics": ("PCA", "ICA", "varimax", *program_peers.PEERS),
    "images": ("PCA", "ICA"),
}
_VARIABLE_GENES, _MOST_ITEM_LEVELS, _SHUFFLES = 2000, 10, 100


def default(data: DataSet) -> Fit:
    study = bf.run(data.source, data=data.options, jobs=1)
    factors = study.factors.iloc[study.informative]
    scores = study.latents[factors.index].to_numpy(float)
    return Fit(scores, study.loadings.loc[factors.index].T, int(sum(factors.verdict == "solid")))


def peer(name: str, data: DataSet) -> Fit:
    table = _features(data)
    scale = table.std() if data.kind != "images" else 1
    x = ((table - table.mean()) / scale).fillna(0).to_numpy()
    x = x.clip(max=10) if data.kind == "omics" else x
    if name == "psych":
        types = [_item_type(cells) for _, cells in table.items()]
        loadings, weights = psych.factor_analysis(table.to_numpy(), types, None)
        return Fit(x @ weights, pd.DataFrame(loadings, table.columns))
    if not (count := data.components or parallel_analysis(x)):
        return Fit(x[:, :0], pd.DataFrame(index=table.columns))
    with warnings.catch_warnings(action="ignore"):
        if name in program_peers.PEERS:
            dataset = read(data.source, DataOptions(**data.options))
            if name != "MOFA" and _raw(dataset).min(axis=None) < 0:
                raise bf.UserError(f"{name} needs counts.")
            with redirect_stdout(sys.stderr):
                cells = program_peers.as_cells(_raw(dataset), dataset.views)
                scores = program_peers.PEERS[name][1](cells, table, count)
        elif name == "varimax":
            model = PCA(count, whiten=True, random_state=0).fit(x)
            loadings = model.components_.T * np.sqrt(model.explained_variance_)
            scores = model.transform(x) @ varimax_axes(loadings)
        else:
            model = {"PCA": PCA, "ICA": FastICA}[name](count, random_state=0)
            scores = model.fit_transform(x)
    return Fit(scores, pd.DataFrame(x.T @ (scores / scores.std(axis=0)) / len(x), table.columns))


def parallel_analysis(x: np.ndarray) -> int:
    """The leading eigenvalues that pass the 95th percentile of those of shuffled columns."""
    rng = np.random.default_rng(0)
    shuffled = [np.linalg.svdvals(rng.permuted(x, axis=0)) for _ in range(_SHUFFLES)]
    return int(np.argmin([*(np.linalg.svdvals(x) > np.quantile(shuffled, 0.95, axis=0)), False]))


def _item_type(cells: pd.Series) -> str:
    is_item = cells.nunique() <= _MOST_ITEM_LEVELS and not (cells.dropna() % 1).any()
    return "continuous" if not is_item else "binary" if cells.nunique() == 2 else "ordinal"


def _features(data: DataSet) -> pd.DataFrame:
    """The columns that we read as features. Genes are normalised, logged and selected."""
    if data.kind == "images":
        return pd.DataFrame(data.source.reshape(len(data.source), -1).astype(np.float32))
    dataset = read(data.source, DataOptions(**data.options))
    table = _raw(dataset)
    if data.kind == "omics" and table.min(axis=None) >= 0:
        totals = table.sum(axis=1)
        table = table.div(totals / totals.median(), axis=0)
        table = np.log1p(table[_variable_genes(table)])
    for _, batch in dataset.conditions.items():
        table = table - table.groupby(batch.to_numpy(), observed=True).transform("mean")
    return table.loc[:, table.std() > 0]


def _raw(dataset: Dataset) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(dataset.values[:], float), columns=dataset.features)


def _variable_genes(table: pd.DataFrame) -> pd.Index:
    """As Seurat and scanpy choose them: by dispersion, among genes of about the same mean."""
    table = table.loc[:, (table > 0).sum() >= min(5, len(table) // 4)]
    dispersion = np.log(table.var() / table.mean())
    bins = dispersion.groupby(pd.cut(np.log1p(table.mean()), 20), observed=True)
    excess = (dispersion - bins.transform("mean")) / bins.transform("std")
    return excess.fillna(1).nlargest(_VARIABLE_GENES).index
