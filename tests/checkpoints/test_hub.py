"""The Hugging Face Hub, through its real client and a stand-in for the server on this machine."""

import base64
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from pythae.models import VAE, VAEConfig
from pythae.models.nn.default_architectures import Encoder_VAE_MLP

import pythae_bf as bf
from pythae_bf._utils.hub import is_hub_id
from pythae_bf.errors import CheckpointError
from pythae_bf.models import BfVAE, BfVAEConfig
from tests.models.support import same_weights
from tests.study.conftest import quiet_findings  # noqa: F401
from tests.study.tiny import run_tiny, two_factors

hub = pytest.importorskip("huggingface_hub")
pytestmark = pytest.mark.usefixtures("blank_report")

QUICK = {"evaluators": {"fvh_lt": {"steps": 10}}, "jobs": 1}
COMMIT = "c" * 40


class StandIn(BaseHTTPRequestHandler):
    """Serves `server.files`, by `owner/name/file`, and takes commits."""

    def do_HEAD(self):
        repository, _, rest = self.path.strip("/").partition("/resolve/")
        content = self.server.files.get(f"{repository}/{rest.partition('/')[2]}")
        if content is not None:
            self.reply(200, content, ETag=hashlib.sha1(content).hexdigest())
        else:
            known = any(name.startswith(repository) for name in self.server.files)
            self.reply(404, b"", **{"X-Error-Code": "EntryNotFound" if known else "RepoNotFound"})

    do_GET = do_HEAD

    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["Content-Length"])), {}
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            if asked["organization"] == "closed":
                self.reply(403, b"{}")
                return
            self.server.created.append(
                (name, asked.get("private") or asked.get("visibility") == "private")
            )
            answer = {"url": f"{hub.constants.ENDPOINT}/{name}"}
        elif "/preupload/" in self.path:
            regular = {"uploadMode": "regular", "shouldIgnore": False}
            answer = {"files": [file | regular for file in json.loads(body)["files"]]}
        elif "/commit/" in self.path:
            repository = self.path.removeprefix("/api/models/").partition("/commit/")[0]
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    name = f"{repository}/{line['value']['path']}"
                    self.server.files[name] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del self.server.files[f"{repository}/{line['value']['path']}"]
            url = f"{hub.constants.ENDPOINT}/{repository}/commit/{COMMIT}"
            answer = {"commitOid": COMMIT, "commitUrl": url}
        self.reply(200, json.dumps(answer).encode())

    def reply(self, status, content, **headers):
        self.send_response(status)
        for name, value in {
            "X-Repo-Commit": COMMIT,
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Points the client at the stand-in alone."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.files, server.created, address = {}, [], f"http://127.0.0.1:{server.server_port}"
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: look_up(host, *a, **k) if host == "127.0.0.1" else pytest.fail(host),
    )
    monkeypatch.setenv("HF_TOKEN", "none")
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_OFFLINE": False,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setattr(hub.constants, name, value)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def upload(server):
    return lambda folder, to: server.files.update(
        {f"{to}/{file.name}": file.read_bytes() for file in Path(folder).iterdir()}
    )


def small_model(**networks):
    return BfVAE(BfVAEConfig(input_dim=(6,), latent_dim=2, gamma=0), **networks)


def test_a_push_creates_just_the_repository_named_and_a_private_one_unless_asked(server):
    small_model().push_to_hf_hub("my-lab/patients")
    small_model().push_to_hf_hub("my-lab/open", private=False)
    assert server.created == [("my-lab/patients", True), ("my-lab/open", False)]


@pytest.mark.parametrize("name", ["closed/patients", "patients"])
def test_a_push_that_is_refused_goes_nowhere_else(server, name):
    with pytest.raises(CheckpointError, match=name):
        small_model().push_to_hf_hub(name)
    assert (server.created, server.files) == ([], {})


def test_one_of_pythaes_models_from_a_run_is_pushed_as_ours_are(server):
    model = bf.train(two_factors(), model="VAE", training={"num_epochs": 1}, seeds=1).model()
    model.push_to_hf_hub("my-lab/patients")
    assert server.created == [("my-lab/patients", True)]
    assert same_weights(bf.AutoModel.load_from_hf_hub("my-lab/patients"), model)


def test_a_push_keeps_the_users_card(server):
    server.files["lab/ours/README.md"] = b"Our own words."
    small_model().push_to_hf_hub("lab/ours")
    assert server.files["lab/ours/README.md"] == b"Our own words."
    assert "lab/ours/model.pt" in server.files


@pytest.mark.parametrize("pickled", [False, True])
def test_a_new_card_chooses_no_licence_and_its_code_opens_the_model(server, pickled):
    server.files["lab/ours/network.json"] = b"of an earlier model"
    model = small_model(encoder=Encoder_VAE_MLP(small_model().model_config) if pickled else None)
    model.push_to_hf_hub("lab/ours")
    card, names = server.files["lab/ours/README.md"].decode(), {}
    assert "licen" not in card
    exec(card.split("```")[1].removeprefix("python"), names)
    assert same_weights(names["model"], model)


def test_a_pushed_model_comes_back_without_a_pickle(upload):
    model = BfVAE(BfVAEConfig(input_dim=(6,), latent_dim=2, gamma=0))
    model.push_to_hf_hub("lab/ours")
    for loader in (BfVAE, bf.AutoModel):
        loaded = loader.load_from_hf_hub("lab/ours")
        assert type(loaded) is BfVAE and same_weights(loaded, model)


def test_an_id_is_evaluated_as_its_folder_is_with_its_scaling(upload):
    run_tiny(out="run", job=bf.train, seeds=1)
    upload("run/seeds/0", "lab/seed")
    new = two_factors(30, seed=1)
    local, fetched = (bf.evaluate(source, new, **QUICK) for source in ("run/seeds/0", "lab/seed"))
    assert fetched.latents.equals(local.latents)
    assert fetched.reference_seed == "seed"
    with pytest.raises(CheckpointError, match=r"hf://lab/absent .* cannot be fetched"):
        bf.evaluate("hf://lab/absent", new)


def test_pickles_from_the_hub_run_only_on_request(upload):
    trained = run_tiny(out="run", job=bf.train, seeds=1)
    bf.export("run", "out")
    upload("out", "lab/pickled")
    for refused in (
        lambda: bf.evaluate("hf://lab/pickled", two_factors()),
        lambda: bf.AutoModel.load_from_hf_hub("lab/pickled"),
        lambda: BfVAE.load_from_hf_hub("lab/pickled"),
    ):
        with pytest.raises(CheckpointError, match="runs the code"):
            refused()
    study = bf.evaluate("hf://lab/pickled", two_factors(), trust_pickle=True, **QUICK)
    seed, own = study.results.seeds[0], trained.encode(two_factors()).to_numpy()
    np.testing.assert_allclose(
        study.latents.iloc[:, :3], own[:, seed.order] * seed.signs, atol=1e-5
    )


def test_a_model_that_pythae_pushed_is_evaluated(upload):
    VAE(VAEConfig(input_dim=(6,), latent_dim=2)).push_to_hf_hub("lab/stock")
    study = bf.evaluate("hf://lab/stock@main", two_factors(), **QUICK)
    assert study.results.model.name == "VAE"


def test_a_mistyped_path_is_not_taken_for_an_id():
    Path("runs").mkdir()
    assert is_hub_id("lab/model") and is_hub_id("hf://runs/model")
    assert not any(
        map(is_hub_id, ["runs/wnie", "./lab/model", "a/b/c", "model", Path("lab/model")])
    )
