"""Bundles with a known structure, for testing the report without training anything."""

import io
import math
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from PIL import Image

from pythae_bf.results.bundle import Bundle
from pythae_bf.results.comparison import ComparedModel, Comparison, Measure, PairedDifference
from pythae_bf.results.format import (
    DataSummary,
    EvaluatorResult,
    LatentSummary,
    LssiParts,
    ModelSummary,
    NoiseReference,
    Results,
    SeedSummary,
    Spread,
    latent_names,
)

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=x onerror="document.title=1">',
    r"cost in $ and $\frac{",
    "=SUM(A1:A9)",
    "{{ 7 * 7 }} & more",
    "血圧（収縮期）",
    "ضغط الدم",
    "a_very_long_name_" * 20,
]


def make_results(names=None, *, shape=None, latents=4, factors=2, seeds=3, **changes):
    """Feature j follows factor j % factors alone; loadings shrink with j and alternate in sign."""
    shape = shape or [len(names) if names else 8]
    names = names or [f"x{j + 1}" for j in range(math.prod(shape))]
    j = np.arange(len(names))
    loadings = np.full((latents, len(names)), 0.001)
    if factors:
        loadings[j % factors, j] = (0.9 - 0.4 * j / len(j)) * (-1.0) ** (j // factors)
    active = np.arange(latents) < factors
    explained = np.where(active, 0.4 / (1 + np.arange(latents)), 0.0)
    kl = np.where(active, 1.5, 0.01)
    fields = {
        "features": names,
        "informative": [*range(factors)],
        "informative_rule": "beats the shuffled reference",
        "k_max": factors,
        "reconstruction_l2": Spread(mean=1.234, sd=0.056),
        "baseline_l2": 2.718,
        "r2": Spread(mean=0.72, sd=0.01),
        "latents": [
            LatentSummary(
                name=name,
                verdict="solid" if active[k] else "inactive",
                kl=Spread(mean=kl[k], sd=0.0),
                explained=Spread(mean=explained[k], sd=0.0),
                noise_level=0.125 + 0.02 * k,
                found_in=seeds if active[k] else 0,
                stability=0.97 if seeds > 1 else None,
                score_sd=0.95,
                posterior_sd=0.25,
            )
            for k, name in enumerate(latent_names(latents))
        ],
        "loadings": loadings,
        "loadings_sd": np.zeros_like(loadings),
        "responses": np.abs(loadings),
        "feature_r2": np.linspace(0.9, -0.1, len(names)),
        "latent_correlations": np.eye(latents),
        "reference_seed": "0",
        "aligned_on": "fvh_lt",
        "seeds": [
            SeedSummary(
                name=str(seed),
                order=[*range(latents)],
                signs=[1] * latents,
                informative=[*range(factors)],
                unmatched=[],
                agreement=np.where(active, 1 - 0.02 * seed, np.nan),
                kl=kl,
                explained=explained,
                reconstruction_l2=1.234,
            )
            for seed in range(seeds)
        ],
        "noise_reference": NoiseReference(
            runs=2, kl=np.full((2, latents), 0.1), explained=np.full((2, latents), 0.02)
        ),
        "evaluators": {"fvh_lt": matrix_result(loadings**2, factors)},
        "data": DataSummary(
            source="table.csv",
            kind="table" if len(shape) == 1 else "image",
            shape=shape,
            n_rows=100,
            split={"train": 80, "test": 20},
            notices=["Standardised each feature."],
        ),
        "model": ModelSummary(name="BfVAE", adapter="gaussian"),
        "settings": {"seeds": seeds},
        "versions": {"pythae-bf": "0.1.0"},
        "plugins": {},
    }
    return Results(**fields | changes)


def matrix_result(matrix, k_max, **changes):
    fields = {
        "evaluator": "fvh_lt",
        "title": "FVH-LT",
        "description": "The variance of each feature as a latent moves.",
        "settings": {"steps": 1000},
        "matrix": matrix,
        "k_max": k_max,
        "lssi": 0.81,
        "lssi_parts": LssiParts(c1=0.93, c2=0.94, separation=0.92, tau=0.037, k_eff=2),
        "lssi_info": 0.77,
        "lssi_interval": (0.79, 0.83),
        "lssi_reference": 0.31,
    }
    return EvaluatorResult(**fields | changes)


def bare_bundle(results):
    """A bundle with no views and no history."""
    return Bundle(results, pd.DataFrame())


def full_bundle(results):
    """A bundle with the views of a linear decoder, and a history with one controller."""
    rng = np.random.default_rng(0)
    size = (200, len(results.latents))
    views = {"posterior_mean": rng.normal(size=size), "posterior_sd": rng.uniform(0.2, 0.3, size)}
    grid = np.linspace(-2, 2, 9)
    channels, *frame = results.data.shape
    for k in results.informative[:24]:
        views |= {f"latent{k}_name": np.array(f"z{k + 1}"), f"latent{k}_grid": grid}
        if frame:
            views[f"latent{k}_strips"] = rng.integers(
                256, size=(2, 9, *frame, channels), dtype="u1"
            )
            views[f"latent{k}_typical"] = views[f"latent{k}_strips"][:1] // 2
        else:
            top = np.argsort(-results.responses[k])[:8]
            curve = 100 + np.outer(grid, results.loadings[k, top])
            views[f"latent{k}_features"] = top
            views[f"latent{k}_curves"] = np.array([curve - 1, curve, curve + 1])
    for key in ("originals", "reconstructions", "samples") if frame else ():
        views[key] = rng.integers(256, size=(13, *frame, channels), dtype="u1")
    epoch = np.arange(1, 21)
    history = pd.DataFrame(
        {
            "epoch": epoch,
            "loss": 3 + 20 / epoch,
            "test_loss": 4 + 20 / epoch,
            "loss_weight": 1.0,
            "kl": 6 - 2 / epoch,
            "kl_target": 6.0,
            "kl_weight": 1 / epoch,
            "learning_rate": 1e-3,
        }
    )
    histories = {seed.name: history for seed in results.seeds}
    return replace(bare_bundle(results), views=views, histories=histories)


def make_comparison(labels, **changes):
    """Each model separates less than the one before, and reconstructs better."""

    def measure(value):
        return Measure(value=value, by_seed=[value - 0.02, value, value + 0.02], sd=0.02)

    models = [
        ComparedModel(
            label=label,
            model="BfVAE",
            report=f"{label}/report.html",
            latent_dim=10,
            k_max=4 - i,
            n_informative=4,
            reconstruction_l2=None,
            measures={
                "reconstruction_l2": measure(2 * 0.75**i),
                "lssi.fvh_lt": measure(0.9 * (2 / 3) ** i),
                "udr.score": Measure(value=0.5, by_seed=[], sd=0),
            },
        )
        for i, label in enumerate(labels)
    ]
    differences = [
        PairedDifference(label=label, measure="lssi.fvh_lt", mean=-0.3, interval=(-0.35, -0.25))
        for label in labels[1:]
    ]
    fields = {"data": make_results().data, "seeds": [0, 1, 2], "true_factors": 4, "versions": {}}
    return Comparison(models=models, **{"differences": differences} | fields | changes)


def png():
    stream = io.BytesIO()
    Image.new("RGB", (40, 30), "red").save(stream, "PNG")
    return stream.getvalue()


class Page(HTMLParser):
    """A page's elements as (tag, attributes), its visible `text`, and its tables' `rows`."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.rows, self._words, self._cell = [], [], [], False
        self.feed(html)
        self.text = " ".join("".join(self._words).split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._cell = True
        if tag in ("td", "th", "dd", "br"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._cell = self._cell and tag not in ("td", "th")

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self._words.append(data)
        if self._cell:
            self.rows[-1][-1] += data

    def values(self, tag, attribute):
        return [attrs.get(attribute) for name, attrs in self.elements if name == tag]
