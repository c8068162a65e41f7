"""Synthetic sets, and public ones fetched from a server on loopback."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from pythae_bf._utils.paths import cache_folder
from pythae_bf.api import NamedDataset, Observations
from pythae_bf.data.named.fetch import fetch
from pythae_bf.data.named.sprites import draw
from pythae_bf.errors import ConfigError, DataError
from pythae_bf.io.options import is_named
from tests.data.helpers import assert_table, load, prepared

CONTENT = np.random.default_rng(0).bytes(50_000)
WINE = 'pH;"alcohol";quality\n3.1;9.5;6\n3.3;11;5\n3;12.5;7\n'


@pytest.mark.parametrize(
    ("name", "blocks", "noise"),
    [
        ("FA15", [4, 4, 4, 3], 0.17),
        ("FA15_unequal", [6, 4, 3, 2], 0.1),
        ("FA24", [6] * 4, 0.17),
        ("FA100", [25, 20, 18, 15, 12, 10], 0.035),
    ],
)
def test_each_feature_of_a_factor_table_loads_on_one_factor(name, blocks, noise):
    dataset = load(name, options={"rows": 3000})
    loadings = np.linalg.lstsq(dataset.factors.values, dataset.values, rcond=None)[0]
    own = np.repeat(np.eye(len(blocks), dtype=bool), blocks, axis=1)
    assert np.abs(loadings[~own]).max() < 0.02
    assert 0.68 < np.abs(loadings[own]).min() < np.abs(loadings[own]).max() < 1.02
    residual = dataset.values - dataset.factors.values @ loadings
    assert residual.std() == pytest.approx(noise, rel=0.03)


def test_a_sampler_gives_the_chosen_columns_in_the_models_units():
    rows = prepared("FA15", exclude="x2", options={"noise": 0}).rows
    seen = rows.factors.sampler.observe(rows.factors.values, np.random.default_rng(0))
    np.testing.assert_allclose(seen, rows.x, atol=1e-6)


def test_a_named_set_refuses_an_unknown_option():
    with pytest.raises(ConfigError, match=r"data\.options\.row.*'rows'"):
        load("FA15", options={"row": 5})


def test_a_plugin_can_name_a_dataset(fresh_registry):
    @fresh_registry.register
    class Tiny(NamedDataset):
        name = "tiny"

        def load(self):
            return Observations([[1, 2], [3, 5]], credit="Made up.")

    assert is_named("tiny")
    assert_table(load("tiny"), {"x1": [1, 3], "x2": [2, 5]})
    assert load("tiny").steps == ["Made up."]


def test_the_bundled_tables_keep_their_outcome_out_of_the_features():
    cancer = load("breast_cancer")
    assert cancer.values.shape == (569, 30)
    assert cancer.annotations["diagnosis"].value_counts()["malignant"] == 212
    assert list(load("diabetes").annotations) == ["progression"]


def extent(image):
    return int(image.any(axis=0).sum()), int(image.any(axis=1).sum())


def test_sprites_have_the_sizes_of_dsprites():
    square, ellipse, heart = draw([[shape, 5, 0, 10, 20] for shape in range(3)])[:, 0]
    assert square.sum() == pytest.approx(19.2**2, rel=0.05)
    assert ellipse.sum() == pytest.approx(np.pi * 12.8 * 7.2, rel=0.03)
    assert extent(heart) == pytest.approx((20, 18), abs=1)
    widths = heart.sum(axis=1)[heart.any(axis=1)]
    assert widths[-2] < widths[1]  # the tip is down
    assert draw([[0, 0, 0, 10, 20]]).sum() == pytest.approx(9.6**2, rel=0.15)


def test_sprites_move_across_the_frame_and_turn_anticlockwise():
    for position, centre in ((0, 15.5), (31, 47.5)):
        rows, columns = np.nonzero(draw([[0, 5, 5, position, 0]])[0, 0])
        assert (columns.mean(), rows.mean()) == pytest.approx((centre, 15.5))
    rows, columns = np.nonzero(draw([[1, 5, 5, 16, 16]])[0, 0])
    assert np.corrcoef(columns, rows)[0, 1] < -0.4  # the right end has risen


def test_the_sprites_sampler_redraws_the_rows_from_their_factors():
    rows = prepared("sprites", options={"rows": 20}).rows
    seen = rows.factors.sampler.observe(rows.factors.values, np.random.default_rng(0))
    np.testing.assert_array_equal(seen, rows.x)
    assert set(np.unique(seen)) == {0, 1}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        content = server.files.get(self.path[1:])
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves `files`, and hangs up after each of `cuts` bytes in turn."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cuts, server.requests = {"f": CONTENT}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_interrupted_download_is_never_taken_for_whole(server, tmp_path):
    server.cuts = [1000, 2000, 3000]
    with pytest.raises(DataError, match=r"3000 bytes read.*again"):
        fetch(f"{server.url}/f", tmp_path / "f")
    assert not [path for path in tmp_path.iterdir() if path.suffix != ".lock"]
    fetch(f"{server.url}/f", tmp_path / "f", hashlib.md5(CONTENT).hexdigest())
    assert (tmp_path / "f").read_bytes() == CONTENT


def test_a_download_that_breaks_off_is_tried_again(server, tmp_path):
    server.cuts = [1000, 2000]
    assert fetch(f"{server.url}/f", tmp_path / "f").read_bytes() == CONTENT


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "LOCALAPPDATA", None])
def test_the_cache_of_the_first_release_is_found(server, tmp_path, monkeypatch, variable):
    for name in ("PYTHAE_BF_CACHE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr("pythae_bf._utils.paths.user_cache_path", lambda *_, **__: tmp_path / "new")
    assert cache_folder() == tmp_path / "new"
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "chosen"))
    folder = tmp_path / ("chosen" if variable else ".cache") / "pythae-bf" / "white_wine"
    folder.mkdir(parents=True)
    (folder / "winequality-white.csv").write_text(WINE)
    assert len(load("white_wine", options={"mirror": server.url})) == 3
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "md5", "message"),
    [("f", "0" * 32, "MD5"), ("page", None, "web page"), ("x", None, "404")],
)
def test_a_wrong_download_is_not_kept(server, tmp_path, name, md5, message):
    server.files["page"] = b"<html>Please log in</html>"
    with pytest.raises(DataError, match=message):
        fetch(f"{server.url}/{name}", tmp_path / "f", md5)
    assert not list(tmp_path.glob("f*"))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_public_set_is_fetched_once(server):
    server.files["wine+quality.zip"] = zipped(
        {"winequality-red.csv": "", "winequality-white.csv": WINE}
    )
    for _ in range(2):
        dataset = load("white_wine", options={"mirror": server.url}, exclude="quality")
        assert_table(dataset, {"pH": [3.1, 3.3, 3], "alcohol": [9.5, 11, 12.5]})
    assert len(server.requests) == 1
    assert "Cortez" in dataset.steps[0]


def test_rnaseq_is_taken_out_of_its_two_archives(server):
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        for name, text in (
            ("data.csv", b",gene_0,gene_1\nsample_0,1.5,2\nsample_1,0,3\nsample_2,4,1\n"),
            ("labels.csv", b",Class\nsample_0,PRAD\nsample_1,LUAD\nsample_2,PRAD\n"),
        ):
            member = tarfile.TarInfo(f"TCGA-PANCAN-HiSeq-801x20531/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    inner = {"TCGA-PANCAN-HiSeq-801x20531.tar.gz": tar.getvalue()}
    server.files["gene+expression+cancer+rna+seq.zip"] = zipped(inner)
    dataset = load("rnaseq", options={"mirror": server.url})
    assert_table(dataset, {"gene_0": [1.5, 0, 4], "gene_1": [2, 3, 1]})
    assert dataset.annotations["Class"].to_dict()["sample_1"] == "LUAD"


def test_a_named_folder_is_used_and_nothing_is_fetched(server, tmp_path, cache):
    options = {"folder": str(tmp_path), "mirror": server.url}
    with pytest.raises(DataError, match=r"does not hold.*winequality-white\.csv"):
        load("white_wine", options=options)
    (tmp_path / "winequality-white.csv").write_text(WINE)
    assert len(load("white_wine", options=options)) == 3
    assert not server.requests
    assert not cache.exists()


def test_celeba_needs_a_folder_and_comes_out_64_by_64(tmp_path):
    with pytest.raises(DataError, match=r"data\.options\.folder"):
        load("celeba")
    (tmp_path / "img_align_celeba").mkdir()
    Image.new("RGB", (178, 218)).save(tmp_path / "img_align_celeba" / "000001.jpg")
    assert load("celeba", options={"folder": str(tmp_path)}).shape == (3, 64, 64)
