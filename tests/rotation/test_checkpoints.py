"""`rotate` writes real checkpoints, and studies rotate their seeds."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from pythae.models import AutoModel

import pythae_bf as bf
from pythae_bf.adapters import adapt
from pythae_bf.api import Rows
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.checkpoints.folding import rotated_copy
from pythae_bf.cli import main
from pythae_bf.errors import CheckpointError, FolderError
from pythae_bf.execution import training
from pythae_bf.recovery.benchmark import matched_correlation
from tests.checkpoints import stock
from tests.rotation.mixed import encoded, mcc, mixed_vae, reconstruction, table

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
MIXING = np.array([[1, 0.5, 0], [-0.3, 1, 0.2], [0.1, 0.4, 1]])
SMALL = {
    "network": {"hidden": [32]},
    "training": {"num_epochs": 60, "learning_rate": 0.01},
    "evaluators": ["fvh_lt"],
    "reference": {"runs": 1},
    "seeds": 2,
    "jobs": 1,
}
REFUSED = {"SVAE", "PoincareVAE", "VQVAE"}
TIED = {"RHVAE": "metric", "VAE_IAF": "as a flow does", "VAE_LinNF": "as a flow does"}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", sorted(set(stock.NAMES) - {"MSSSIM_VAE"}))
def test_each_of_pythaes_models_takes_a_rotation_into_its_weights_or_says_why_not(name):
    model, x = stock.make(name).eval(), stock.rows(40)
    arguments = model, adapt(model, (stock.FEATURES,)), Rows.from_array(x), MIXING
    if name in REFUSED:
        with pytest.raises(CheckpointError, match="cannot be rotated: its latents"):
            bf.rotate(model, x)
    elif name in TIED:
        with pytest.raises(CheckpointError, match=TIED[name]):
            rotated_copy(*arguments)
    else:
        copy = rotated_copy(*arguments)
        assert copy.folded
        assert type(copy.model) is type(model)
        expected = encoded(model, x).embedding @ torch.tensor(MIXING.T).float()
        torch.testing.assert_close(encoded(copy.model, x).embedding, expected)
        torch.testing.assert_close(reconstruction(copy.model, x), reconstruction(model, x))


def test_the_command_changes_only_the_weights_and_shows_before_and_after(tmp_path, capsys):
    (x, factors), original = table(), stock.saved(mixed_vae(), tmp_path / "model")
    x.to_csv("x.csv", index=False)
    before = files(original)
    with pytest.raises(SystemExit, match="0"):
        main(["rotate", "model", "--data", "x.csv", "--out", "new", "--trust-pickle"])
    after, printed = files(tmp_path / "new"), capsys.readouterr().out
    assert files(original) == before
    assert [name for name in before if after[name] != before[name]] == ["model.pt"]
    assert after["rotation.png"].startswith(b"\x89PNG")
    later = printed.split("After: LSSI")[1].splitlines()
    assert float(later[0].split(",")[0]) > 0.95
    assert sorted(
        {word[0] for word in line.replace(" and", "").split()[1:]}.pop() for line in later[1:4]
    ) == [*"abc"]
    opened = AutoModel.load_from_folder("new").eval()
    assert mcc(opened, x, factors) > 0.98
    own = encoded(mixed_vae(), x).log_covariance.exp().numpy()
    exact = np.sqrt(own @ np.square(json.loads(after["rotation.json"])["matrix"]).T)
    np.testing.assert_allclose((encoded(opened, x).log_covariance / 2).exp(), exact, rtol=0.02)
    with pytest.raises(FolderError, match="holds the original"):
        bf.rotate("model", x, tmp_path, trust_pickle=True, overwrite=True)


def test_networks_that_cannot_be_folded_are_wrapped_and_open_without_us(tmp_path):
    (x, factors), model = table(), mixed_vae(gain=2.0)
    stock.saved(model, tmp_path / "model")
    rotated = bf.rotate("model", x, "new", trust_pickle=True)
    assert "wrapped" in (tmp_path / "new" / "rotation.txt").read_text()
    assert mcc(rotated, x, factors) > 0.98
    np.save("x.npy", x.to_numpy("float32"))
    script = (
        "import sys; sys.modules['pythae_bf'] = None; import numpy, torch, pythae.models as m;"
        "v = m.AutoModel.load_from_folder('new'); x = torch.tensor(numpy.load('x.npy'));"
        "numpy.save('y.npy', v.decoder(v.encoder(x).embedding).reconstruction.detach())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_allclose(np.load("y.npy"), reconstruction(model, x), atol=1e-4)


def test_an_oblique_checkpoint_generates_what_the_original_does(tmp_path):
    x, model = table(correlation=0.6)[0], mixed_vae(correlation=0.6)
    bf.rotate(bf.rotate(model, x, rotation="independent"), x, "new")
    studies = [bf.evaluate(m, x, trust_pickle=True, evaluators=["fvh_lt"]) for m in (model, "new")]
    first, second = (study.generate(20_000).cov() for study in studies)
    assert first.loc["a0", "b0"] == pytest.approx(0.6 * 0.81, abs=0.03)
    np.testing.assert_allclose(second, first, atol=0.04)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder's study as trained, and then with a rotation."""
    x, folder = table()[0], tmp_path_factory.mktemp("rotated")
    plain = bf.run(x, folder, model="BfVAE", **SMALL)
    seed, scores = files(folder / "seeds" / "0"), plain.encode(x)
    rotated = bf.run(x, folder, model="BfVAE", rotation="geomin", **SMALL)
    assert files(folder / "seeds" / "0") == seed
    return plain, scores, rotated


