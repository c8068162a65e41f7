"""No pickle runs unasked, and Pythae's own networks need none."""

import json
import pickle
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import default_architectures as default
from pythae.models.nn.benchmarks import celeba, cifar, mnist
from torch import nn

from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.errors import CheckpointError, StudyWarning
from tests.checkpoints.stock import Decoder, Encoder, custom, make, rows, saved
from tests.wording import raises_with_flags

MNIST = (1, 28, 28)


class Touch:
    """Creates an empty file when it is unpickled."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def claim_python(folder, version):
    environment = {"name": "EnvironmentConfig", "python_version": version}
    (folder / "environment.json").write_text(json.dumps(environment))


def stock_mlps():
    return make(networks={"encoder": default.Encoder_VAE_MLP, "decoder": default.Decoder_AE_MLP})


def assert_same_outputs(loaded, model, shape=(6,)):
    x = rows(2, shape)
    assert torch.equal(loaded.predict(x).recon_x, model.eval().predict(x).recon_x)


def test_a_pickle_runs_only_when_trusted(tmp_path):
    folder, marker = saved(custom(), tmp_path / "model"), tmp_path / "ran"
    (folder / "encoder.pkl").write_bytes(pickle.dumps(Touch(marker)))
    with raises_with_flags(CheckpointError, match=r"encoder\.pkl.*--trust-pickle"):
        load_checkpoint(folder)
    load_checkpoint(folder, networks={"encoder": Encoder, "decoder": Decoder})
    assert not marker.exists()
    with raises_with_flags(CheckpointError, match="does not fit"):
        load_checkpoint(folder, trust_pickle=True)
    assert marker.exists()


@pytest.mark.parametrize("trust", [False, True])
def test_code_inside_one_of_pythaes_networks_is_never_run(trust, tmp_path):
    model = stock_mlps()
    model.encoder.extra = Touch(tmp_path / "ran")
    assert_same_outputs(load_checkpoint(saved(model, tmp_path), trust_pickle=trust), model)
    assert not (tmp_path / "ran").exists()


def test_code_inside_the_weights_is_never_run(tmp_path):
    model = make()
    content = {"model_state_dict": model.state_dict(), "extra": Touch(tmp_path / "ran")}
    torch.save(content, saved(model, tmp_path) / "model.pt")
    with pytest.raises(CheckpointError, match="more than tensors"):
        load_checkpoint(tmp_path, trust_pickle=True)
    assert not (tmp_path / "ran").exists()


def test_a_trusted_custom_network_gives_the_saved_outputs(tmp_path):
    model = custom()
    with pytest.raises(CheckpointError, match=r"a custom encoder \(Encoder\)"):
        load_checkpoint(saved(model, tmp_path))
    assert_same_outputs(load_checkpoint(tmp_path, trust_pickle=True), model)


@pytest.mark.parametrize(
    ("shape", "encoder", "decoder"),
    [
        (MNIST, mnist.Encoder_ResNet_VAE_MNIST, mnist.Decoder_ResNet_AE_MNIST),
        ((3, 32, 32), cifar.Encoder_Conv_VAE_CIFAR, cifar.Decoder_ResNet_AE_CIFAR),
        ((3, 64, 64), celeba.Encoder_ResNet_VAE_CELEBA, celeba.Decoder_ResNet_AE_CELEBA),
    ],
)
def test_pythaes_benchmark_networks_load_without_trust(shape, encoder, decoder, tmp_path):
    model = make(shape=shape, networks={"encoder": encoder, "decoder": decoder})
    assert_same_outputs(load_checkpoint(saved(model, tmp_path)), model, shape)


def swap_activation(network):
    network.layers[0][1] = nn.Tanh()


def change_setting(network):
    network.layers[0][1].inplace = True


def add_layer(network):
    network.layers[0].append(nn.Tanh())


def add_hook(network):
    network.layers[0].register_forward_hook(lambda _, given, output: 2 * output)


def replace_forward(network):
    network.layers[0].forward = lambda x: x.new_ones(len(x), 512)


@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        (swap_activation, "encoder.layers.0.1 is Tanh, not ReLU"),
        (change_setting, "encoder.layers.0.1.inplace is True, not False"),
        (add_layer, "encoder.layers.0 has the layers"),
        (add_hook, "encoder.layers.0 has a hook"),
        (replace_forward, "encoder.layers.0.forward was replaced"),
    ],
)
def test_an_edited_stock_network_is_noticed_and_loads_when_trusted(edit, difference, tmp_path):
    model = stock_mlps()
    edit(model.encoder)
    with raises_with_flags(CheckpointError, match=f"edited copy.*{difference}.*--trust-pickle"):
        load_checkpoint(saved(model, tmp_path))
    assert_same_outputs(load_checkpoint(tmp_path, trust_pickle=True), model)


@pytest.mark.parametrize("python", [None, "3.8"])
def test_a_stock_network_saved_by_an_edited_pythae_is_noticed(python, tmp_path, monkeypatch):
    def forward(self, z):
        return ModelOutput(reconstruction=self.layers[1](self.layers[0](z)) ** 2)

    with monkeypatch.context() as patch:
        patch.setattr(default.Decoder_AE_MLP, "forward", forward)
        saved(stock_mlps(), tmp_path)
    if python:
        claim_python(tmp_path, python)
    with pytest.raises(CheckpointError, match=r"the code of decoder\.forward differs"):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize("python", ["3.8", "3.99", None])
def test_a_pickle_from_another_or_an_unknown_python_is_refused_unrun(python, tmp_path):
    folder = saved(custom(), tmp_path / "model")
    (folder / "encoder.pkl").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    if python:
        claim_python(folder, python)
    else:
        (folder / "environment.json").unlink()
    with pytest.raises(CheckpointError, match=f"Python {python or 'that'}.*networks="):
        load_checkpoint(folder, trust_pickle=True)
    assert not (tmp_path / "ran").exists()


def test_bytecode_of_another_python_is_refused_though_the_folder_claims_this_one(tmp_path):
    file = saved(custom(), tmp_path) / "encoder.pkl"
    native = Encoder.forward.__code__.co_code
    # Without the caches between instructions, as Python 3.10 laid them out.
    words = [native[at : at + 2] for at in range(0, len(native), 2)]
    packed = b"".join(sorted(words, key=lambda word: word[0] == 0))
    file.write_bytes(file.read_bytes().replace(native, packed))
    with pytest.raises(CheckpointError, match=r"a Python that environment\.json does not name"):
        load_checkpoint(tmp_path, trust_pickle=True)


def test_pythaes_own_networks_load_whatever_python_saved_them(tmp_path):
    model = stock_mlps()
    claim_python(saved(model, tmp_path), "3.8")
    assert_same_outputs(load_checkpoint(tmp_path), model)


@pytest.mark.filterwarnings("error::pythae_bf.errors.StudyWarning")
def test_supplied_networks_replace_the_pickles_and_are_not_themselves_changed(tmp_path):
    model = custom()
    claim_python(saved(model, tmp_path), "3.8")
    (tmp_path / "decoder.pkl").unlink()
    decoder = Decoder(None)
    before = decoder.body[0].weight.clone()
    loaded = load_checkpoint(tmp_path, networks={"encoder": Encoder, "decoder": decoder})
    assert_same_outputs(loaded, model)
    assert torch.equal(decoder.body[0].weight, before)


def test_a_supplied_network_that_differs_from_the_saved_one_is_warned_of(tmp_path):
    networks = {"encoder": Encoder, "decoder": Decoder(None, nn.Sigmoid())}
    with pytest.warns(StudyWarning, match="decoder.finish is Identity, not Sigmoid"):
        load_checkpoint(saved(custom(), tmp_path), networks=networks)


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        ((Encoder, Decoder), "expected {'encoder'"),
        ({"encodr": Encoder}, "expected {'encoder'"),
        ({"encoder": nn.Linear}, "could not be built"),
        ({"encoder": str}, "not a network"),
    ],
)
def test_wrongly_supplied_networks_are_explained(networks, message, tmp_path):
    with pytest.raises(CheckpointError, match=message):
        load_checkpoint(saved(custom(), tmp_path), networks=networks)


def test_a_pickle_cut_anywhere_is_reported_as_damaged():
    with tempfile.TemporaryDirectory() as name:
        file = saved(stock_mlps(), Path(name)) / "encoder.pkl"
        whole = file.read_bytes()

        @given(st.integers(0, len(whole) - 1))
        def check(length):
            file.write_bytes(whole[:length])
            with pytest.raises(CheckpointError, match=r"encoder\.pkl is cut short"):
                load_checkpoint(file.parent, trust_pickle=True)

        check()


def test_a_missing_pickle_is_named(tmp_path):
    (saved(custom(), tmp_path) / "encoder.pkl").unlink()
    with pytest.raises(CheckpointError, match=r"encoder\.pkl is missing"):
        load_checkpoint(tmp_path)
