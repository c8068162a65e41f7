"""The default on counts, beside scikit-learn's NMF: in time, or in how well cell types separate.

python benchmarks/counts.py                             # 10,000 x 2,000 simulated counts
python benchmarks/counts.py CELLS.h5ad --types COLUMN   # real cells
"""

import argparse
import time
import warnings

import anndata
import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sparse_counts import FACTORS, simulate

import pythae_bf as bf


def nmf(counts, components):
    """Of log(1 + x) at equal depth, as is usual for cells."""
    x = sparse.csr_matrix(counts).toarray()
    depth = x.sum(axis=1, keepdims=True)
    x = np.log1p(x * np.median(depth) / depth)
    return NMF(components, init="nndsvda", max_iter=500, random_state=0).fit_transform(x)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def speed():
    counts = simulate(10_000, 2_000, level=-0.5).toarray()
    theirs = timed(lambda: nmf(counts, FACTORS + 1))[1]
    print(f"NMF, told the count: {theirs:.1f} s")
    for name, call in {
        "LatentFactors": lambda: bf.LatentFactors(random_state=0).fit(counts).n_components_,
        "A whole study": lambda: len(bf.run(counts).informative),
    }.items():
        found, ours = timed(call)
        print(
            f"{name}: {ours:.1f} s, {ours / theirs:.1f} times NMF's, {found} of {FACTORS} factors"
        )


def separation(path, column):
    cells = anndata.read_h5ad(path)
    study = bf.run(cells)
    count, folds = len(study.informative), StratifiedKFold(5, shuffle=True, random_state=0)
    scores = {f"default, {count} factors": study.latents.iloc[:, study.informative]}
    scores |= {f"NMF, {k} factors": nmf(cells.X, k) for k in sorted({count, 10})}
    for name, own in scores.items():
        right = cross_val_score(KNeighborsClassifier(15), scale(own), cells.obs[column], cv=folds)
        print(f"{name}: 15 nearest neighbours name {right.mean():.1%} of the types")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cells", nargs="?")
    parser.add_argument("--types", default="bulk_labels")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.cells:
        separation(arguments.cells, arguments.types)
    else:
        speed()