def test_a_report_offers_the_rotation_that_then_makes_the_factors_solid(runs):
    (x, factors), (plain, scores, rotated) = table(), runs
    assert "run the same command again with rotation='geomin'" in plain.summary()
    assert list(rotated.factors.verdict[:4]) == ["solid"] * 3 + ["inactive"]
    again = bf.load(rotated.folder)
    np.testing.assert_allclose(again.encode(x), rotated.latents.iloc[:, :10], atol=1e-5)
    assert matched_correlation(factors, again.encode(x).to_numpy()) > 0.98
    np.testing.assert_allclose(again.decode(again.encode(x)), plain.decode(scores), atol=1e-3)
    assert "rotated by the method 'geomin'" in again.methods()


def test_our_own_seeds_rotate_without_a_pickle_and_a_rotated_run_exports(runs, tmp_path):
    (x, factors), study = table(), runs[2]
    scaled = (x - x.mean()) / x.std()
    assert len(bf.rotate(study.folder, x, "seeds")) == 2
    assert not list(tmp_path.rglob("*.pkl"))
    assert mcc(load_checkpoint("seeds/1"), scaled, factors) > 0.98
    bf.export(study.folder, "exported")
    codes = encoded(AutoModel.load_from_folder("exported"), scaled).embedding
    np.testing.assert_allclose(codes, study.latents.iloc[:, :10], atol=0.15)


def test_a_comparison_shows_a_model_both_ways_and_trains_it_once(monkeypatch):
    started, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *given: started.append(fit(*given)))
    options = SMALL | {"seeds": 1, "reference": {"runs": 0}}
    options |= {"sweep": {"rotation.name": ["none", "varimax"]}}
    studies = bf.compare(table()[0], ["BetaVAE"], "both", **options).studies
    plain, rotated = studies.values()
    assert (plain.results.rotation.applied, rotated.results.rotation.applied) == (False, True)
    assert rotated.evaluators["fvh_lt"].lssi > max(0.9, plain.evaluators["fvh_lt"].lssi)
    assert len(started) == 1
    assert files(plain.folder / "seeds" / "0") == files(rotated.folder / "seeds" / "0")


def test_the_default_model_gives_its_loadings_on_the_new_axes():
    x = table(1500, correlation=0.5)[0]
    study = bf.run(x, rotation="varimax", seeds=1, evaluators=["fvh_lt"], jobs=1)
    loadings, between = (
        study.loadings.iloc[:3].to_numpy(),
        study.results.latent_correlations[:3, :3],
    )
    np.testing.assert_allclose(between, np.eye(3), atol=0.03)
    implied, apart = loadings.T @ between @ loadings, ~np.eye(12, dtype=bool)
    np.testing.assert_allclose(implied[apart], x.corr().to_numpy()[apart], atol=0.02)
