"""Exports, opened by Pythae in a process that cannot import us."""

import pickle
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from pythae.models import VAE, AutoModel, VAEConfig
from torch.distributions import Normal

import pythae_bf as bf
from pythae_bf.errors import CheckpointError, FolderError
from pythae_bf.models import BaseVAE, BaseVAEConfig
from tests.study.conftest import quiet_findings  # noqa: F401
from tests.study.tiny import run_tiny, snapshot, two_factors

pytestmark = pytest.mark.usefixtures("blank_report", "fresh_registry")

# Each folder is used as its own model card says, and saved again as `push_to_hf_hub` would.
STRANGER = """
import pickle, sys
sys.path.extend(sys.argv[1:])
sys.modules["pythae_bf"] = sys.modules["pythae_bf_plugins"] = None
found = {}
for folder, data in pickle.load(open("given.pkl", "rb")).items():
    names = {"folder": folder, "data": data}
    exec(open(f"{folder}/README.md").read().split("```python")[1].split("```")[0], names)
    names["model"].save(f"{folder}-again")
    found[folder] = type(names["model"]).__name__, names["codes"].numpy(), names["rows"]
pickle.dump(found, open("found.pkl", "wb"))
"""


class Squashed(BaseVAE):
    def sample(self, q):
        return super().sample(q).tanh()

    def decode(self, z, conditions=None):
        return super().decode(z, conditions) + z[:, :1].square()


def test_pythae_alone_gives_each_models_codes_and_rows_as_the_run_does():
    bf.register(Squashed, BaseVAEConfig)
    rng, table = np.random.default_rng(0), two_factors(70)
    mixed = table.assign(a1=table["a1"].round().clip(-2, 2), b2=(table["b2"] > -3).astype(int))
    mixed.iloc[::9, 1] = np.nan
    sites = table.assign(
        site=np.resize(list("abc"), 70), age=rng.normal(size=70), b1=table["b1"].abs()
    )
    given = {"conditions": ["site", "age"], "log": ["b1"]}
    default = partial(bf.train, seeds=1, training={"num_epochs": 1}, jobs=1)
    tiny = partial(run_tiny, job=bf.train, seeds=1)
    cases = {
        "default": ("VAE", mixed, default),
        "images": (None, rng.random((20, 1, 16, 16), dtype=np.float32), default),
        "aligned": ("BetaVAE", table, partial(run_tiny, seeds=[0, 3])),
        "GCVAE": ("VAE", table, partial(tiny, model="GCVAE")),
        "conditional": (
            "VAE",
            sites,
            partial(tiny, model="BfCVAE", job=partial(bf.train, data=given)),
        ),
        "plugin": ("AE", table, partial(tiny, model="Squashed")),
        "stock": ("BetaTCVAE", table, partial(tiny, model="BetaTCVAE")),
    }
    runs, rows = {}, {}
    for name, (_, data, job) in cases.items():
        runs[name] = job(data, f"runs/{name}")
        bf.export(f"runs/{name}", name)
        rows[name] = data if name == "images" else data.dropna()
    seeds = runs["aligned"].results.seeds
    assert any(seed.order != [0, 1, 2] and -1 in seed.signs for seed in seeds)
    others = {f"aligned/seeds/{seed.name}": table for seed in seeds}
    Path("given.pkl").write_bytes(pickle.dumps(rows | others))
    libraries = [sysconfig.get_path(name) for name in ("purelib", "platlib")]
    subprocess.run([sys.executable, "-E", "-S", "-c", STRANGER, *libraries], check=True)
    found = pickle.loads(Path("found.pkl").read_bytes())

    for name, run in runs.items():
        stock, codes, decoded = found[name]
        assert stock == (cases[name][0] or stock)
        expected = run.encode(rows[name])
        np.testing.assert_allclose(codes, expected, atol=1e-4, err_msg=name)
        conditions = sites if name == "conditional" else None
        np.testing.assert_allclose(
            decoded, run.decode(expected, conditions), 1e-4, 1e-4, err_msg=name
        )
    train = table[runs["aligned"].latents["split"].to_numpy() == "train"]
    scaled = torch.tensor(((table - train.mean()) / train.std(ddof=0)).to_numpy()).float()
    for seed in seeds:
        raw = runs["aligned"].model(seed.name).embed(scaled).detach().numpy()
        codes = found[f"aligned/seeds/{seed.name}"][1]
        np.testing.assert_allclose(codes, raw[:, seed.order] * seed.signs, atol=1e-5)
    assert "Pythae has no GCVAE" in Path("GCVAE/README.md").read_text()
    assert "Pythae has no" not in Path("stock/README.md").read_text()


class Branching(BaseVAE):
    limit = 1e3

    def decode(self, z, conditions=None):
        return super().decode(z if z.abs().max() < self.limit else z / 2, conditions)


class Overflowing(BaseVAE):
    def posterior(self, batch):
        q, far = super().posterior(batch), batch.x[:, :1] > 50
        return Normal(q.mean, q.stddev.where(~far, torch.inf), validate_args=False)


def test_a_row_whose_variance_overflows_still_gets_its_codes():
    bf.register(Overflowing, BaseVAEConfig)
    model = run_tiny(out="run", job=bf.train, model="Overflowing", seeds=1).model()
    bf.export("run", "out")
    x = torch.tensor([[0.0], [99.0]]).expand(2, 6)
    torch.testing.assert_close(
        AutoModel.load_from_folder("out").encoder(x).embedding, model.embed(x)
    )


class Noisy(BaseVAE):
    def decode(self, z, conditions=None):
        return super().decode(z + torch.randn_like(z), conditions)


def test_what_a_trace_cannot_hold_is_refused_and_never_computed_wrongly():
    for model in (Branching, Noisy):
        bf.register(model, BaseVAEConfig)
        run_tiny(out=model.__name__, job=bf.train, model=model.__name__, seeds=1)
    with pytest.raises(CheckpointError, match="Noisy cannot be exported"):
        bf.export("Noisy", "out")
    VAE(VAEConfig(input_dim=(6,))).save("stock")
    with pytest.raises(CheckpointError, match="saved by Pythae, so it needs no export"):
        bf.export("stock", "out")
    assert not Path("out").exists()
    bf.export("Branching/seeds/0", "out")
    with pytest.raises(AssertionError, match="another path"):
        AutoModel.load_from_folder("out").decoder(torch.full((1, 3), 2 * Branching.limit))


def test_an_export_replaces_an_earlier_one_and_nothing_else():
    run_tiny(out="run", job=bf.train)
    before = snapshot(Path("run"))
    assert bf.export("run", "out") == [Path("out"), Path("out/seeds/0"), Path("out/seeds/1")]
    assert bf.export("run/seeds/1", "out") == [Path("out")]
    assert list(Path("out").glob("seeds/*")) == []
    for source, taken in [("run", "run"), ("run", "run/seeds/0"), ("out", "out")]:
        with pytest.raises(FolderError):
            bf.export(source, taken)
    assert snapshot(Path("run")) == before
