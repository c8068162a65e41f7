"""What torch, joblib, LaTeX and file systems demand, where they cannot be asked directly."""

import errno
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from joblib import Parallel, delayed

import pythae_bf as bf
from pythae_bf._utils.rng import private_rng
from pythae_bf.config.resolution import resolve
from pythae_bf.config.schema import StudyConfig
from pythae_bf.errors import FolderError
from pythae_bf.execution.folder import claim
from pythae_bf.results.comparison_tables import latex_table
from pythae_bf.results.paper_tables import latex
from pythae_bf.trainers import loop
from pythae_bf.trainers.precision import MixedPrecision
from tests.data.helpers import prepared
from tests.report.bundles import make_comparison, make_results
from tests.stored.inputs import data_of, spots
from tests.study.tiny import run_tiny, two_factors

MODELS = {
    "table": (data_of("typed"), {}),
    "counts": (np.random.default_rng(0).poisson(3, (60, 40)), {}),
    "images": (spots(), {}),
    "bce": (spots(), {"model": {"name": "BfVAE", "reconstruction_loss": "bce"}}),
    "mahalanobis": (
        two_factors(),
        {"model": {"name": "GCVAE", "variant": "II", "latent_dim": 2}},
    ),
    "stock": (two_factors(), {"model": {"name": "BetaVAE"}}),
}


@pytest.mark.parametrize("name", MODELS)
def test_no_model_holds_the_double_precision_that_mps_refuses(name):
    values, sections = MODELS[name]
    data = prepared(values)
    model = resolve(StudyConfig(**sections), data).build(data.rows, 0)
    if hasattr(model, "initialize"):
        model.initialize(data.rows)
    assert torch.float64 not in {part.dtype for part in [*model.buffers(), *model.parameters()]}


def test_the_generator_of_mps_is_seeded_and_put_back(monkeypatch):
    state = ["the caller's"]
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda _: state[-1])
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda given, _: state.append(given))
    monkeypatch.setattr(torch.mps, "manual_seed", state.append)
    with private_rng(7):
        assert state[-1] == 7
    assert state[-1] == "the caller's"


class AsOnCuda(torch.overrides.TorchFunctionMode):
    """CUDA's autocast refuses these functions, which the CPU's would run in float32."""

    refused = ("binary_cross_entropy", "linalg_inv", "linalg_solve", "linalg_cholesky")

    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name = getattr(function, "__name__", "")
        assert not (torch.is_autocast_enabled("cpu") and name.startswith(self.refused)), name
        result = function(*arguments, **keywords or {})
        self.types.add(getattr(result, "dtype", None))
        return result


@pytest.mark.parametrize("name", MODELS)
def test_mixed_precision_keeps_inverses_and_cross_entropies_in_float32(name, monkeypatch):
    monkeypatch.setattr(loop, "precision_for", lambda model, *_: MixedPrecision(model, "cpu"))
    values, sections = MODELS[name]
    training = {"num_epochs": 2, "amp": True, "max_steps_per_epoch": 2}
    training = {"num_epochs": 2, "amp": True} if name == "stock" else training
    with AsOnCuda() as mode:
        trained = bf.train(values, seeds=1, jobs=1, training=training, **sections)
    assert np.isfinite(trained.histories["0"]["loss"]).all()
    assert (torch.bfloat16 in mode.types) or name in ("table", "counts", "images")
    assert not torch.is_autocast_enabled("cpu")


def scores():
    quick = bf.LatentFactors(random_state=0, training_params={"num_epochs": 5})
    return quick.fit(two_factors()).transform(two_factors())


def test_the_estimator_gives_the_same_in_threads_as_alone():
    for found in Parallel(4, backend="threading")(delayed(scores)() for _ in range(4)):
        np.testing.assert_array_equal(found, scores())


@contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, doubles])
def test_a_callers_mode_of_torch_changes_no_result(mode):
    def results():
        return scores(), run_tiny(seeds=1).encode(two_factors())

    with mode():
        found = results()
    for one, expected in zip(found, results(), strict=True):
        np.testing.assert_array_equal(one, expected)


def test_a_folder_is_held_on_a_file_system_without_flock(monkeypatch):
    def absent(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", absent)
    with (
        claim("out", "run"),
        pytest.raises(FolderError, match="Another process"),
        claim("out", "run"),
    ):
        pass


NAMES = [
    "age ≥ 65 & Δ weight (µg/m³, ‰)",
    "CO₂ at 20 °C, Na⁺ − α",
    "Ærø «Đặng» Łódź þ ą",
    "血圧 Привет 🙂",
    "a_very_long_name_" * 8,
    "W" * 60,
    "How often, in the last two weeks, did you feel unable to stop worrying? " * 2,
    "[50%] *#$~^\\{}",
]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_the_tables_compile_under_pdflatex_and_fit_the_page():
    results = make_results(NAMES)
    results = results.model_copy(update={"settings": {"data": {}}})
    latents = [
        results.latents[0].model_copy(update={"name": f"Conscientiousness {k} ≥"})
        for k in range(14)
    ]
    loadings = np.random.default_rng(0).uniform(-1, 1, (14, len(NAMES)))
    many = {"latents": latents, "loadings": loadings, "informative": [*range(14)]}
    comparison = make_comparison(NAMES)
    titles = {key: f"{key} Δ" for key in comparison.models[0].measures}
    tables = [latex(one, 0.3, "scores") for one in (results, results.model_copy(update=many))]
    compared = rf"\noindent\resizebox{{\linewidth}}{{!}}{{{latex_table(comparison, titles)}}}"
    body = "\n".join([*tables, compared])
    start = r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    for _ in range(2):  # a longtable finds its widths in the second pass
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b""
        )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert re.findall(r"Overfull \\hbox.*|Missing character.*", log) == []
    assert r"z14: Conscientiousness 13 $\geq$" in body.replace(r"\penalty500{}", "")
