"""What a rotation gains: on drawn tables, on drawn images, and for the two papers' models.

python -m benchmarks.rotation tables --first-draw 300
python -m benchmarks.rotation images
python -m benchmarks.rotation papers --out runs/rotation
python -m benchmarks.rotation questionnaires --data FOLDER --out runs/questionnaires
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pythae.models import BetaVAE, BetaVAEConfig
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale, scale

import pythae_bf as bf
from benchmarks.scoreboard.sets import Places
from pythae_bf.adapters import adapt
from pythae_bf.api import Rows, Seed
from pythae_bf.recovery import draw
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
from pythae_bf.recovery.summary import as_markdown
from pythae_bf.stats import varimax_axes
from pythae_bf_plugins.fvh_lt.evaluator import FvhLt

FAMILIES = ("equal", "unequal", "correlated", "many_factors", "non_linear", "interacting")
MODELS = ("BfVAE", "GCVAE", "DIPVAE", "BetaVAE")
IMAGES, SIDE, STEPS = 3000, 16, 3000
BASELINES = ("bfVAE", "factor-VAE", "beta-VAE", "VAE", "DIP-VAE-I", "DIP-VAE-II")
R_QUESTIONNAIRES = {
    "YouthGratitude": ("psychotools", "x[4:28]", "q" * 6 + "c" * 3 + "l" * 6 + "s" * 6 + "a" * 4),
    "ConspiracistBeliefs2016": ("psychotools", "ConspiracistBeliefs2016$resp", "gmewi" * 3),
    "big5": ("qgraph", "x", "NEOAC" * 48),
}
"""The package of each, R code for its answers, and a letter for each question's scale."""


def mcc(model, x, factors):
    with torch.no_grad():
        return matched_correlation(factors, model.eval().encoder(x).embedding.numpy())


def tables(given):
    """Each model with its defaults and one seed. A cell is the mean MCC before and after."""
    yield ["Family", "Best possible", *MODELS]
    for family in FAMILIES:
        drawn = [draw(family, given.first_draw + n) for n in range(given.draws)]
        best = np.mean([matched_correlation(one.factors, one.best_scores) for one in drawn])
        cells = []
        for name in MODELS:
            scores = []
            for one in drawn:
                model = bf.train(one.table, model=name, seeds=1, jobs=1).model()
                x = torch.tensor((one.table - one.table.mean(0)) / one.table.std(0)).float()
                scores.append([mcc(own, x, one.factors) for own in (model, bf.rotate(model, x))])
            cells.append("{:.2f} → {:.3f}".format(*np.mean(scores, axis=0)))
        yield [family, f"{best:.3f}", *cells]


def stock_beta_vae(x, seed, latents=10, steps=STEPS):
    """With Pythae's own networks."""
    torch.manual_seed(seed)
    model = BetaVAE(BetaVAEConfig(input_dim=tuple(x.shape[1:]), latent_dim=latents, beta=0.05))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    for _ in range(steps):
        optimizer.zero_grad()
        model({"data": x[torch.randint(len(x), (64,))]}).loss.backward()
        optimizer.step()
    return model


def images(given):
    yield ["Family", "Before", "After", "Seconds to rotate, over those of FVH-LT"]
    for family, make in IMAGE_FAMILIES.items():
        pixels, factors = make(IMAGES, given.first_draw)
        x = torch.nn.functional.adaptive_avg_pool2d(torch.tensor(pixels).float(), SIDE)
        x, truth = x / x.max(), factors.values[:, factors.values.std(axis=0) > 0]
        model = stock_beta_vae(x, given.first_draw)
        start = time.process_time()
        rotated, middle = bf.rotate(model, x), time.process_time()
        FvhLt().evaluate(Seed.of(adapt(model, tuple(x.shape[1:])), Rows.from_array(x)))
        ratio = (middle - start) / (time.process_time() - middle)
        yield [family, *(f"{mcc(own, x, truth):.2f}" for own in (model, rotated)), f"{ratio:.2f}"]


def questionnaires(given):
    """A stock BetaVAE with a latent for each scale. A cell is the adjusted Rand index."""
    places, tables = Places(given.data, given.out), given.data / "tables"
    key = (
        pd.read_csv(tables / "spi_big5_key.csv", index_col=0).iloc[:, 0].sort_values(kind="stable")
    )
    keyed = {"spi_big5": (pd.read_csv(tables / "spi_big5.csv")[key.index], key)}
    for name, (package, part, scales) in R_QUESTIONNAIRES.items():
        keyed[name] = pd.read_csv(places.r_table(package, name, part)), [*scales]
    yield ["Questionnaire", "As trained", "Rotated", "PCA", "PCA with varimax"]
    for name, (table, scales) in keyed.items():
        answers, count = table.dropna().to_numpy(float), len(set(scales))
        x, standard = torch.tensor(minmax_scale(answers)).float(), scale(answers)
        model = stock_beta_vae(x, 0, count, STEPS // 2).eval()
        scores = [own.encoder(x).embedding.detach().numpy() for own in (model, bf.rotate(model, x))]
        pca = PCA(count, whiten=True, random_state=0).fit(standard)
        axes = varimax_axes(pca.components_.T * np.sqrt(pca.explained_variance_))
        scores += [pca.transform(standard), pca.transform(standard) @ axes]
        leading = (abs(np.linalg.lstsq(scale(z), standard)[0]).argmax(axis=0) for z in scores)
        yield [name, *(f"{adjusted_rand_score(scales, own):.2f}" for own in leading)]


def papers(given):
    """FA15 at the bfVAE paper's settings. GCVAE gets its defaults for a table of that kind."""
    gcvae = {f"GCVAE-{v}": {"model": {"name": "GCVAE", "variant": v}} for v in ("I", "II", "III")}
    config = {
        "extends": "results/fa15",
        "compare": {"default": None, **gcvae},
        "evaluators": {"fvh_lt": {}, "mcc": {}},
        "sweep": {"rotation.name": ["none", "geomin"]},
        "seeds": given.seeds,
    }
    studies = bf.compare(config, out=given.out, jobs=given.jobs, stack=given.seeds).studies
    measures = {
        "MCC": lambda study: study.evaluators["mcc"].scores["mcc"],
        "LSSI": lambda study: study.evaluators["fvh_lt"].lssi,
    }
    yield ["Model", *(f"{name}, {way}" for name in measures for way in ("as trained", "rotated"))]
    for label in (*BASELINES, *gcvae):
        both = [one for name, one in studies.items() if name.startswith(f"{label}_")]
        yield [label, *(f"{read(one):.2f}" for read in measures.values() for one in both)]


def main():
    parts = {one.__name__: one for one in (tables, images, questionnaires, papers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--first-draw", type=int, default=0)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(as_markdown(list(parts[given.part](given))))


if __name__ == "__main__":
    main()
